"""The one walk over a project's tasks: whole once, then only what changed, deletions included."""

import math
import time
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct, structs

from ls_bridge.records import Task, Totals

if TYPE_CHECKING:
    from ls_bridge.client import Client

PAGE_SIZE = 500
# A change is stamped a little before it is committed, and the server tells its time in whole seconds.
_LATE_COMMIT = timedelta(seconds=3)

IdRange = tuple[int, int | None]
"""The ids with `after < id <= until`; None leaves the range open."""


class Backlog(Struct, frozen=True):
    """The changes since a time that are still to be read, in the tasks past an id."""

    since: datetime
    after: int


class Position(Struct, frozen=True):
    """How far a copy has got. Store it with the copy to resume after a stop."""

    since: datetime | None = None
    unread: tuple[IdRange, ...] = ((0, None),)
    backlog: Backlog | None = None

    @property
    def is_whole(self) -> bool:
        return not (self.unread or self.backlog)


class TaskCopy(Protocol):
    """Somewhere to keep a project's tasks."""

    def put(self, tasks: Sequence[Task], covered: IdRange | None) -> None:
        """Store tasks. If `covered` is given they are all that lives in that range, so drop any other there."""

    def totals(self, ids: IdRange) -> Totals: ...

    def prediction_rows(self) -> int: ...

    def middle_id(self, ids: IdRange) -> int:
        """An id that splits the stored tasks of the range into halves."""


def sync(
    client: "Client",
    project_id: int,
    copy: TaskCopy,
    position: Position,
    *,
    verify: bool = True,
    seconds: float = math.inf,
) -> Position:
    """Bring a copy up to date, and return the position to pass next time.

    Reading stops after about `seconds`; what is left stays in the position. With `verify`, totals are compared
    too, which finds what moves no timestamp: deleted tasks, and predictions imported or deleted in bulk.
    """
    deadline = time.monotonic() + seconds
    before = client.totals(project_id) if verify or position.since is None else None
    if position.since is None:
        position = Position(client.time_of_last_request() - _LATE_COMMIT)
    else:
        position = _read_changes(client, project_id, copy, position, deadline)
        if before is not None and position.is_whole:
            position = Position(position.since, _outdated(client, project_id, copy, before))
    return structs.replace(position, unread=_read_ranges(client, project_id, copy, position.unread, deadline))


def count(tasks: Iterable[Task]) -> Totals:
    """Totals as the server gets them: from each task's counters, which a race can leave wrong for good."""
    tasks = list(tasks)
    return Totals(
        tasks=len(tasks),
        annotations=sum(task.total_annotations for task in tasks),
        predictions=sum(task.total_predictions for task in tasks),
    )


class TasksInMemory:
    """A copy for a process that keeps no store."""

    def __init__(self) -> None:
        self.tasks: dict[int, Task] = {}
        self._highest = 0

    def put(self, tasks: Sequence[Task], covered: IdRange | None) -> None:
        for task_id in self._ids(covered) if covered else ():
            del self.tasks[task_id]
        self.tasks.update((task.id, task) for task in tasks)
        self._highest = max([self._highest, *(task.id for task in tasks)])

    def totals(self, ids: IdRange) -> Totals:
        return count(self.tasks[task_id] for task_id in self._ids(ids))

    def prediction_rows(self) -> int:
        return sum(len(task.predictions) for task in self.tasks.values())

    def middle_id(self, ids: IdRange) -> int:
        inside = sorted(self._ids(ids))
        return inside[(len(inside) - 1) // 2]

    def _ids(self, ids: IdRange) -> list[int]:
        after, until = ids
        if after >= self._highest:  # so for each page of the first reading
            return []
        return [task_id for task_id in self.tasks if task_id > after and (until is None or task_id <= until)]


def _read_changes(client: "Client", project_id: int, copy: TaskCopy, position: Position, deadline: float) -> Position:
    assert position.since
    page, more = client.tasks(project_id, after=0, since=position.since, limit=PAGE_SIZE)
    since, backlog = client.time_of_last_request() - _LATE_COMMIT, position.backlog
    copy.put(page, None)
    if more:
        new = Backlog(position.since, page[-1].id)
        backlog = Backlog(backlog.since, min(backlog.after, new.after)) if backlog else new
    while backlog:
        page, more = client.tasks(project_id, after=backlog.after, since=backlog.since, limit=PAGE_SIZE)
        copy.put(page, None)
        backlog = Backlog(backlog.since, page[-1].id) if more else None
        if time.monotonic() > deadline:
            break
    return Position(since, position.unread, backlog)


def _read_ranges(
    client: "Client", project_id: int, copy: TaskCopy, ranges: tuple[IdRange, ...], deadline: float
) -> tuple[IdRange, ...]:
    while ranges:
        (after, until), *rest = ranges
        page, more = client.tasks(project_id, after=after, until=until, limit=PAGE_SIZE)
        copy.put(page, (after, page[-1].id if more else until))
        ranges = ((page[-1].id, until), *rest) if more else tuple(rest)
        if time.monotonic() > deadline:
            break
    return ranges


def _outdated(client: "Client", project_id: int, copy: TaskCopy, before: Totals) -> tuple[IdRange, ...]:
    if _has_drifted(client, project_id, copy, before):
        return tuple(_differing(client, project_id, copy, (0, None)))
    # The Data Manager's Delete Predictions leaves the counters as they were, so nothing tells which tasks it hit.
    return ((0, None),) if copy.prediction_rows() > client.prediction_rows(project_id) else ()


def _has_drifted(client: "Client", project_id: int, copy: TaskCopy, before: Totals) -> bool:
    """While people work the totals move, so a true copy lies between those before and after the reading."""
    ours = copy.totals((0, None))
    if ours == before:
        return False
    counts = zip(*map(structs.astuple, (ours, before, client.totals(project_id))), strict=True)
    return any(not min(early, late) <= own <= max(early, late) for own, early, late in counts)


def _differing(client: "Client", project_id: int, copy: TaskCopy, ids: IdRange) -> list[IdRange]:
    """The parts of a range that must be read again, found by halving it."""
    after, until = ids
    ours = copy.totals(ids)
    if ours == client.totals(project_id, after=after, until=until):
        return []
    if ours.tasks <= PAGE_SIZE:
        return [ids]
    middle = copy.middle_id(ids)
    return [part for half in ((after, middle), (middle, until)) for part in _differing(client, project_id, copy, half)]
