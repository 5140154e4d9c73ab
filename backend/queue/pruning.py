"""Deleting the few prediction rows that nothing can need. docs/operations.md says why they are so few."""

import time
from typing import TYPE_CHECKING

from msgspec import structs
from sqlalchemy import func, select

from backend.queue.team import LOCK_SECONDS
from backend.store.mirror import Mirror
from backend.store.schema import sightings, tasks
from ls_bridge.errors import ServerError
from ls_bridge.exposure import our_rows, result_ids
from ls_bridge.records import Prediction, Task

if TYPE_CHECKING:
    from ls_bridge.client import Client

_SUPERSEDED_SECONDS = 14 * LOCK_SECONDS  # a browser tab can outlast its lock
_WRITING_SECONDS = 1
_STEP = 50


def spare_rows(task: Task, now: float) -> list[Prediction]:
    """A finished task's suggestions that were superseded long ago, and that no annotator began from."""
    rows = our_rows(task)
    if not (task.is_labeled and task.annotations and rows):
        return []
    first_answer = min(annotation.created_at for annotation in task.annotations)
    # The last suggestion before any answer stays. So the task never looks blind, nor an answer unaided.
    *earlier, last = [row for row in rows if row.items and row.created_at <= first_answer] or rows[:1]
    if now - last.created_at.timestamp() < _SUPERSEDED_SECONDS:
        return []
    lowest = min(rows, key=lambda row: row.score or 0)
    parents = {annotation.parent_prediction for annotation in task.annotations}
    used = set().union(*map(result_ids, task.annotations))
    return [row for row in earlier if row is not lowest and row.id not in parents and not result_ids(row) & used]


class Pruner:
    """Goes through the finished tasks once on each day on which nobody has worked for as long as a lock lasts."""

    def __init__(self, client: "Client", mirror: Mirror) -> None:
        self._client, self._mirror = client, mirror
        self._left: list[int] = []
        self._listed_at = 0.0

    def run(self, now: float) -> bool:
        """Delete a few rows, one by one, and tell whether tasks are left."""
        mirror = self._mirror
        with mirror.engine.connect() as connection:
            latest = connection.scalar(
                select(func.max(sightings.c.time)).where(sightings.c.project == mirror.project.id)
            )
        if latest is None or now - latest < LOCK_SECONDS:
            return False
        if not self._left and now - self._listed_at > LOCK_SECONDS:
            self._left, self._listed_at = mirror.ids(~tasks.c.is_open, tasks.c.prediction_rows > 1), now
        try:
            return self._prune(now)
        except ServerError:  # this is never worth a failed round
            self._left = []
            return False

    def _prune(self, now: float) -> bool:
        deadline = time.monotonic() + _WRITING_SECONDS
        while self._left and time.monotonic() < deadline:
            for task in self._mirror.find(tasks.c.id.in_(self._left[-_STEP:])):
                for row in spare_rows(task, now):
                    task = self._delete(task, row)
                    if time.monotonic() > deadline:
                        return True
            del self._left[-_STEP:]
        return bool(self._left)

    def _delete(self, task: Task, row: Prediction) -> Task:
        self._client.delete_prediction(row.id)
        kept = tuple(other for other in task.predictions if other.id != row.id)
        task = structs.replace(task, predictions=kept, total_predictions=len(kept))
        self._mirror.put([task], None)
        return task
