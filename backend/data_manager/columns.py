"""Writing our columns. Label Studio merges them into a task's data, which is never sent back."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import TYPE_CHECKING

from more_itertools import sliced
from msgspec import structs
from sqlalchemy import func, select

from backend.store.mirror import Mirror
from backend.store.schema import tasks
from ls_bridge.columns import LASTING, PREFIX
from ls_bridge.records import Task
from ls_bridge.sync import PAGE_SIZE

if TYPE_CHECKING:
    from ls_bridge.client import Client

Cells = Mapping[str, str]


def write_columns(client: "Client", mirror: Mirror, wanted: Iterable[tuple[Task, Cells]], deadline: float) -> bool:
    """Write the cells that differ until time is up, and tell whether any are left. Blank is an empty string."""
    # One request sets one value on any number of tasks.
    groups: dict[tuple[str, str], list[int]] = defaultdict(list)
    for task, cells in wanted:
        for column, value in cells.items():
            if task.data.get(column, "") != value:
                groups[column, value].append(task.id)
    for (column, value), ids in groups.items():
        for page in sliced(ids, PAGE_SIZE):
            if (started := time.monotonic()) > deadline:
                return True
            client.set_column(mirror.project.id, page, column, value)
            # This moves no timestamp, so a sync would not see it.
            stored = mirror.find(tasks.c.id.in_(page))
            mirror.put([structs.replace(task, data=task.data | {column: value}) for task in stored], None)
            if deadline < math.inf:  # a write holds up Submits on SQLite, so they get at least half of the time
                time.sleep(max(0, min(time.monotonic() - started, deadline - time.monotonic())))
    return False


class Columns:
    """Keeps a project's columns as wanted, and reads only the tasks that have changed."""

    def __init__(self, client: "Client", mirror: Mirror) -> None:
        self._client = client
        self._mirror = mirror
        self._settled: dict[int, tuple[Cells, int]] = {}

    def keep(self, wanted: Mapping[int, Cells], seconds: float) -> bool:
        """Write these cells, by task, and blank all others of ours. Tells whether time ran out."""
        # A cell that was blanked behind our back changes the size of its task.
        query = select(tasks.c.id, func.length(tasks.c.body)).where(self._mirror.in_project, tasks.c.is_marked)
        with self._mirror.engine.connect() as connection:
            size = dict(connection.execute(query).all())
        self._settled = {
            task: held for task, held in self._settled.items() if held == (wanted.get(task), size.get(task))
        }
        # What must go comes first.
        due = [task for task in chain(size.keys() - wanted.keys(), wanted) if task not in self._settled]
        deadline = time.monotonic() + seconds
        for some in sliced(due, PAGE_SIZE):
            if time.monotonic() > deadline:
                return True
            page = self._mirror.find(tasks.c.id.in_(some))
            cells = {task.id: {**_blanks(task), **wanted.get(task.id, {})} for task in page}
            for task in page:
                if task.id in wanted and task.id in size and cells[task.id].items() <= task.data.items():
                    self._settled[task.id] = wanted[task.id], size[task.id]
            if write_columns(self._client, self._mirror, [(task, cells[task.id]) for task in page], deadline):
                return True
        return False


def _blanks(task: Task) -> Cells:
    return {column: "" for column in task.data if column.startswith(PREFIX)}


def cleared(task: Task) -> Cells:
    """The cells to blank before a task is reopened, so that its next annotator can't read the votes."""
    return {column: "" for column in _blanks(task) if column not in LASTING}
