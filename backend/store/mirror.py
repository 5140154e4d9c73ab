"""Our copy of a project's tasks, with what the queue and the learner need to know of each."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
from sqlalchemy import ColumnElement, Connection, Engine, and_, delete, func, insert, select

from backend.learning.question import Question, Reading
from backend.settings import ProjectSettings
from backend.store.ledger import entries
from backend.store.linked_texts import forget_texts, load_texts
from backend.store.projects import raise_revision
from backend.store.rows import Overlaps, Row, Rows
from backend.store.schema import answers, places, tasks
from ls_bridge.records import Project, Task, Totals
from ls_bridge.sync import PAGE_SIZE, IdRange

_decode = msgspec.json.Decoder(Task).decode


class Mirror:
    """The `TaskCopy` of one project."""

    def __init__(
        self,
        engine: Engine,
        project: Project,
        question: Question | None,
        settings: ProjectSettings,
        reviewers: Iterable[int] = (),
    ) -> None:
        self.engine = engine
        self.project = project
        self.rows = Rows(project, question, settings, frozenset(reviewers))
        self.in_project = tasks.c.project == project.id

    def put(self, page: Sequence[Task], covered: IdRange | None) -> None:
        ids = [task.id for task in page]
        stored = {task.id: task for task in self.find(tasks.c.id.in_(ids))}
        changed = [task for task in page if task != stored.get(task.id)]
        answered = any(
            task.annotations != (stored[task.id].annotations if task.id in stored else ()) for task in changed
        )
        with self.engine.begin() as connection:
            self._write(connection, changed)
            if covered:
                gone = connection.scalars(select(tasks.c.id).where(self._within(covered), tasks.c.id.not_in(ids))).all()
                for start in range(0, len(gone), PAGE_SIZE):
                    answered |= self._drop(connection, gone[start : start + PAGE_SIZE])
            if answered:
                raise_revision(connection, self.project.id)

    def totals(self, ids: IdRange) -> Totals:
        query = select(func.count(), func.sum(tasks.c.total_annotations), func.sum(tasks.c.total_predictions))
        with self.engine.connect() as connection:
            number, annotations, predictions = connection.execute(query.where(self._within(ids))).one()
        return Totals(tasks=number, annotations=annotations or 0, predictions=predictions or 0)

    def prediction_rows(self) -> int:
        with self.engine.connect() as connection:
            return connection.scalar(select(func.sum(tasks.c.prediction_rows)).where(self.in_project)) or 0

    def middle_id(self, ids: IdRange) -> int:
        query = select(tasks.c.id).where(self._within(ids)).order_by(tasks.c.id)
        with self.engine.connect() as connection:
            return int(connection.scalars(query.offset((self.totals(ids).tasks - 1) // 2).limit(1)).one())

    def find(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Task]:
        """The tasks that meet conditions on the `tasks` table, by id."""
        query = select(tasks.c.body).where(self.in_project, *conditions).order_by(tasks.c.id).limit(limit)
        with self.engine.connect() as connection:
            return [_decode(body) for body in connection.scalars(query)]

    def count(self, *conditions: ColumnElement[bool]) -> int:
        with self.engine.connect() as connection:
            return connection.scalars(select(func.count()).where(self.in_project, *conditions)).one()

    def read(self, page: Sequence[Task]) -> list[Reading | None]:
        """What each task is to the learner, with the linked texts that have been fetched."""
        question = self.rows.question
        with self.engine.connect() as connection:
            fetched = load_texts(connection, self.project.id, self._links(page))
        return [question.read(task, self.rows.settings, fetched) if question else None for task in page]

    def forget_links(self, page: Sequence[Task]) -> None:
        """Have these tasks' texts fetched again."""
        with self.engine.begin() as connection:
            forget_texts(connection, self.project.id, self._links(page))
        self.derive_again(tasks.c.id.in_([task.id for task in page]))

    def derive_again(self, *conditions: ColumnElement[bool]) -> None:
        """Make the derived columns anew, after a change to the labelling config, the shares or the linked texts."""
        for page in self.pages(*conditions):
            with self.engine.begin() as connection:
                self._write(connection, page)

    def pages(self, *conditions: ColumnElement[bool]) -> Iterator[list[Task]]:
        after = 0
        while page := self.find(*conditions, tasks.c.id > after, limit=PAGE_SIZE):
            yield page
            after = page[-1].id

    def _links(self, page: Sequence[Task]) -> set[str]:
        question = self.rows.question
        return {link for task in page for link in question.links(task)} if question and question.has_links else set()

    def _within(self, ids: IdRange) -> ColumnElement[bool]:
        after, until = ids
        return and_(self.in_project, tasks.c.id > after, *([] if until is None else [tasks.c.id <= until]))

    def _drop(self, connection: Connection, ids: Sequence[int]) -> bool:
        """Remove tasks, and tell whether any had answers."""
        connection.execute(delete(tasks).where(self.in_project, tasks.c.id.in_(ids)))
        theirs = delete(answers).where(answers.c.project == self.project.id, answers.c.task.in_(ids))
        return connection.execute(theirs).rowcount > 0

    def _write(self, connection: Connection, page: Sequence[Task]) -> None:
        if not page:
            return
        # Rows are made before the first write, so that /predict waits as little as possible for the store.
        ledger = entries(
            connection, self.project.uid, [task.id for task in page if task.annotations or task.predictions]
        )
        fetched = load_texts(connection, self.project.id, self._links(page))
        task_rows = [self.rows.of_task(task, ledger.get(task.id, {}), fetched) for task in page]
        overlaps, new_places = self._places(connection, page)
        answer_rows = [row for task in page for row in self.rows.of_answers(task, ledger.get(task.id, {}), overlaps)]
        self._drop(connection, [task.id for task in page])
        connection.execute(insert(tasks), task_rows)
        if answer_rows:
            connection.execute(insert(answers), answer_rows)
        if new_places:
            connection.execute(insert(places).values(project_uid=self.project.uid), new_places)

    def _places(self, connection: Connection, page: Sequence[Task]) -> tuple[Overlaps, list[Row]]:
        """The overlap under which each known annotation was given, and rows for the new ones."""
        shared = [task for task in page if len(task.annotations) > 1]
        query = select(places.c.task, places.c.annotation, places.c.overlap).where(
            places.c.project_uid == self.project.uid, places.c.task.in_([task.id for task in shared])
        )
        known = {(task, annotation): overlap for task, annotation, overlap in connection.execute(query)}
        new = [
            {"task": task.id, "annotation": annotation.id, "overlap": task.overlap}
            for task in shared
            for annotation in task.annotations
            if (task.id, annotation.id) not in known
        ]
        return known, new
