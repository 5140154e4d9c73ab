"""Correcting a model's chances by how they fared on answers that it had not seen."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from active_learning.logistic import logistic

_TRUST_IN_MODEL = np.array([4.0, 1.0])
_SLOPES = (0.2, 3)
_SMALLEST = 1e-6


class Correction(Struct, frozen=True):
    """A straight line in log odds."""

    slope: float = 1
    shift: float = 0

    def __call__(self, chances: ArrayLike) -> NDArray[np.float64]:
        corrected: NDArray[np.float64] = expit(self.slope * _log_odds(chances) + self.shift)
        return corrected

    @classmethod
    def fit(cls, trials: Sequence[tuple[float, bool, float]], errors_up: float = 0) -> Self:
        """From each chance, whether it came true, and a weight. With few trials, little is changed.

        The line is then raised by so many standard errors.
        """
        chances, outcomes, weights = np.array(trials, dtype=float).reshape(-1, 3).T
        signs = np.column_stack([_log_odds(chances), np.ones(len(chances))])
        line = logistic(signs, outcomes, weights, (1, 0), _TRUST_IN_MODEL, [_SLOPES, (None, None)])
        fitted = expit(signs @ line)
        error = (weights @ (fitted * (1 - fitted)) + _TRUST_IN_MODEL[1]) ** -0.5
        return cls(float(line[0]), float(line[1] + errors_up * error))


def _log_odds(chances: ArrayLike) -> NDArray[np.float64]:
    found: NDArray[np.float64] = logit(np.clip(np.asarray(chances, dtype=float), _SMALLEST, 1 - _SMALLEST))
    return found
