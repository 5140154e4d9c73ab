"""What the flag and the anchoring estimate know of a project's answers."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Observation(Struct, frozen=True, gc=False):
    """One person's answer to one task, beside the suggestion for it."""

    annotator: int
    task: int
    time: float
    differs: bool
    """Whether the answer is not the suggestion. On a canary that is a catch."""
    shown: bool = True
    """False where the suggestion was withheld, so that the answer is blind."""
    lane: str | None = None
    """None for a suggestion that we did not make."""
    confidence: float | None = None
    """The model's own chance that the suggestion is right, which may be miscalibrated. Only for our model."""
    model: int | None = None
    seconds: float | None = None
    content: int | None = None
    """A number that copies of a task share."""
    may_be_oversight: bool = False
    """For a blind answer that lacks some suggested region. Had it been shown, they might well have kept it."""


@dataclass(frozen=True, slots=True)
class History:
    """Observations as columns, in order of time. A missing number is NaN."""

    annotator: Indices
    task: Indices
    time: Floats
    differs: Mask
    shown: Mask
    lane: NDArray[np.object_]
    confidence: Floats
    model: Floats
    seconds: Floats
    may_be_oversight: Mask

    @classmethod
    def of(cls, observations: Sequence[Observation]) -> Self:
        def column(name: str, dtype: type) -> NDArray[Any]:
            return np.fromiter(map(attrgetter(name), observations), dtype, len(observations))

        seconds = column("seconds", float)
        history = cls(
            annotator=column("annotator", np.intp),
            task=column("task", np.intp),
            time=column("time", float),
            differs=column("differs", bool),
            shown=column("shown", bool),
            lane=column("lane", object),
            confidence=column("confidence", float),
            model=column("model", float),
            # Scripts and imports write a time of 0, which is no measurement.
            seconds=np.where(np.isfinite(seconds) & (seconds > 0), seconds, np.nan),
            may_be_oversight=column("may_be_oversight", bool),
        )
        if (np.diff(history.time) > 0).all():
            return history
        return history[np.lexsort((history.task, history.annotator, history.time))]

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Indices | Mask) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


def rows_of_each(codes: Indices) -> list[Indices]:
    """For each code that occurs, in rising order, the rows that have it."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(codes) else []


def recent_sum(values: Floats | Mask, length: int) -> Floats:
    """The sum of each value and those just before it, `length` in all."""
    sums = np.cumsum(values, dtype=float)
    sums[length:] = sums[length:] - sums[:-length]
    return sums
