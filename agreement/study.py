"""What was asked and answered, whether it came from a server, an export or a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct

from agreement.answers import Answers

Basis = Literal["audit", "blind", "assisted"]
"""How a task was served: set aside at random with no suggestion; otherwise with none; or with one."""


class Unscored(Struct, frozen=True):
    name: str
    reason: str


@dataclass(frozen=True)
class Question:
    """One control and its answers."""

    name: str
    answers: Answers
    captions: Mapping[Any, str] = field(default_factory=dict)
    """What annotators read, where a label is an alias."""
    notes: tuple[str, ...] = ()

    def caption(self, label: Any) -> str:
        """A label or an answer, in words."""
        if isinstance(label, frozenset):
            return " + ".join(sorted(map(self.caption, label))) or "(none)"
        if isinstance(label, tuple):
            return " / ".join(map(self.caption, label))
        return f"{label:.15g}" if isinstance(label, float) else self.captions.get(label, str(label))


@dataclass(frozen=True)
class Study:
    title: str
    questions: tuple[Question, ...]
    unscored: tuple[Unscored, ...] = ()
    notes: tuple[str, ...] = ()
    excerpts: Mapping[Any, str] = field(default_factory=dict)
    """For each item, a little of what annotators saw."""
    bases: Mapping[Any, Basis] | None = None
    """For each item, how it was served. Only Label Studio's data tells."""
    task_url: str | None = None
    """An address that opens a task when its id is added."""
