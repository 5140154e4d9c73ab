"""Choosing the tasks to label next."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from active_learning.features import Vectors, closeness
from active_learning.uncertainty import Uncertainty

Contents = NDArray[np.int64]

_SHORTLIST = 1000
_SHORTLIST_POWER = 3
_SHARPNESS = 4.0


def select(
    most_useful: Callable[[Contents, int], NDArray[np.intp]],
    contents: Contents,
    in_random_lane: NDArray[np.bool_],
    *,
    size: int,
    random_share: float,
    known: Contents,
    rng: np.random.Generator,
) -> NDArray[np.intp]:
    """The indices of `size` candidates, the most useful first.

    `most_useful` gives the places of the best so many among some contents. The random lane is spread evenly among
    those. A copy of an earlier candidate, or of a `known` content, teaches nothing new, so it comes after all others.
    """
    is_new = np.zeros(len(contents), dtype=bool)
    is_new[np.unique(contents, return_index=True)[1]] = True
    is_new &= ~np.isin(contents, known)

    useful = np.flatnonzero(is_new & ~in_random_lane)
    if len(useful):
        useful = useful[most_useful(contents[useful], size)]
    drawn = np.flatnonzero(is_new & in_random_lane)
    drawn = drawn[np.argsort(contents[drawn])]  # the hash is a random order that no model has touched

    # A random start makes the share hold however few of a batch are labelled before the next one.
    gap = (1 - random_share) / random_share if random_share else len(useful)
    places = np.concatenate([np.arange(len(useful)) + 0.5, (np.arange(len(drawn)) + rng.random()) * gap])
    mixed = np.concatenate([useful, drawn])[np.argsort(places, kind="stable")]
    return np.concatenate([mixed, np.flatnonzero(~is_new)])[:size]


def shortlist(uncertainty: Uncertainty, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Enough candidates to choose `size` from, drawn with a strong leaning to the least sure."""
    keys = rng.exponential(size=len(uncertainty)) / (uncertainty.astype(float) ** _SHORTLIST_POWER + 1e-30)
    return np.argsort(keys)[: max(size, _SHORTLIST)]


def cover(uncertainty: Uncertainty, vectors: Vectors, known: Vectors, size: int) -> NDArray[np.intp]:
    """Pick, one by one, the candidate that stands for the most doubt which no known or picked item is close to.

    So every start of the list is itself a good batch. Among candidates that are unlike each other and unlike the known
    items, the least sure comes first.
    """
    close = closeness(vectors, vectors, _SHARPNESS)
    covered = closeness(vectors, known, _SHARPNESS).max(axis=1, initial=0)
    gain = uncertainty @ np.maximum(close - covered[:, np.newaxis], 0)
    picked = np.empty(min(size, len(vectors)), dtype=np.intp)
    for turn in range(len(picked)):
        best = picked[turn] = gain.argmax()
        nearer = np.flatnonzero(close[best] > covered)
        before, after = covered[nearer, np.newaxis], close[best, nearer, np.newaxis]
        gain -= uncertainty[nearer] @ (np.clip(close[nearer], before, after) - before)
        covered[nearer] = after[:, 0]
        gain[best] = -np.inf
    return picked
