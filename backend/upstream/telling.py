"""Passing training events on to another ML backend.

They are made from the mirror, and not from webhooks. So none is lost while that backend is down, Submit never waits
for it, and it is not told the answers that must teach no model.
"""

import math
import time
from concurrent.futures import Future
from datetime import timedelta

from msgspec import Struct
from sqlalchemy import select

from active_learning.lanes import Lane
from backend.background import in_background
from backend.store.mirror import Mirror
from backend.store.projects import load_project
from backend.store.schema import answers, tasks
from backend.store.snapshots import load_snapshot, save_snapshot
from backend.store.votes import IS_STAMPED, OF_TASK, counts
from backend.upstream.client import UnreachableError, Upstream, UpstreamError
from ls_bridge.records import Annotation, Task

_MOST_IN_A_TURN = 20
_PAUSE_SECONDS = 10
_SAVED_AGAIN = timedelta(seconds=1)


class Told(Struct, frozen=True):
    until: float
    """When the latest answer that was passed on was saved."""


class Telling:
    def __init__(self, mirror: Mirror, upstream: Upstream) -> None:
        self._mirror, self._upstream = mirror, upstream
        saved = load_snapshot(mirror.engine, mirror.project.id, Told)
        self._until = self._saved = saved.body.until if saved else None
        self._turn: Future[None] | None = None
        self._wants_training = False
        self._next_turn_at = -math.inf
        self.problem: str | None = None

    def start_training(self) -> None:
        self._wants_training = True

    def work(self, version: str) -> bool:
        """Never waits. Tells whether more events are due than one turn takes."""
        position = load_project(self._mirror.engine, self._mirror.project.id).state.position
        if position.since is None or not position.is_whole:
            return False
        if self._until is None:  # as in Label Studio, answers from before the connection are no events
            self._until = position.since.timestamp()
        if (until := self._until) != self._saved:
            save_snapshot(self._mirror.engine, self._mirror.project.id, Told(until))
            self._saved = until
        if (self._turn and not self._turn.done()) or time.monotonic() < self._next_turn_at:
            return False
        turn, self._turn = self._turn, None
        if turn:
            turn.result()
        due = self._due(until, position.since.timestamp())
        if due or self._wants_training:
            self._turn = in_background(self._tell, due, version)
        return len(due) == _MOST_IN_A_TURN

    def _due(self, after: float, until: float) -> list[tuple[Task, Annotation]]:
        """The mirror is whole up to `until`, so that no earlier answer can turn up later."""
        query = (
            select(answers.c.task, answers.c.annotation)
            .join(tasks, OF_TASK)
            .where(counts(self._mirror.project), answers.c.updated > after, answers.c.updated <= until)
            .where(answers.c.is_at_work, ~IS_STAMPED, tasks.c.lane.is_distinct_from(Lane.AUDIT))
            .order_by(answers.c.updated)
            .limit(_MOST_IN_A_TURN)
        )
        with self._mirror.engine.connect() as connection:
            rows = connection.execute(query).all()
        page = self._mirror.find(tasks.c.id.in_([row.task for row in rows])) if rows else []
        found = {(task.id, one.id): (task, one) for task in page for one in task.annotations}
        return [found[task, annotation] for task, annotation in rows]

    def _tell(self, due: list[tuple[Task, Annotation]], version: str) -> None:
        try:
            for task, annotation in due:
                is_new = annotation.updated_at - annotation.created_at < _SAVED_AGAIN
                is_new |= annotation.created_at.timestamp() > (self._until or 0)
                self._send("ANNOTATION_CREATED" if is_new else "ANNOTATION_UPDATED", version, (task, annotation))
                self._until = annotation.updated_at.timestamp()
            if self._wants_training:
                self._send("START_TRAINING", version)
                self._wants_training = False
        except UnreachableError:
            self._next_turn_at = time.monotonic() + _PAUSE_SECONDS

    def _send(self, action: str, version: str, answer: tuple[Task, Annotation] | None = None) -> None:
        """An event that arrived is not sent again, however it was answered."""
        try:
            self._upstream.tell(action, self._mirror.project, version, answer)
            self.problem = None
        except UnreachableError:
            raise
        except UpstreamError as error:
            self.problem = f"The upstream backend may not be learning: it {error}."
