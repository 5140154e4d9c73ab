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
from backend.upstream.client import StatusError, UnreachableError, Upstream, UpstreamError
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
        self._turn: Future[bool] | None = None
        self._wants_training = self._is_closed = False
        self._next_turn_at = -math.inf
        self._all_told_under: int | None = None
        """The project's revision, which each answer raises."""
        self.problem: str | None = None
        self.has_trained = False
        """Whether the latest `work` found Start Training answered."""

    def start_training(self) -> None:
        self._wants_training = True

    def close(self) -> None:
        self._is_closed = True

    def work(self, version: str) -> bool:
        """Never waits. Tells whether to come back soon."""
        self.has_trained = False
        if self._turn and not self._turn.done():
            return self._wants_training
        turn, self._turn = self._turn, None
        if turn and turn.result():
            self.has_trained, self._wants_training = True, False
        engine, project_id = self._mirror.engine, self._mirror.project.id
        stored = load_project(engine, project_id)
        position = stored.state.position
        if position.since is None or time.monotonic() < self._next_turn_at:
            return False
        whole_until = position.since.timestamp()
        if (told := load_snapshot(engine, project_id, Told)) is None:
            save_snapshot(engine, project_id, Told(whole_until))  # as in Label Studio, earlier answers are no events
        if not position.is_whole:
            return False
        after = told.body.until if told else whole_until
        untold = [] if stored.revision == self._all_told_under else self._untold(after)
        self._all_told_under = None if untold else stored.revision
        # Past that time, an earlier answer could still turn up.
        due = [(task, annotation) for task, annotation in untold if annotation.updated_at.timestamp() <= whole_until]
        has_more = len(due) == _MOST_IN_A_TURN
        if due or self._wants_training:
            self._turn = in_background(self._tell, due, after, version, trains=self._wants_training and not has_more)
        return has_more or self._wants_training

    def _untold(self, after: float) -> list[tuple[Task, Annotation]]:
        query = (
            select(answers.c.task, answers.c.annotation)
            .join(tasks, OF_TASK)
            .where(counts(self._mirror.project), answers.c.updated > after)
            .where(answers.c.is_at_work, ~IS_STAMPED, tasks.c.lane.is_distinct_from(Lane.AUDIT))
            .order_by(answers.c.updated)
            .limit(_MOST_IN_A_TURN)
        )
        with self._mirror.engine.connect() as connection:
            rows = connection.execute(query).all()
        page = self._mirror.find(tasks.c.id.in_([row.task for row in rows])) if rows else []
        found = {(task.id, one.id): (task, one) for task in page for one in task.annotations}
        return [found[task, annotation] for task, annotation in rows]

    def _tell(self, due: list[tuple[Task, Annotation]], after: float, version: str, *, trains: bool) -> bool:
        """Tells whether Start Training was passed on."""
        try:
            for task, annotation in due:
                if self._is_closed:
                    return False
                is_new = annotation.updated_at - annotation.created_at < _SAVED_AGAIN
                is_new |= annotation.created_at.timestamp() > after
                self._send("ANNOTATION_CREATED" if is_new else "ANNOTATION_UPDATED", version, (task, annotation))
                save_snapshot(self._mirror.engine, self._mirror.project.id, Told(annotation.updated_at.timestamp()))
            if trains:
                self._send("START_TRAINING", version)
        except UpstreamError:
            self._next_turn_at = time.monotonic() + _PAUSE_SECONDS
            return False
        return trains

    def _send(self, action: str, version: str, answer: tuple[Task, Annotation] | None = None) -> None:
        """An event that arrived is not sent again, however it was answered. Raises UpstreamError if it did not."""
        try:
            self._upstream.tell(action, self._mirror.project, version, answer)
            self.problem = None
        except UnreachableError:
            raise
        except UpstreamError as error:
            if isinstance(error, StatusError):
                self._upstream.setup(self._mirror.project)  # a proxy with no backend behind it refuses this too
            self.problem = f"The upstream backend may not be learning: it {error}."
