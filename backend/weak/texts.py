"""Texts to label, with the labels that people gave."""

from dataclasses import dataclass
from typing import NamedTuple

from ls_bridge.config import Choice
from ls_bridge.records import Project


class Row(NamedTuple):
    item: str
    text: str
    label: int | None = None
    """A person's, as a place in the choices."""
    audit: bool = False
    """An audit task or a copy of one, which no machine's label may be kept for."""


@dataclass(frozen=True, slots=True)
class Texts:
    rows: list[Row]
    choices: tuple[Choice, ...]
    closed: bool
    """Whether the choices are all the labels that there are."""
    project: Project | None = None
