"""What a kind of control must be able to do to get suggestions."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from active_learning.examples import Examples
from active_learning.features import Features
from active_learning.heads import Head
from active_learning.pool import Pool
from backend.means import Means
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
    """A row for each of the kind's names. For images, which no name describes, the vectors have no columns."""
    answers: Sequence[Given]
    weak: Examples | None = None


@dataclass(frozen=True, slots=True)
class Guess:
    items: list[ResultItem]
    """Without ids, unless they refer to one another. Empty where the control is best left open."""
    chance: float
    """That a careful person leaves it as it is."""
    probabilities: dict[str, float]
    spoil: "Callable[[], Guess | None]" = field(default=lambda: None, compare=False)
    """Gives the same with one plausible fault, if the model is sure enough that it is one. Each call gives the same."""


@dataclass(frozen=True)
class OfControl:
    """What every kind is made from."""

    control: Control
    unclear: str
    """The lead's label for tasks that can't be answered, which is never suggested."""
    means: Means


class Kind(Protocol):
    @property
    def control(self) -> Control: ...

    @property
    def names(self) -> list[str]:
        """Texts that describe the options, for the encoder."""

    @property
    def obstacle(self) -> str | None:
        """Why this control can get no suggestions after all, as the end of a sentence."""

    def read(self, items: Sequence[ResultItem]) -> Hashable | None:
        """What a result answers; None if it answers nothing that could be suggested. Ids are left out."""

    def learn(self, lesson: Lesson) -> Head | None:
        """None while there is too little to go on."""

    def suggest(self, head: Head, features: Features) -> list[Guess]: ...
