"""Writing our columns. Label Studio merges them into a task's data, which is never sent back."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from msgspec import structs

from backend.store.mirror import Mirror
from backend.store.schema import tasks
from ls_bridge.columns import CANARY, NOT_VOTES, PREFIX
from ls_bridge.records import Task
from ls_bridge.sync import PAGE_SIZE

if TYPE_CHECKING:
    from ls_bridge.client import Client

Cells = Mapping[str, str | float]

_LASTING = (CANARY, NOT_VOTES)
"""These give away no answer, and exports need them."""


def write_columns(client: "Client", mirror: Mirror, wanted: Iterable[tuple[Task, Cells]], deadline: float) -> bool:
    """Write the cells that differ until time is up, and tell whether any are left. Blank is an empty string."""
    # One request sets one value on any number of tasks.
    groups: dict[tuple[str, str | float], list[int]] = defaultdict(list)
    for task, cells in wanted:
        for column, value in cells.items():
            if task.data.get(column, "") != value:
                groups[column, value].append(task.id)
    for (column, value), ids in groups.items():
        for start in range(0, len(ids), PAGE_SIZE):
            if time.monotonic() > deadline:
                return True
            page = ids[start : start + PAGE_SIZE]
            client.set_column(mirror.project.id, page, column, value)
            # This moves no timestamp, so a sync would not see it.
            stored = mirror.find(tasks.c.id.in_(page))
            mirror.put([structs.replace(task, data=task.data | {column: value}) for task in stored], None)
    return False


def cleared(task: Task) -> Cells:
    """The cells to blank before a task is reopened, so that its next annotator can't read the votes."""
    return {column: "" for column in task.data if column.startswith(PREFIX) and column not in _LASTING}
