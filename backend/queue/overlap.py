"""Getting tasks the further answers that they need, without leaving one open for a person who isn't there."""

import math
import random
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from more_itertools import sliced
from sqlalchemy import ColumnElement, exists, func, literal, select, true

from active_learning.lanes import Lane
from backend.data_manager.columns import cleared, write_columns
from backend.queue import scores
from backend.queue.posting import add_row
from backend.store.calls import Reason, has_verdict, unmet_calls
from backend.store.changes import Changes, Setting
from backend.store.mirror import Mirror
from backend.store.rows import AUDIT_ANSWERS, Role, answered_by, in_steps
from backend.store.schema import UNFILLED, answers, calls, tasks
from backend.store.votes import OF_TASK
from ls_bridge import exposure
from ls_bridge.errors import NotFoundError
from ls_bridge.records import Task

if TYPE_CHECKING:
    from ls_bridge.client import Client

_OPEN_FOR_EACH_PERSON = 5
_WRITING_SECONDS = 2
_MOST_MENDED = 10
_STEP = 100
_BY_URGENCY = (Reason.PILOT, Reason.CANARY, None, *Reason)


@dataclass(frozen=True, slots=True)
class _Want:
    task: int
    answered_by: int
    answers: int
    reason: Reason | None = None
    """None for an audit task's second answer."""
    round: int | None = None

    @property
    def urgency(self) -> tuple[int, int, int]:
        return _BY_URGENCY.index(self.reason), self.answered_by, self.task

    def has_people(self, task: Task, active: Collection[int]) -> bool:
        """Exactly. The `answers` table lacks the copies that annotators make with Duplicate Annotation."""
        free = set(active) - {annotation.completed_by for annotation in task.annotations}
        return self.reason is Reason.PILOT or self.answers - self.answered_by <= len(free)

    def lacks_blank_row(self, task: Task) -> bool:
        if self.reason is Reason.PILOT:
            return exposure.pilot_round(task) is None
        return self.reason is not None and not exposure.is_recheck(next(reversed(exposure.our_rows(task)), None))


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
        spoilt = {want.task: want for want in self._wants((), None).values() if want.reason is Reason.CANARY}
        for want, task in self._with_tasks(list(spoilt.values())):
            self._open(want, task)
        for task_id, before in self._changes.before(Setting.OVERLAP).items():
            if task_id not in spoilt:
                for task in self._mirror.find(tasks.c.id == task_id):
                    if self._is_ours(task, before):
                        self._set(task, before["overlap"])
                self._changes.clear(Setting.OVERLAP, task_id)
        return len(spoilt)

    def _writes(self, active: Collection[int], coming: Collection[int]) -> Iterator[Callable[[], None]]:
        # Submits that race with one another, or with the deletion of any project, leave a full task open for good.
        is_full = tasks.c.is_open & (tasks.c.answered_by > 0) & (tasks.c.answered_by >= tasks.c.overlap)
        for task in self._mirror.find(tasks.c.id.in_(self._mirror.ids(is_full)[:_MOST_MENDED])):
            yield partial(self._update, task, is_labeled=True)

        wants = self._wants(coming, active)
        room = _OPEN_FOR_EACH_PERSON * len(active)
        raised = self._changes.before(Setting.OVERLAP, self._mirror.column(select(tasks.c.id).where(UNFILLED)))
        for task in self._mirror.find(tasks.c.id.in_(raised)):
            want = wants.get(task.id)
            if not self._is_ours(task, raised.get(task.id)):
                continue
            if want is None or not want.has_people(task, active):
                yield partial(self._release, task, raised[task.id]["overlap"])
                continue
            room -= want.reason is not Reason.PILOT
            if task.is_labeled:  # a Submit that began before our change ended after it
                yield partial(self._set, task, task.overlap)

        for want, task in self._with_tasks(sorted(wants.values(), key=lambda want: want.urgency)):
            if room <= 0 and want.reason not in (Reason.PILOT, Reason.CANARY):
                return
            if want.has_people(task, active) and (task.overlap < want.answers or want.lacks_blank_row(task)):
                room -= want.reason is not Reason.PILOT
                yield partial(self._open, want, task)

    def _wants(self, coming: Collection[int], active: Collection[int] | None) -> dict[int, _Want]:
        """By task. With `active`, only those that these people can meet. A pilot waits for its people."""
        lacking = (tasks.c.answered_by < AUDIT_ANSWERS) & ~has_verdict(self._project)
        lacking &= self._mirror.in_project & self._can_be_met(literal(AUDIT_ANSWERS), active)
        # Apart, each kind of audit task in play is found by an index.
        queued = self._mirror.ids(tasks.c.is_open, tasks.c.score.between(0, scores.AHEAD_END))
        in_play = (tasks.c.is_touched, *map(tasks.c.id.in_, in_steps([*queued, *coming])))
        audit = select(tasks.c.id, tasks.c.answered_by).where(tasks.c.lane == Lane.AUDIT, lacking)
        can_be_met = (calls.c.reason == Reason.PILOT) | self._can_be_met(calls.c.answers, active)
        unmet = unmet_calls(self._project).add_columns(tasks.c.answered_by, can_be_met).order_by(calls.c.answers)
        with self._mirror.engine.connect() as connection:
            rows = [row for kind in in_play for row in connection.execute(audit.where(kind))]
            found = {task: _Want(task, given, AUDIT_ANSWERS) for task, given in rows}
            for task, reason, wanted, number, given, is_possible in connection.execute(unmet):
                found[task] = _Want(task, given, wanted, Reason(reason), number)
                if not is_possible:
                    del found[task]
        return found

    def _can_be_met(self, wanted: ColumnElement[int], active: Collection[int] | None) -> ColumnElement[bool]:
        """Whether the people at work could give the answers that a row of `tasks` lacks."""
        if active is None:
            return true()
        had_it = select(func.count(answers.c.annotator.distinct())).where(OF_TASK, answers.c.annotator.in_(active))
        enough = wanted - tasks.c.answered_by <= len(active) - had_it.correlate(tasks).scalar_subquery()
        if self._project.skip_queue == "REQUEUE_FOR_OTHERS":
            return enough
        return enough & ~exists().where(OF_TASK, answers.c.role == Role.SKIP)  # a skip holds one of the places

    def _with_tasks(self, wants: list[_Want]) -> Iterator[tuple[_Want, Task]]:
        for some in sliced(wants, _STEP):
            found = {task.id: task for task in self._mirror.find(tasks.c.id.in_([want.task for want in some]))}
            yield from ((want, found[want.task]) for want in some if want.task in found)

    def _open(self, want: _Want, task: Task) -> None:
        if want.lacks_blank_row(task):
            start = exposure.pilot_score(want.round) if want.round else exposure.RECHECK_SCORE
            self._mirror.put(add_row(self._client, task, [], start + random.random() * exposure.SCORE_SPREAD), None)
        write_columns(self._client, self._mirror, [(task, cleared(task))], math.inf)
        if task.overlap < want.answers:
            before: Any = self._changes.before(Setting.OVERLAP, [task.id]).get(task.id)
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
