"""What the worker prepares for a project's page."""

from msgspec import Struct

from agreement.report import Link, Section
from backend.status import Status
from backend.workflow.next_step import Step


class Page(Struct, frozen=True, kw_only=True):
    revision: int
    status: Status
    next_step: Step
    guidelines: str
    """The text in force, or a skeleton."""
    guidelines_version: int
    steps: dict[str, Section]
    accepted: dict[int, list[Link]]
    """For each person who was flagged, the tasks most worth opening."""
    panel: str
    """The agreement report with names, as HTML that our own templates made."""
