"""Getting each audit task its second answer, without leaving one open for a person who isn't there."""

from collections.abc import Collection
from contextlib import suppress

from sqlalchemy import or_

from active_learning.lanes import Lane
from backend.queue import scores
from backend.store.changes import Changes, Setting
from backend.store.mirror import Mirror, answered_by
from backend.store.schema import tasks
from ls_bridge.client import Client
from ls_bridge.errors import NotFoundError
from ls_bridge.records import Project, Task

ANSWERS_WANTED = 2
_OPEN_FOR_EACH_PERSON = 5

IN_PLAY = (tasks.c.lane == Lane.AUDIT) & or_(tasks.c.is_touched, tasks.c.score < scores.AHEAD_END)
"""Audit tasks that have been served, or are about to be."""
_LACKS_ANSWERS = (tasks.c.lane == Lane.AUDIT) & (tasks.c.answered_by < ANSWERS_WANTED)


class Overlaps:
    def __init__(self, client: Client, project: Project, changes: Changes) -> None:
        self._client = client
        self._project = project
        self._changes = changes

    def settle(self, mirror: Mirror, active: Collection[int], coming: Collection[int] = ()) -> None:
        """Release tasks that nobody at work can finish, then open a few more for a second answer.

        Only a few are open at once. The rest stay finished with one answer, and are reopened as people catch up.
        `coming` are tasks about to be queued: changed now, they can't collide with a Submit.
        """
        raised = self._changes.before(Setting.OVERLAP)
        room = _OPEN_FOR_EACH_PERSON * len(active)
        for task in mirror.find(_LACKS_ANSWERS, tasks.c.overlap == ANSWERS_WANTED):
            if not self._is_ours(task, raised.get(task.id)):
                continue
            if not self._can_be_completed(task, active):
                self._release(task)
                continue
            room -= 1
            if task.is_labeled:  # a Submit that began before our change ended after it
                self._set(task, ANSWERS_WANTED)
        if room > 0:
            single = mirror.find(_LACKS_ANSWERS, tasks.c.overlap == 1, IN_PLAY | tasks.c.id.in_(coming))
            for task in sorted((task for task in single if self._can_be_completed(task, active)), key=answered_by)[
                :room
            ]:
                self._raise(task)

    def put_back(self, mirror: Mirror) -> None:
        for task_id, before in self._changes.before(Setting.OVERLAP).items():
            for task in mirror.find(tasks.c.id == task_id):
                if self._is_ours(task, before):
                    self._release(task)
            self._changes.clear(Setting.OVERLAP, task_id)

    def _release(self, task: Task) -> None:
        self._set(task, 1)
        self._changes.clear(Setting.OVERLAP, task.id)

    def _can_be_completed(self, task: Task, active: Collection[int]) -> bool:
        """Whether the people at work could give the answers that an audit task lacks."""
        is_skipped = any(annotation.was_cancelled for annotation in task.annotations)
        if is_skipped and self._project.skip_queue != "REQUEUE_FOR_OTHERS":
            return False  # the skip holds one of the two places
        free = set(active) - {annotation.completed_by for annotation in task.annotations}
        return ANSWERS_WANTED - answered_by(task) <= len(free)

    def _raise(self, task: Task) -> None:
        self._changes.clear(Setting.OVERLAP, task.id)
        self._changes.record(Setting.OVERLAP, self._before(task), task.id)
        self._set(task, ANSWERS_WANTED)

    def _set(self, task: Task, overlap: int) -> None:
        done = len(task.annotations) if self._project.skip_queue == "IGNORE_SKIPPED" else answered_by(task)
        with suppress(NotFoundError):
            # The server does not work out `is_labeled` again by itself.
            self._client.update_task(task.id, overlap=overlap, is_labeled=done >= overlap)

    def _is_ours(self, task: Task, before: object) -> bool:
        """Not if the lead has changed the task's overlap or the project's since, or the id is another task's now."""
        return task.overlap == ANSWERS_WANTED and before == self._before(task)

    def _before(self, task: Task) -> dict[str, object]:
        return {"task_created": task.created_at.timestamp(), "maximum_annotations": self._project.maximum_annotations}
