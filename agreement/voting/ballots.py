"""The labels that each item might have, and their votes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agreement.answers import Answers
from agreement.coding import Codes, later_in_group

MOST_CANDIDATES = 10


@dataclass(frozen=True)
class Ballots:
    """Arrays of candidates by items. With many labels, an item's candidates are only those with the most votes."""

    candidates: Codes
    votes: Codes
    open: NDArray[np.bool_]
    """False where an item has fewer candidates than the array has room for."""
    complete: bool
    """Whether every label is a candidate for every item, in the labels' own order."""


def ballots_of(answers: Answers) -> Ballots:
    counts, labels, items = answers.counts, len(answers.labels), len(answers.items)
    if labels <= MOST_CANDIDATES:
        votes = np.zeros((labels, items), dtype=np.int64)
        votes[counts.label, counts.item] = counts.count
        return Ballots(np.indices(votes.shape)[0], votes, np.ones(votes.shape, dtype=bool), complete=True)
    rank = later_in_group(counts.item)
    cell = np.lexsort((counts.count, counts.item))[rank < MOST_CANDIDATES]
    place = rank[rank < MOST_CANDIDATES], counts.item[cell]
    candidates, votes = np.zeros((2, place[0].max() + 1, items), dtype=np.int64)
    candidates[place], votes[place] = counts.label[cell], counts.count[cell]
    return Ballots(candidates, votes, votes > 0, complete=False)
