"""Getting tasks the further answers that they need, without leaving one open for a person who isn't there."""

import math
import random
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import or_

from active_learning.lanes import Lane
from backend.data_manager.columns import cleared, write_columns
from backend.queue import scores
from backend.queue.posting import add_row
from backend.store.calls import Reason, has_verdict, unmet_calls
from backend.store.changes import Changes, Setting
from backend.store.mirror import Mirror
from backend.store.rows import AUDIT_ANSWERS, answered_by
from backend.store.schema import calls, tasks
from ls_bridge import exposure
from ls_bridge.errors import NotFoundError
from ls_bridge.records import Task

if TYPE_CHECKING:
    from ls_bridge.client import Client

_OPEN_FOR_EACH_PERSON = 5
_WRITING_SECONDS = 2
_MOST_MENDED = 10

IN_PLAY = (tasks.c.lane == Lane.AUDIT) & or_(tasks.c.is_touched, tasks.c.score < scores.AHEAD_END)
"""Audit tasks that have been served, or are about to be."""


@dataclass(frozen=True, slots=True)
class _Want:
    task: Task
    answers: int
    reason: Reason | None = None
    """None for an audit task's second answer."""
    round: int | None = None

    @property
    def urgency(self) -> tuple[int, int]:
        order = [Reason.PILOT, Reason.CANARY, None, *Reason]
        return order.index(self.reason), answered_by(self.task)

    @property
    def lacks_blank_row(self) -> bool:
        if self.reason is Reason.PILOT:
            return exposure.pilot_round(self.task) is None
        return self.reason is not None and not exposure.is_recheck(next(reversed(exposure.our_rows(self.task)), None))


