"""What a project's own labels say about the worth of more labels, and of the order in which they were chosen.

Each model is tested on the same items, so two models are compared item by item, which cancels most of the noise.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from agreement.estimate import Z95, Estimate, undefined, wilson

Rows = NDArray[np.intp]
Credits = NDArray[np.float64]
"""For each test item, from 0 to 1, how right a model was."""
Trial = Callable[[Rows], Credits]
"""Trains on some of the labelled items, which are numbered in the order of their labelling, and tests."""
Outlook = Literal["too early", "rising", "unclear", "flat"]

WORTHWHILE_GAIN = 0.02
"""What doubling the labels must bring to count as help."""
_FEWEST_LABELS = 20
_MOST_POINTS = 6
_FEWEST_TESTS = 30
_FEWEST_TESTS_FOR_FLAT = 100
_LABELS_A_CLASS_FOR_FLAT = 10
_FEWEST_RANDOM = 50
_SHARES_TRIED = (0.9, 0.8, 0.65, 0.5, 0.4, 0.3)
# A lead looks many times, and each look is another chance of a fluke.
_Z_FOR_SAVING = 2.5


class Point(Struct, frozen=True):
    labels: int
    accuracy: Estimate


class Saving(Struct, frozen=True):
    random_labels: int
    lead: Estimate
    """Over the random sample, of as many labels in the project's order."""
    labels: int
    """So many in the project's order did at least as well as the random sample."""


class Curve(Struct, frozen=True):
    points: tuple[Point, ...] = ()
    """Each has twice the labels of the one before."""
    gain: Estimate = undefined("There are too few labels or audit tasks.")
    """From the last doubling."""
    outlook: Outlook = "too early"


def learning_curve(trial: Trial, labels: int, classes: int) -> Curve:
    sizes = [size for halvings in reversed(range(_MOST_POINTS)) if (size := labels >> halvings) >= _FEWEST_LABELS]
    credits = [trial(np.arange(size)) for size in sizes]
    points = tuple(Point(size, mean_credit(credit.tolist(), "")) for size, credit in zip(sizes, credits, strict=True))
    if len(points) < 2 or len(credits[-1]) < _FEWEST_TESTS:
        return Curve(points)
    gain = paired_gain(credits[-1], credits[-2])
    # With a handful of labels for each class, a curve can be flat because it has not begun to rise.
    is_mature = gain.n >= _FEWEST_TESTS_FOR_FLAT and sizes[-2] >= _LABELS_A_CLASS_FOR_FLAT * classes
    assert gain.low is not None
    assert gain.high is not None
    if gain.high < WORTHWHILE_GAIN and is_mature:
        return Curve(points, gain, "flat")
    return Curve(points, gain, "rising" if gain.low > 0 else "unclear" if is_mature else "too early")


def saving(trial: Trial, random_rows: Rows) -> Saving | None:
    """The saving over random order, if the labelled items that were drawn at random bear one out."""
    size = len(random_rows)
    if size < _FEWEST_RANDOM or len(by_chance := trial(random_rows)) < _FEWEST_TESTS:
        return None
    first = cache(lambda labels: trial(np.arange(labels)))

    def is_ahead(labels: int, quantile: float) -> bool:
        return (paired_gain(first(labels), by_chance, quantile).low or 0) > 0

    if not is_ahead(size, _Z_FOR_SAVING):
        return None
    enough = size
    for share in _SHARES_TRIED:
        if not is_ahead(round(share * size), Z95):
            break
        enough = round(share * size)
    return Saving(size, paired_gain(first(size), by_chance), enough) if enough < size else None


def mean_credit(credits: Sequence[float], empty_reason: str) -> Estimate:
    """Credits between 0 and 1 vary no more than hits and misses do, so Wilson's interval is on the safe side."""
    if not credits:
        return undefined(empty_reason)
    mean = math.fsum(credits) / len(credits)
    return Estimate(mean, *wilson(mean, len(credits)), len(credits))


def paired_gain(after: Credits, before: Credits, quantile: float = Z95) -> Estimate:
    """The mean difference, with Bonett and Price's interval: as if one more item had been won, and one lost.

    >>> gain = paired_gain(np.repeat([1.0, 0, 1], [9, 1, 88]), np.repeat([0.0, 1, 1], [9, 1, 88]))
    >>> round(gain.value, 3), round(gain.low, 3), round(gain.high, 3)
    (0.082, 0.014, 0.146)
    """
    padded = np.append(after - before, [1, -1])
    centre, reach = float(padded.mean()), quantile * float(padded.std()) / math.sqrt(len(padded))
    return Estimate(float((after - before).mean()), max(-1, centre - reach), min(1, centre + reach), len(after))
