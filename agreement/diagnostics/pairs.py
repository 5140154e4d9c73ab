"""Agreement within each pair of annotators."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from agreement.answers import Answers
from agreement.coding import Codes, distinct, later_in_group, spans, tally
from agreement.coefficients import cohen_by_pair
from agreement.distances import Distance
from agreement.estimate import Estimate

ENOUGH_SHARED = 10
SMALL_TEAM = 12

_MOST_PEOPLE = 1000
_MOST_COMPARISONS = 5_000_000
_COMPARISONS_PER_ANSWER = 5
_CELLS_AT_ONCE = 250_000


@dataclass(frozen=True)
class Comparisons:
    """Every two answers to one item, among the annotators in `people`. `first` and `second` are rows of `answers`."""

    answers: Answers
    people: Codes
    person: Codes
    """For each row, its annotator's place in `people`."""
    first: NDArray[np.int32]
    second: NDArray[np.int32]

    def pair(self) -> Codes:
        return self.person[self.first] * len(self.people) + self.person[self.second]


def compare(answers: Answers) -> Comparisons:
    """Pairs grow with the square of a crowd, so in a large one only the busiest annotators are compared."""
    load = np.bincount(answers.annotator, minlength=len(answers.annotators))
    rank = np.argsort(np.argsort(-load, kind="stable"))[answers.annotator]
    budget = max(_MOST_COMPARISONS, _COMPARISONS_PER_ANSWER * len(rank))

    def cost(people: int) -> int:
        size = np.bincount(answers.item[rank < people])
        return int(size @ (size - 1)) // 2

    most = min(_MOST_PEOPLE, len(load))
    busiest = most if cost(most) <= budget else bisect_right(range(1, most), budget, key=cost)
    answers = answers.where(rank < busiest)
    blocks = [
        (row.astype(np.int32), (row + step + 1).astype(np.int32)) for row, step in spans(later_in_group(answers.item))
    ]
    first, second = (np.concatenate([np.zeros(0, np.int32), *(block[side] for block in blocks)]) for side in (0, 1))
    return Comparisons(answers, *distinct(answers.annotator), first, second)


def pair_kappas(comparisons: Comparisons, distance: Distance) -> list[tuple[int, int, Estimate]]:
    """Two annotators and their kappa. In a large team, pairs that share only a few items are left out."""
    people, label, labels = comparisons.people, comparisons.answers.label, distance.labels
    pair = comparisons.pair()
    keep = np.bincount(pair)[pair] >= (ENOUGH_SHARED if len(people) > SMALL_TEAM else 1)
    cells, count = tally(
        (pair[keep] * labels + label[comparisons.first[keep]]) * labels + label[comparisons.second[keep]]
    )
    found, group = distinct(cells // labels**2)
    cuts = np.searchsorted(group, group[::_CELLS_AT_ONCE])
    kappas = []
    for start, stop in pairwise(sorted({*cuts.tolist(), len(group)})):
        first, second = np.divmod(cells[start:stop] % labels**2, labels)
        kappas += cohen_by_pair(group[start:stop] - group[start], first, second, count[start:stop], distance)
    one, other = np.divmod(found, len(people) or 1)
    return list(zip(people[one].tolist(), people[other].tolist(), kappas, strict=True))
