"""Choosing the tasks to label next."""

import numpy as np
from numpy.typing import NDArray

from active_learning.uncertainty import Uncertainty


def select(
    uncertainty: Uncertainty,
    contents: NDArray[np.int64],
    in_random_lane: NDArray[np.bool_],
    *,
    size: int,
    random_share: float,
    known: NDArray[np.int64],
    rng: np.random.Generator,
) -> NDArray[np.intp]:
    """The indices of `size` candidates, the most useful first.

    The least sure come first, with the random lane spread evenly among them. A copy of an earlier candidate, or of
    a `known` content, teaches nothing new, so it comes after all others.
    """
    is_new = np.zeros(len(contents), dtype=bool)
    is_new[np.unique(contents, return_index=True)[1]] = True
    is_new &= ~np.isin(contents, known)

    unsure = np.flatnonzero(is_new & ~in_random_lane)
    unsure = unsure[np.argsort(-uncertainty[unsure], kind="stable")]
    drawn = np.flatnonzero(is_new & in_random_lane)
    drawn = drawn[np.argsort(contents[drawn])]  # the hash is a random order that no model has touched

    # A random start makes the share hold however few of a batch are labelled before the next one.
    gap = (1 - random_share) / random_share if random_share else len(unsure)
    places = np.concatenate([np.arange(len(unsure)) + 0.5, (np.arange(len(drawn)) + rng.random()) * gap])
    mixed = np.concatenate([unsure, drawn])[np.argsort(places, kind="stable")]
    return np.concatenate([mixed, np.flatnonzero(~is_new)])[:size]
