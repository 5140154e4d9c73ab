"""Our copy of a project's tasks, with what the queue and the learner need to know of each."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeVar

import msgspec
from more_itertools import sliced
from sqlalchemy import ColumnElement, Connection, Engine, Select, and_, delete, func, insert, select
from sqlalchemy import Row as Found

from backend.learning.question import Question, Reading
from backend.settings import ProjectSettings
from backend.store.ledger import entries
from backend.store.linked_texts import forget_texts, load_texts
from backend.store.projects import raise_revision
from backend.store.rows import Overlaps, Row, Rows, in_steps, item_key
from backend.store.schema import NO_CONTENT, NO_ITEM, answers, places, sightings, tasks, vectors
from backend.store.tallies import Stamps, Tally, load_stamps, load_tally, recounting, take_turn
from backend.store.upsert import insert_into
from ls_bridge.records import Project, Task, Totals
from ls_bridge.sync import PAGE_SIZE, IdRange

T = TypeVar("T")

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

    @property
    def tally(self) -> Tally:
        return load_tally(self.engine, self.project.id)

    @property
    def stamps(self) -> Stamps:
        return load_stamps(self.engine, self.project.id)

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
                for some in in_steps(gone):
                    take_turn(connection, self.project.id, "dropped")
                    with recounting(connection, self.project.id, tasks.c.id.in_(some)):
                        answered |= self._drop(connection, some)
            if answered:
                raise_revision(connection, self.project.id)

    def totals(self, ids: IdRange) -> Totals:
        if ids == (0, None):
            tally = self.tally
            return Totals(tasks=tally.tasks, annotations=tally.annotations, predictions=tally.predictions)
        query = select(func.count(), func.sum(tasks.c.total_annotations), func.sum(tasks.c.total_predictions))
        with self.engine.connect() as connection:
            number, annotations, predictions = connection.execute(query.where(self._within(ids))).one()
        return Totals(tasks=number, annotations=annotations or 0, predictions=predictions or 0)

    def prediction_rows(self) -> int:
        return self.tally.prediction_rows

    def middle_id(self, ids: IdRange) -> int:
        query = select(tasks.c.id).where(self._within(ids)).order_by(tasks.c.id)
        with self.engine.connect() as connection:
            return int(connection.scalars(query.offset((self.totals(ids).tasks - 1) // 2).limit(1)).one())

    def find(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Task]:
        """The tasks that meet conditions on the `tasks` table, by id. Which ones a `limit` leaves out is open."""
        # Sorted here, because SQLite would walk the whole project by id to spare itself a sort.
        bodies = self.column(select(tasks.c.body).where(*conditions).limit(limit))
        return sorted(map(_decode, bodies), key=attrgetter("id"))

    def ids(self, *conditions: ColumnElement[bool]) -> list[int]:
        return sorted(self.column(select(tasks.c.id).where(*conditions)))

    def count(self, *conditions: ColumnElement[bool]) -> int:
        """It visits each task that it counts. `tally` visits none."""
        with self.engine.connect() as connection:
            return connection.scalars(select(func.count()).where(self.in_project, *conditions)).one()

    def column(self, query: Select[T]) -> list[T]:
        """The values that a query on the `tasks` table gives for this project."""
        with self.engine.connect() as connection:
            return list(connection.scalars(query.where(self.in_project)).all())

    def sample(self, query: Select[*tuple[Any, ...]], size: int, start: int = 0) -> list[Found[*tuple[Any, ...]]]:
        """Rows of a query on the `tasks` table in a fixed random order, from a place below `DRAWS` on."""
        rows: list[Found[*tuple[Any, ...]]] = []
        query = query.where(self.in_project).order_by(tasks.c.draw)
        with self.engine.connect() as connection:
            for part in (tasks.c.draw >= start, tasks.c.draw < start):
                rows += connection.execute(query.where(part).limit(size - len(rows))).all()
        return rows

    def with_item_key(self, key: int, *conditions: ColumnElement[bool], answered: bool, limit: int) -> list[int]:
        """The first such tasks in a random order. `NO_CONTENT` gives those that have no text, or none yet."""
        have = tasks.c.answered_by > 0 if answered else tasks.c.answered_by == 0
        query = select(tasks.c.id).where(tasks.c.item_key == key, have, *conditions)
        return self.column(query.order_by(tasks.c.answered_by, tasks.c.draw).limit(limit))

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
        """Make the derived columns of some tasks anew, after a change to their linked texts."""
        self._derive(self.ids(*conditions))

    def outdate(self) -> None:
        """Have `derive_outdated` go through every task, after a change to the labelling config or the shares."""
        with self.engine.begin() as connection:
            take_turn(connection, self.project.id, "outdated")

    def derive_outdated(self, seconds: float = math.inf) -> bool:
        """Go on for about this long, and tell whether tasks are left. Those answered or queued lately come first."""
        deadline = time.monotonic() + seconds
        query = select(tasks.c.id).where(tasks.c.stamp < self.stamps.outdated).order_by(tasks.c.stamp.desc())
        while len(ids := self.column(query.limit(PAGE_SIZE))) == PAGE_SIZE:
            self._derive(ids)
            if time.monotonic() >= deadline:
                return True
        self._derive(ids)
        return False

    def pages(self, *conditions: ColumnElement[bool]) -> Iterator[list[Task]]:
        """The tasks that meet the conditions at the start, by id."""
        for some in sliced(self.ids(*conditions), PAGE_SIZE):
            if page := self.find(tasks.c.id.in_(some)):
                yield page

    def _derive(self, ids: Sequence[int]) -> None:
        for some in sliced(ids, PAGE_SIZE):
            with self.engine.begin() as connection:
                take_turn(connection, self.project.id)  # or another process's newer copy could be overwritten
                query = select(tasks.c.body).where(self.in_project, tasks.c.id.in_(some))
                self._write(connection, [_decode(body) for body in connection.scalars(query)])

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
        ids, stamp = [task.id for task in page], take_turn(connection, self.project.id)
        keys = self._item_keys(connection, {row["content"] for row in task_rows})
        task_rows = [row | {"stamp": stamp, "item_key": keys.get(row["content"], NO_ITEM)} for row in task_rows]
        with recounting(connection, self.project.id, tasks.c.id.in_(ids)):
            self._drop(connection, ids)
            connection.execute(insert(tasks), task_rows)
        if answer_rows:
            connection.execute(insert(answers), answer_rows)
            self._note_sightings(connection, answer_rows)
        if new_places:
            query = insert_into(connection, places).values(project_uid=self.project.uid)
            connection.execute(query.on_conflict_do_nothing(), new_places)

    def _item_keys(self, connection: Connection, contents: set[int | None]) -> dict[int | None, int]:
        query = select(vectors.c.content, vectors.c.encoder).where(
            vectors.c.project == self.project.id, vectors.c.content.in_(contents - {None})
        )
        return {None: NO_CONTENT} | {content: item_key(key) for content, key in connection.execute(query)}

    def _note_sightings(self, connection: Connection, answer_rows: Sequence[Row]) -> None:
        at_work = sorted((row["time"], row["annotator"]) for row in answer_rows if row["is_at_work"])
        if latest := {who: {"annotator": who, "time": when} for when, who in at_work}:
            query = insert_into(connection, sightings).values(project=self.project.id)
            if_later = query.on_conflict_do_update(
                index_elements=sightings.primary_key,
                set_={"time": query.excluded.time},
                where=query.excluded.time > sightings.c.time,
            )
            connection.execute(if_later, list(latest.values()))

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
