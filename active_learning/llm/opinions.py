"""What two runs on a text amount to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

_SAMPLE_EVERY = 20
# Fixed shares, not measured ones: how much of a run's belief goes to its label, the rest being spread evenly.
_BELIEF = {True: 0.9, False: 0.5}


@dataclass(frozen=True, slots=True)
class Opinion:
    """Each run's label, as a place in the choices, and whether the model was sure of it."""

    labels: tuple[int, ...]
    sure: tuple[bool, ...]

    @property
    def label(self) -> int:
        """The first sure run's, or else the first run's."""
        return self.labels[self.sure.index(True) if any(self.sure) else 0]

    @property
    def unsure(self) -> bool:
        return not all(self.sure)

    @property
    def conflicting(self) -> bool:
        return len(set(self.labels)) > 1

    def review(self, content: int) -> Literal["conflicting", "unsure", "sample"] | None:
        """Why people should see this text first. The sample catches what the model gets wrong with confidence."""
        if self.conflicting:
            return "conflicting"
        if self.unsure:
            return "unsure"
        return "sample" if content % _SAMPLE_EVERY == 0 else None


def soft_labels(opinions: Sequence[Opinion], labels: int) -> NDArray[np.float32]:
    """Opinions by labels.

    >>> soft_labels([Opinion((0, 0), (True, True)), Opinion((0, 1), (False, True))], 2).tolist()[1]  # doctest: +NUMBER
    [0.4, 0.6]
    """
    shares = np.zeros((len(opinions), labels), dtype=np.float32)
    for row, opinion in zip(shares, opinions, strict=True):
        for label, sure in zip(opinion.labels, opinion.sure, strict=True):
            row[label] += _BELIEF[sure] / len(opinion.labels)
    shares += (1 - shares.sum(axis=1, keepdims=True)) / labels
    return shares
