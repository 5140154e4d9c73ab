"""A logistic regression that stays near a usual curve while it has few rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # which loads its optimiser, a tenth of a second, only on first use
from numpy.typing import ArrayLike, NDArray
from scipy import special


def logistic(
    signs: NDArray[Any],
    truth: NDArray[Any],
    weights: NDArray[Any],
    usual: Sequence[float],
    trust: ArrayLike,
    bounds: Sequence[tuple[float | None, float | None]] | None = None,
) -> list[float]:
    """A number for each column of `signs`. `trust` in the usual ones is one for all, or one for each."""
    wide = signs.astype(float)

    def loss(curve: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds, away = wide @ curve, curve - usual
        pull = np.multiply(trust, away)
        value = weights @ (np.logaddexp(0, odds) - truth * odds) + pull @ away / 2
        return value, wide.T @ (weights * (special.expit(odds) - truth)) + pull

    return [float(one) for one in scipy.optimize.minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=bounds).x]
