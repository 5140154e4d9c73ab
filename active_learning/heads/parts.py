"""What the heads have in common."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from active_learning.classifier import centre_of, centred, noise_of
from active_learning.examples import Examples
from active_learning.features import Features, Vectors
from active_learning.ridge import Matrix, Ridge, best_mix, solve

NEARLY_SURE = 0.95
_MOST_UNSEEN = 2000


class Pick(NamedTuple):
    """An answer for one item, and the chance that a person gives exactly that."""

    options: tuple[int, ...]
    chance: float


@dataclass(frozen=True, slots=True)
class Regression:
    centre: Vectors
    ridge: Ridge

    def scores(self, features: Features) -> Matrix:
        return self.ridge.predict(centred(features, self.centre))

    def directions(self, features: Features) -> Vectors:
        return centred(features, self.centre).vectors

    @classmethod
    def fit(cls, rows: Examples, pool: Features | None, *, given: int = 0) -> tuple[Self, slice, Matrix]:
        """Also some of the rows after the first `given`, and their scores had it not seen each."""
        centre = centre_of(pool or rows.features)
        lesson = centred(rows.features, centre), rows.targets, noise_of(rows.weights)
        some = slice(given, None, 1 + len(rows) // _MOST_UNSEEN)
        ridge, unseen = solve(*lesson, best_mix(*lesson, given=given), leave_out=some)
        return cls(centre, ridge), some, unseen


def marked(row: NDArray[np.bool_]) -> tuple[int, ...]:
    return tuple(np.flatnonzero(row).tolist())
