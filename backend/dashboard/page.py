"""What the worker prepares for a project's page."""

from msgspec import Struct

from agreement.report import Link, Section
from backend.status import Status


class Page(Struct, frozen=True, kw_only=True):
    revision: int
    status: Status
    next_step: Section
    steps: dict[str, Section]
    accepted: dict[int, list[Link]]
    """For each person who was flagged, the tasks most worth opening."""
    panel: str
    """The agreement report with names, as HTML that our own templates made."""
