"""The columns that we add to tasks' data. They also reach Label Studio's exports, where our readers heed them."""

import re
from collections.abc import Iterable
from typing import Any

from ls_bridge.records import Task

PREFIX = "labelproof_"
CANARY = f"{PREFIX}canary"
"""Set where the task's suggestion was wrong on purpose."""
NOT_VOTES = f"{PREFIX}not_votes"
"""The annotations that are no votes: missed canaries, verdicts, and answers under an old rule."""
OLD_VOTES = f"{PREFIX}old_votes"
"""Those of them that were votes until the rule changed, on a task that was meant for several people."""
LASTING = (CANARY, NOT_VOTES, OLD_VOTES)
"""These give away no answer, and readers of exports need them."""
AGREEMENT = f"{PREFIX}agreement"
VOTES = f"{PREFIX}votes"
SUSPICION = f"{PREFIX}suspicion"
GIVEN = f"{PREFIX}given"
PROPOSED = f"{PREFIX}proposed"
ALL_COLUMNS = (*LASTING, AGREEMENT, VOTES, SUSPICION, GIVEN, PROPOSED)
"""All hold text. A cell can be blanked but not removed, and PostgreSQL fails to read a blank as a number."""


def own_data(task: Task) -> dict[str, Any]:
    """A task's data as its owner gave it."""
    return {key: value for key, value in task.data.items() if not key.startswith(PREFIX)}


def id_list(annotations: Iterable[int]) -> str:
    """The sign keeps a spreadsheet from taking the cell for a number.

    >>> id_list([31, 4])
    '#4 #31'
    """
    return " ".join(f"#{number}" for number in sorted(annotations))


def listed_ids(task: Task, column: str) -> set[int]:
    cell = task.data.get(column)
    return {int(number) for number in re.findall(r"#([0-9]{1,18})", cell)} if isinstance(cell, str) else set()
