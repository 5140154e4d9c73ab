"""What a kind of control must be able to do to get suggestions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from active_learning.examples import Examples
from active_learning.features import Features
from active_learning.heads import Head
from active_learning.pool import Pool
from ls_bridge.config import Control
from ls_bridge.records import ResultItem

Value = dict[str, Any]
"""The `value` of a result item."""


class Given(NamedTuple):
    """A person's answer to one control."""

    content: int
    annotator: int
    answer: Any
    """As the kind read it."""
    weight: float


@dataclass(frozen=True, slots=True)
class Lesson:
    pool: Pool
    names: Features
    answers: Sequence[Given]
    weak: Examples | None = None


class Guess(NamedTuple):
    values: list[Value]
    """One for each result item; none where the control is best left open."""
    chance: float
    """That a careful person leaves it as it is."""
    probabilities: dict[str, float]
    fault: "Guess | None" = None
    """The same with one plausible fault, if the model is sure enough that it is one."""


class Kind(Protocol):
    @property
    def control(self) -> Control: ...

    @property
    def names(self) -> list[str]:
        """Texts that describe the options, for the encoder."""

    @property
    def blank(self) -> Value:
        """A value that puts nothing on screen."""

    @property
    def obstacle(self) -> str | None:
        """Why this control can get no suggestions after all."""

    def read(self, items: Sequence[ResultItem]) -> Hashable | None:
        """What a result answers; None if it answers nothing that could be suggested."""

    def learn(self, lesson: Lesson) -> Head | None:
        """None while there is too little to go on."""

    def suggest(self, head: Head, features: Features) -> list[Guess]: ...