class Overlaps:
    def __init__(self, client: "Client", mirror: Mirror, changes: Changes) -> None:
        self._client = client
        self._mirror = mirror
        self._project = mirror.project
        self._changes = changes

    def settle(self, active: Collection[int], coming: Collection[int] = ()) -> bool:
        """Release tasks that nobody at work can finish, open a few more, and tell whether time ran out.

        Only a few are open at once. The rest stay finished, and are reopened as people catch up. A pilot's tasks
        are all open. `coming` are audit tasks about to be queued: changed now, they can't collide with a Submit.
        """
        writes = list(self._writes(active, coming))
        deadline = time.monotonic() + _WRITING_SECONDS
        for write in writes:
            if time.monotonic() > deadline:
                return True
            write()
        return False

    def put_back(self) -> int:
        """Put back each overlap, and count the tasks left open because their only answer is a missed canary."""
        spoilt = [want for want in self._wants(()) if want.reason is Reason.CANARY]
        for want in spoilt:
            self._open(want, self._changes.before(Setting.OVERLAP).get(want.task.id))
        for task_id, before in self._changes.before(Setting.OVERLAP).items():
            if task_id not in {want.task.id for want in spoilt}:
                for task in self._mirror.find(tasks.c.id == task_id):
                    if self._is_ours(task, before):
                        self._set(task, before["overlap"])
                self._changes.clear(Setting.OVERLAP, task_id)
        return len(spoilt)

    def _writes(self, active: Collection[int], coming: Collection[int]) -> Iterator[Callable[[], None]]:
        # Submits that race with one another, or with the deletion of any project, leave a full task open for good.
        for task in self._mirror.find(tasks.c.is_open, tasks.c.answered_by >= tasks.c.overlap, limit=_MOST_MENDED):
            yield partial(self._update, task, is_labeled=True)

        raised = self._changes.before(Setting.OVERLAP)
        wants = {want.task.id: want for want in self._wants(coming) if self._can_be_met(want, active)}
        room = _OPEN_FOR_EACH_PERSON * len(active)
        was_raised = tasks.c.id.in_(self._changes.subjects(Setting.OVERLAP))
        for task in self._mirror.find(was_raised, tasks.c.answered_by < tasks.c.overlap):
            want = wants.get(task.id)
            if not self._is_ours(task, raised.get(task.id)):
                continue
            if want is None:
                yield partial(self._release, task, raised[task.id]["overlap"])
                continue
            room -= want.reason is not Reason.PILOT
            if task.is_labeled:  # a Submit that began before our change ended after it
                yield partial(self._set, task, task.overlap)

        for want in sorted(wants.values(), key=lambda want: want.urgency):
            if want.task.overlap < want.answers or want.lacks_blank_row:
                room -= want.reason is not Reason.PILOT
                if room >= 0 or want.reason in (Reason.PILOT, Reason.CANARY):
                    yield partial(self._open, want, raised.get(want.task.id))

    def _wants(self, coming: Collection[int]) -> list[_Want]:
        lacking = (tasks.c.answered_by < AUDIT_ANSWERS, ~has_verdict(self._project))
        audit = self._mirror.find(IN_PLAY | ((tasks.c.lane == Lane.AUDIT) & tasks.c.id.in_(coming)), *lacking)
        found = {task.id: _Want(task, AUDIT_ANSWERS) for task in audit}
        unmet = unmet_calls(self._project)
        called = {
            task.id: task
            for task in self._mirror.find(tasks.c.id.in_(unmet.with_only_columns(calls.c.task).correlate(None)))
        }
        with self._mirror.engine.connect() as connection:
            for task_id, reason, answers, number in connection.execute(unmet.order_by(calls.c.answers)):
                if task_id in called:
                    found[task_id] = _Want(called[task_id], answers, Reason(reason), number)
        return list(found.values())

    def _can_be_met(self, want: _Want, active: Collection[int]) -> bool:
        """Whether the people at work could give the answers that a task lacks. A pilot waits for its people."""
        task = want.task
        if want.reason is Reason.PILOT:
            return True
        is_skipped = any(annotation.was_cancelled for annotation in task.annotations)
        if is_skipped and self._project.skip_queue != "REQUEUE_FOR_OTHERS":
            return False  # the skip holds one of the places
        free = set(active) - {annotation.completed_by for annotation in task.annotations}
        return want.answers - answered_by(task) <= len(free)

    def _open(self, want: _Want, before: Any) -> None:
        task = want.task
        if want.lacks_blank_row:
            start = exposure.pilot_score(want.round) if want.round else exposure.RECHECK_SCORE
            self._mirror.put(add_row(self._client, task, [], start + random.random() * exposure.SCORE_SPREAD), None)
        write_columns(self._client, self._mirror, [(task, cleared(task))], math.inf)
        if task.overlap < want.answers:
            base = before["overlap"] if self._is_ours(task, before) else task.overlap
            record = self._identity(task) | {"overlap": base, "raised_to": want.answers}
            self._changes.record(Setting.OVERLAP, record, task.id, replace=True)
            self._set(task, want.answers)

    def _release(self, task: Task, base: int) -> None:
        overlap = max(base, answered_by(task))
        self._set(task, overlap)
        if overlap == base:
            self._changes.clear(Setting.OVERLAP, task.id)

    def _set(self, task: Task, overlap: int) -> None:
        done = len(task.annotations) if self._project.skip_queue == "IGNORE_SKIPPED" else answered_by(task)
        # The server does not work out `is_labeled` again by itself.
        self._update(task, overlap=overlap, is_labeled=done >= overlap)

    def _update(self, task: Task, **fields: object) -> None:
        with suppress(NotFoundError):
            self._client.update_task(task.id, **fields)

    def _is_ours(self, task: Task, before: Any) -> bool:
        """Not if the lead has changed the task's overlap or the project's since, or the id is another task's now."""
        return (
            before is not None
            and self._identity(task).items() <= before.items()
            and before["overlap"] < task.overlap <= before["raised_to"]
        )

    def _identity(self, task: Task) -> dict[str, object]:
        return {"task_created": task.created_at.timestamp(), "maximum_annotations": self._project.maximum_annotations}
