"""From scores to probabilities that mean what they say."""

import numpy as np
from numpy.typing import NDArray

Probabilities = NDArray[np.float32]
"""One row for each item, one column for each label."""

_RANK_DECAY = 1.5
_USUAL_SHARPNESS = 5.0
_TRUST_IN_USUAL = 3.0
_SHARPNESSES = np.geomspace(0.3, 30, 100)
_BINS = 10


def to_probabilities(scores: NDArray[np.float32], sharpness: float) -> Probabilities:
    """A softmax that discounts the third label and those after it by their rank.

    A regression leaves all unlikely labels at about the same score. A plain softmax sharp enough to silence dozens of
    them is too sure between the first two.
    """
    order = np.argsort(-scores, axis=1)
    ranked = np.take_along_axis(scores, order, axis=1)
    odds = _odds(ranked - ranked[:, :1], sharpness)
    shares = np.empty_like(scores)
    np.put_along_axis(shares, order, odds / odds.sum(axis=1, keepdims=True), axis=1)
    return shares


def fit_sharpness(scores: NDArray[np.float32], targets: Probabilities, weights: NDArray[np.float32]) -> float:
    """The sharpness at which confidence best foretells whether the likeliest label is right, on unseen rows."""
    right = targets[np.arange(len(scores)), scores.argmax(axis=1)]
    ranked = -np.sort(-scores, axis=1)
    behind = ranked - ranked[:, :1]
    losses = _TRUST_IN_USUAL * np.log(_SHARPNESSES / _USUAL_SHARPNESS) ** 2
    for place, sharpness in enumerate(_SHARPNESSES.tolist()):
        others = _odds(behind, sharpness)[:, 1:].sum(axis=1)
        losses[place] += weights @ (np.log1p(others) - (1 - right) * np.log(others + 1e-4))
    return float(_SHARPNESSES[losses.argmin()])


def calibration_error(probabilities: Probabilities, truth: NDArray[np.intp]) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, over ten equal bins of confidence.

    >>> round(calibration_error(np.array([[0.95, 0.05], [0.25, 0.75]]), np.array([0, 0])), 2)
    0.4
    """
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - (probabilities.argmax(axis=1) == truth))).sum() / len(truth))


def _odds(behind: NDArray[np.float32], sharpness: float) -> NDArray[np.float32]:
    discount = np.maximum(np.arange(behind.shape[1], dtype=np.float32), 1) ** -_RANK_DECAY
    odds: NDArray[np.float32] = np.exp(sharpness * behind) * discount
    return odds
