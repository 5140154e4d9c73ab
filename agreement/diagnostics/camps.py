"""Groups of annotators who agree among themselves but not with the others, as people who follow different rules do.

A split is searched for on half of the items and must hold on the other half, since any team can be split so that
it looks divided on the items that chose the split.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agreement.coding import Codes, Floats, distinct, tally, total
from agreement.diagnostics.pairs import Comparisons
from agreement.distances import Distance

FEWEST_PEOPLE = 4

_FEWEST_ANSWERS = 20
_FEWEST_ITEMS = 10
_SMALLEST_GAP = 0.1
_STANDARD_ERRORS = 2
_ROUNDS = 10


class Camp(NamedTuple):
    members: list[int]
    inside: float
    outside: float
    """Chance-corrected agreement among the members, and between them and the other camps."""
    says: int
    others_say: int
    """The labels of the disagreement that most often goes this way round."""


@dataclass(frozen=True)
class _Evidence:
    """Parallel arrays over comparisons."""

    one: NDArray[np.int16]
    other: NDArray[np.int16]
    item: NDArray[np.int32]
    agreement: Floats

    def where(self, keep: NDArray[np.bool_]) -> "_Evidence":
        return _Evidence(self.one[keep], self.other[keep], self.item[keep], self.agreement[keep])


def camps(comparisons: Comparisons, distance: Distance, expected: float) -> list[Camp]:
    """The camps, largest first; none if the team is not divided. `expected` is the disagreement by chance."""
    people, answers = len(comparisons.people), comparisons.answers
    if people < FEWEST_PEOPLE:
        return []
    first, second = answers.label[comparisons.first], answers.label[comparisons.second]
    person, item = comparisons.person.astype(np.int16), distinct(answers.item)[1].astype(np.int32)
    agreement = 1 - distance.between(first, second) / expected
    evidence = _Evidence(person[comparisons.first], person[comparisons.second], item[comparisons.first], agreement)
    shared, sums = _by_pair(evidence.where(evidence.item % 2 == 0), people)
    regulars = np.flatnonzero(np.bincount(comparisons.person) >= _FEWEST_ANSWERS)
    groups = _divide(regulars, shared, sums, evidence.where(evidence.item % 2 == 1))
    if len(groups) < 2:
        return []
    found = []
    for members in sorted(groups, key=len, reverse=True):
        one, other = _sides(evidence, members, np.setdiff1d(regulars, members), people)
        ours, theirs = (one == 1) & (other == 2), (one == 2) & (other == 1)
        says = np.concatenate([first[ours], second[theirs]]), np.concatenate([second[ours], first[theirs]])
        inside, outside = agreement[(one == 1) & (other == 1)].mean(), agreement[ours | theirs].mean()
        names = comparisons.people[members].tolist()
        found.append(Camp(names, float(inside), float(outside), *_most_one_sided(*says, distance.labels)))
    return found


def _by_pair(search: _Evidence, people: int) -> tuple[Floats, Floats]:
    """For every two people, their number of comparisons and the sum of their agreement."""
    pair = search.one.astype(np.int64) * people + search.other
    shared, sums = (total(pair, part, people**2).reshape(people, -1) for part in (np.ones(len(pair)), search.agreement))
    return shared + shared.T, sums + sums.T


def _divide(members: Codes, shared: Floats, sums: Floats, check: _Evidence) -> list[Codes]:
    if len(members) < FEWEST_PEOPLE:
        return [members]
    block = np.ix_(members, members)
    side = _best_split(shared[block], sums[block])
    halves = members[side], members[~side]
    if not _holds(check, *halves, len(shared)):
        return [members]
    return [group for half in halves for group in _divide(half, shared, sums, check)]


def _best_split(shared: Floats, sums: Floats) -> NDArray[np.bool_]:
    # With one set of rules, two people's agreement is the product of their skills. Camps show in what that leaves.
    skill = np.ones(len(shared))
    for _ in range(2 * _ROUNDS):
        skill = (skill + sums @ skill / (shared @ skill**2 + 1)) / 2
    leaning = np.linalg.eigh((sums - shared * np.outer(skill, skill)) / (shared + _FEWEST_ITEMS))[1][:, -1]
    side: NDArray[np.bool_] = leaning > (leaning.max() + leaning.min()) / 2
    for _ in range(_ROUNDS):
        pulls = []
        for camp in (side, ~side):
            with_camp, met = sums[:, camp].sum(axis=1), shared[:, camp].sum(axis=1)
            strength = np.sqrt(max(with_camp[camp].sum() / (met[camp].sum() + 1), 0.01))
            pulls.append(with_camp / np.maximum(met, 1) / strength)
        side = pulls[0] > pulls[1]
    return side


def _sides(evidence: _Evidence, ours: Codes, theirs: Codes, people: int) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    side = np.zeros(people, dtype=np.int8)
    side[ours], side[theirs] = 1, 2
    return side[evidence.one], side[evidence.other]


def _holds(check: _Evidence, ours: Codes, theirs: Codes, people: int) -> bool:
    """Whether each side agrees with itself clearly better than with the other, on the same items."""
    one, other = _sides(check, ours, theirs, people)
    items = int(check.item.max(initial=0)) + 1

    def mean_and_influence(keep: NDArray[np.bool_]) -> tuple[float, Floats] | None:
        item, agreement = check.item[keep].astype(np.int64), check.agreement[keep]
        if np.count_nonzero(np.bincount(item)) < _FEWEST_ITEMS:
            return None
        return float(agreement.mean()), total(item, agreement - agreement.mean(), items) / len(item)

    across = mean_and_influence(one * other == 2)
    for side in (1, 2):
        inside = mean_and_influence((one == side) & (other == side))
        if across is None or inside is None:
            return False
        if inside[0] - across[0] < max(_SMALLEST_GAP, _STANDARD_ERRORS * float(np.linalg.norm(inside[1] - across[1]))):
            return False
    return True


def _most_one_sided(ours: Codes, theirs: Codes, labels: int) -> tuple[int, int]:
    differ = ours != theirs
    cells, count = tally(ours[differ] * labels + theirs[differ])
    mirrored = cells % labels * labels + cells // labels
    place = np.minimum(np.searchsorted(cells, mirrored), len(cells) - 1)
    return divmod(int(cells[np.argmax(count - np.where(cells[place] == mirrored, count[place], 0))]), labels)
