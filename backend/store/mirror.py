"""Our copy of a project's tasks, with what the queue and the learner need to know of each."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Engine, and_, delete, func, insert, select

from backend.edits import was_edited
from backend.question import Question
from backend.settings import ProjectSettings
from backend.store.ledger import results_by_key
from backend.store.projects import raise_revision
from backend.store.schema import answers, tasks
from ls_bridge.exposure import our_rows
from ls_bridge.records import Project, ResultItem, Task, Totals
from ls_bridge.results import chosen_label, votes
from ls_bridge.sync import PAGE_SIZE, IdRange

_decode = msgspec.json.Decoder(Task).decode


def answered_by(task: Task) -> int:
    """How many people have answered, as Label Studio counts them towards the overlap."""
    return len({annotation.completed_by for annotation in task.annotations if not annotation.was_cancelled})


def place_in_queue(task: Task) -> float | None:
    return min((row.score or 0.0 for row in our_rows(task)), default=None)


class Mirror:
    """The `TaskCopy` of one project."""

    def __init__(self, engine: Engine, project: Project, question: Question | None, settings: ProjectSettings) -> None:
        self.engine = engine
        self.project = project
        self._question = question
        self._settings = settings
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

    def derive_again(self) -> None:
        """Make the derived columns anew, after a change to the labelling config or the shares."""
        for page in self._pages():
            with self.engine.begin() as connection:
                self._write(connection, page)

    def _pages(self) -> Iterator[list[Task]]:
        after = 0
        while page := self.find(tasks.c.id > after, limit=PAGE_SIZE):
            yield page
            after = page[-1].id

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
        ledger = results_by_key(connection, self.project.uid, [task.id for task in page if task.annotations])
        task_rows = [self._task_row(task) for task in page]
        answer_rows = [row for task in page for row in self._answer_rows(task, ledger)]
        self._drop(connection, [task.id for task in page])
        connection.execute(insert(tasks), task_rows)
        if answer_rows:
            connection.execute(insert(answers), answer_rows)

    def _task_row(self, task: Task) -> dict[str, Any]:
        reading = self._question.read(task, self._settings) if self._question else None
        return {
            "project": self.project.id,
            "id": task.id,
            "is_open": not task.is_labeled,
            "is_touched": bool(task.annotations),
            "lane": reading.lane if reading else None,
            "content": reading.content if reading else None,
            "score": place_in_queue(task),
            "overlap": task.overlap,
            "answered_by": answered_by(task),
            "prediction_rows": len(task.predictions),
            "total_annotations": task.total_annotations,
            "total_predictions": task.total_predictions,
            "body": msgspec.json.encode(task),
        }

    def _answer_rows(self, task: Task, ledger: dict[str, list[ResultItem]]) -> Iterator[dict[str, Any]]:
        skips = [annotation for annotation in task.annotations if annotation.was_cancelled]
        for annotation in votes(task) + skips:
            control = self._question.control if self._question and not annotation.was_cancelled else None
            yield {
                "project": self.project.id,
                "task": task.id,
                "annotation": annotation.id,
                "annotator": annotation.completed_by,
                "time": annotation.created_at.timestamp(),
                "is_at_work": annotation.updated_by is not None and annotation.completed_by is not None,
                "label": chosen_label(annotation.items, control) if control else None,
                "edited": was_edited(task, annotation, control, ledger) if control else None,
            }
