"""How unsure a model is of each task, from 0 (sure) to 1 (guessing).

>>> import numpy as np
>>> margin(np.array([[0.52, 0.48], [0.03, 0.97]])).round(2).tolist()
[0.96, 0.06]
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from active_learning.calibration import Probabilities

Uncertainty = NDArray[np.float32]
Measure = Callable[[Probabilities], Uncertainty]


def margin(probabilities: Probabilities) -> Uncertainty:
    """One less the gap between the two likeliest labels. For two labels, 1 − 2|p − 0.5|."""
    top = np.partition(probabilities, -2, axis=1)
    unsure: Uncertainty = 1 - (top[:, -1] - top[:, -2])
    return unsure


def entropy(probabilities: Probabilities) -> Uncertainty:
    """Entropy as a share of its greatest value."""
    logs = np.log(probabilities, out=np.zeros_like(probabilities), where=probabilities > 0)
    unsure: Uncertainty = -(probabilities * logs).sum(axis=1) / np.float32(np.log(probabilities.shape[1]))
    return unsure


def least_confidence(probabilities: Probabilities) -> Uncertainty:
    """The chance that the likeliest label is wrong, as a share of its greatest value."""
    labels = probabilities.shape[1]
    unsure: Uncertainty = (1 - probabilities.max(axis=1)) * labels / (labels - 1)
    return unsure


MEASURES: dict[str, Measure] = {
    "margin": margin,
    "entropy": entropy,
    "least_confidence": least_confidence,
}
