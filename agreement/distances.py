"""How far apart two labels are, from 0 to 1. Coefficients differ in their distance, not in their counting."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from agreement.answers import Answers, Scale
from agreement.coding import Codes, Floats, Remembered, distinct, spans, total
from ls_bridge.errors import InputError

Weights = Literal["linear", "quadratic"]

LONGEST_PATH = 100
_SMALL_GROUP = 16
_MOST_SAMPLED = 2_000_000
_GOLDEN = (math.sqrt(5) - 1) / 2


class Distance:
    """A distance between label codes. A subclass gives `between`, and `summed` where it knows a short cut."""

    exact_pairs = 10_000_000
    """Up to this many pairs of distinct labels are all compared. Past it, each label meets an even sample,
    which is larger for a common label, since its error would count for more."""

    def __init__(self, labels: int) -> None:
        self.labels = labels

    def between(self, first: Codes, second: Codes) -> Floats:
        raise NotImplementedError

    def typical(self, expected: Floats) -> Floats:
        """The size of a disagreement, for an interval where none was seen."""
        return np.minimum(1, 2 * expected)

    def summed(self, query: Codes, pool: Codes, weight: Floats, group: Codes) -> Floats:
        """For each row, the weighted sum of distances from its `query` label to the `pool` labels of its group."""
        asked, back = distinct(group * self.labels + query)
        held, place = distinct(group * self.labels + pool)
        mass = total(place, weight)
        reach = np.concatenate([[0], np.cumsum(mass)])
        base = asked - asked % self.labels
        start, stop = np.searchsorted(held, base), np.searchsorted(held, base + self.labels)
        partners = stop - start
        if partners.sum() > self.exact_pairs:
            part = np.maximum(total(back, weight) / weight.sum(), 1 / len(asked))
            allowed = np.maximum(min(self.exact_pairs, _MOST_SAMPLED) * part, np.where(partners > _SMALL_GROUP, 2, 8))
            partners = np.minimum(partners, allowed.astype(np.int64))
        sampled = partners < stop - start
        stride = (reach[stop] - reach[start]) / partners
        sums = np.zeros(len(asked))
        for row, step in spans(partners):
            partner = start[row] + step
            share = mass[partner]
            drawn = sampled[row]
            rows = row[drawn]
            spot = reach[start[rows]] + (step[drawn] + (0.5 + rows * _GOLDEN) % 1) * stride[rows]
            partner[drawn] = np.clip(np.searchsorted(reach, spot) - 1, start[rows], stop[rows] - 1)
            share[drawn] = stride[rows]
            apart = self.between(asked[row] % self.labels, held[partner] % self.labels)
            sums += total(row, share * apart, len(asked))
        return sums[back]


class Nominal(Distance):
    def between(self, first: Codes, second: Codes) -> Floats:
        return np.not_equal(first, second).astype(np.float64)

    def typical(self, expected: Floats) -> Floats:
        return np.ones_like(expected)

    def summed(self, query: Codes, pool: Codes, weight: Floats, group: Codes) -> Floats:
        base = group * self.labels
        found, place = distinct(base + pool if query is pool else np.concatenate([base + pool, base + query]))
        same = total(place[: len(pool)], weight, len(found))[place[len(place) - len(query) :]]
        return total(group, weight)[group] - same


class Linear(Distance):
    def __init__(self, positions: Floats) -> None:
        super().__init__(len(positions))
        self.positions = (positions - positions.min()) / (np.ptp(positions) or 1) if len(positions) else positions

    def between(self, first: Codes, second: Codes) -> Floats:
        return np.abs(self.positions[first] - self.positions[second])

    def summed(self, query: Codes, pool: Codes, weight: Floats, group: Codes) -> Floats:
        rank, base = np.argsort(np.argsort(self.positions)), group * self.labels
        keys, place = distinct(base + rank[pool])
        asked, held = self._from_a_member(query, pool, group)
        start, middle, stop = np.searchsorted(keys, [base, base + rank[query], base + self.labels])
        # What lies below the query, less what lies above it.
        mass, moment = (
            2 * running[middle] - running[start] - running[stop]
            for running in (np.append(0, np.cumsum(total(place, part))) for part in (weight, weight * held))
        )
        sums: Floats = np.maximum(0, mass * asked - moment)
        return sums

    def _from_a_member(self, query: Codes, pool: Codes, group: Codes) -> tuple[Floats, Floats]:
        """Measured from one member of the group, equal values give exactly zero."""
        origin = np.zeros(group.max(initial=0) + 1)
        origin[group] = self.positions[pool]
        return self.positions[query] - origin[group], self.positions[pool] - origin[group]


class Squared(Linear):
    def between(self, first: Codes, second: Codes) -> Floats:
        return super().between(first, second) ** 2

    def summed(self, query: Codes, pool: Codes, weight: Floats, group: Codes) -> Floats:
        asked, held = self._from_a_member(query, pool, group)
        mass, first, second = (total(group, weight * held**power)[group] for power in range(3))
        sums: Floats = np.maximum(0, mass * asked**2 - 2 * first * asked + second)
        return sums


class Ratio(Distance):
    def __init__(self, values: Floats) -> None:
        if (values < 0).any():
            raise InputError(f"A ratio scale has no negative values, but {values.min():g} occurs. Use interval.")
        super().__init__(len(values))
        self.values = values

    def between(self, first: Codes, second: Codes) -> Floats:
        one, other = self.values[first], self.values[second]
        return ((one - other) / np.where(one + other > 0, one + other, 1)) ** 2


class Jaccard(Distance):
    def __init__(self, sets: Sequence[frozenset[Any]]) -> None:
        super().__init__(len(sets))
        bit_of = {member: bit for bit, member in enumerate(frozenset().union(*sets))}
        owner = np.repeat(np.arange(len(sets)), [len(members) for members in sets])
        bits = np.array([bit_of[member] for members in sets for member in members], dtype=np.uint64)
        self.words = np.zeros((len(bit_of) // 64 + 1, len(sets)), dtype=np.uint64)
        np.bitwise_or.at(self.words, (bits // 64, owner), np.uint64(1) << bits % 64)
        self.sizes = np.bincount(owner, minlength=len(sets))

    def between(self, first: Codes, second: Codes) -> Floats:
        common = np.zeros(len(first), dtype=np.int64)
        for word in self.words:
            common += np.bitwise_count(word[first] & word[second])
        one, other = self.sizes[first], self.sizes[second]
        either = one + other - common
        return np.where(common == either, 0, 1 - self._credit(common, one, other) * common / np.maximum(either, 1))

    def _credit(self, common: Codes, one: Codes, other: Codes) -> Floats:
        return np.ones(len(common))


class Masi(Jaccard):
    """Passonneau (2006): a subset keeps two thirds of its Jaccard credit, any other overlap one third."""

    def _credit(self, common: Codes, one: Codes, other: Codes) -> Floats:
        return np.where(common == np.minimum(one, other), 2 / 3, 1 / 3)


class Edit(Distance):
    """Levenshtein distance over the length of the longer text."""

    def __init__(self, texts: Sequence[Any]) -> None:
        super().__init__(len(texts))
        self.texts = np.array([str(text) for text in texts], dtype=object)
        # A comparison takes time by the product of the two lengths.
        length = sum(map(len, self.texts)) / max(1, len(texts))
        self.exact_pairs = int(1_000_000 / max(1, length / 64) ** 2)
        self._known = Remembered(self._compare)

    def between(self, first: Codes, second: Codes) -> Floats:
        return self._known(first, second)

    def _compare(self, first: Codes, second: Codes) -> Floats:
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import cpdist

        scorer = Levenshtein.normalized_distance
        return np.asarray(cpdist(self.texts[first], self.texts[second], scorer=scorer, dtype=np.float64))


def members(label: Any) -> frozenset[Any]:
    """The choices that an answer holds."""
    return label if isinstance(label, frozenset) else frozenset([label])


def positions(labels: Sequence[Any], *, declared: bool) -> Floats:
    """Where the labels lie on an ordered scale: at their value if all are numbers, or else in their given order."""
    numbers = np.array([_number(label) for label in labels])
    if np.isfinite(numbers).all():
        return numbers
    if declared:
        return np.arange(len(labels), dtype=np.float64)
    raise InputError(
        f"An ordered scale needs numbers or the labels' order, and {labels[np.isfinite(numbers).argmin()]!r} "
        "is not a number. List the labels from lowest to highest, with --order or `order=`."
    )


def weighted(weights: Weights | None, labels: Sequence[Any], *, declared: bool) -> Distance:
    """The distance behind a weighted coefficient."""
    if weights is None:
        return Nominal(len(labels))
    if weights not in ("linear", "quadratic"):
        raise InputError(f"There are no weights {weights!r}. Choose linear or quadratic.")
    return (Linear if weights == "linear" else Squared)(positions(labels, declared=declared))


def distance_of(answers: Answers) -> Distance:
    """Krippendorff's distance for the answers' scale."""
    return _BY_SCALE[answers.scale](answers)


def _number(label: Any) -> float:
    try:
        return float(label)
    except (TypeError, ValueError):
        return math.nan


def _mid_ranks(answers: Answers) -> Floats:
    grades, grade = np.unique(positions(answers.labels, declared=answers.declared), return_inverse=True)
    shared = answers.counts.shared
    uses = total(grade[shared.label], shared.count, len(grades))
    ranks: Floats = (np.cumsum(uses) - uses / 2)[grade]
    return ranks


def _with_ancestors(label: Any) -> frozenset[Any]:
    paths = [path if isinstance(path, tuple) else (path,) for path in members(label)]
    if any(len(path) > LONGEST_PATH for path in paths):
        raise InputError(f"A label is over {LONGEST_PATH} levels deep in its taxonomy. Check that it is a path.")
    return frozenset(path[:depth] for path in paths for depth in range(1, len(path) + 1))


_BY_SCALE: dict[Scale, Callable[[Answers], Distance]] = {
    "nominal": lambda answers: Nominal(len(answers.labels)),
    "ordinal": lambda answers: Squared(_mid_ranks(answers)),
    "interval": lambda answers: Squared(positions(answers.labels, declared=answers.declared)),
    "ratio": lambda answers: Ratio(positions(answers.labels, declared=answers.declared)),
    "masi": lambda answers: Masi([members(label) for label in answers.labels]),
    "jaccard": lambda answers: Jaccard([members(label) for label in answers.labels]),
    "tree": lambda answers: Jaccard([_with_ancestors(label) for label in answers.labels]),
    "edit": lambda answers: Edit(answers.labels),
}
