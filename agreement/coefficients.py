"""The coefficients, on coded data. Each says what chance would give; `intervals` does the rest."""

import numpy as np

from agreement.answers import Answers, Counts
from agreement.coding import MISSING, Codes, Floats, distinct, tally, total
from agreement.distances import Distance, Nominal, distance_of
from agreement.estimate import Estimate, undefined
from agreement.intervals import NO_SHARED_ITEMS, ONE_LABEL, Chance, Terms, estimates


def raw(answers: Answers) -> Estimate:
    counts = answers.counts.shared
    if not len(counts.item):
        return undefined(NO_SHARED_ITEMS)
    apart = item_disagreement(counts, Nominal(len(answers.labels)))
    ones = np.ones_like(apart)
    terms = Terms(_one_group(apart), apart, ones, ones, ones)
    return estimates(terms, Chance(np.ones(1), np.zeros(1), np.ones(1)), np.array([len(apart)]), floor=0)[0]


def alpha(answers: Answers, distance: Distance | None = None) -> Estimate:
    """`distance` is `distance_of(answers)`, for a caller that has it already."""
    counts, distance = answers.counts.shared, distance or distance_of(answers)
    if not len(counts.item):
        return undefined(NO_SHARED_ITEMS)
    uses = total(counts.label, counts.count, distance.labels)
    # An answer is never drawn against itself.
    by_chance = distance_to_all(uses, distance) / (uses.sum() - 1)
    return _pooled(counts, distance, uses / uses.sum(), by_chance, total(counts.item, counts.count))


def fleiss(answers: Answers) -> Estimate:
    if not len(answers.counts.shared.item):
        return undefined(NO_SHARED_ITEMS)
    distance, shares = Nominal(len(answers.labels)), _mean_shares(answers)
    return _pooled(answers.counts, distance, shares, distance_to_all(shares, distance))


def gwet(answers: Answers, distance: Distance) -> Estimate:
    items, labels = int((answers.size > 1).sum()), len(answers.labels)
    if not items or labels < 2:
        return undefined(ONE_LABEL if items else NO_SHARED_ITEMS, items)
    shares = _mean_shares(answers)
    credit = labels**2 - distance_to_all(np.ones(labels), distance).sum()
    return _pooled(answers.counts, distance, shares, 1 - credit / (labels * (labels - 1)) * (1 - shares))


def cohen(first: Codes, second: Codes, distance: Distance) -> Estimate:
    if min(first.min(initial=0), second.min(initial=0)) == MISSING:
        both = (first != MISSING) & (second != MISSING)
        first, second = first[both], second[both]
    if not len(first):
        return undefined(NO_SHARED_ITEMS)
    cells, copies = tally(first * distance.labels + second)
    return cohen_by_pair(_one_group(cells), cells // distance.labels, cells % distance.labels, copies, distance)[0]


def cohen_by_pair(pair: Codes, first: Codes, second: Codes, count: Codes, distance: Distance) -> list[Estimate]:
    """Cohen's kappa for many pairs of annotators at once, from the cells of their confusion matrices."""
    copies = count.astype(np.float64)
    items = total(pair, copies)
    share = copies / items[pair]
    to_second, to_first = distance.summed(first, second, share, pair), distance.summed(second, first, share, pair)
    expected = total(pair, share * to_second)
    # Where both agree, a label has the pull of its mean distance to the answers of the two together.
    to_own = distance.summed(first, first, share, pair), distance.summed(second, second, share, pair)
    pulls = to_second + to_own[0], to_first + to_own[1]
    mean, square = (total(pair, share * (pulls[0] ** power + pulls[1] ** power)) / 2 for power in (1, 2))
    terms = Terms(pair, distance.between(first, second), to_second + to_first - expected[pair], np.ones(1), copies)
    chance = Chance(expected, square - mean**2, distance.typical(expected))
    return estimates(terms, chance, items.astype(np.int64))


def item_disagreement(counts: Counts, distance: Distance) -> Floats:
    """For each item, the mean distance between two of its answers."""
    sums = distance.summed(counts.label, counts.label, counts.count.astype(np.float64), counts.item)
    return total(counts.item, counts.count * sums / np.maximum(1, counts.size * (counts.size - 1)))


def distance_to_all(weights: Floats, distance: Distance) -> Floats:
    """For each label in use, the sum of its distances to all labels, which have these weights."""
    used = np.flatnonzero(weights)
    return total(used, distance.summed(used, used, weights[used], _one_group(used)), len(weights))


def _mean_shares(answers: Answers) -> Floats:
    counts = answers.counts
    shares = total(counts.label, counts.count / counts.size, len(answers.labels))
    return shares / float(shares.sum())


def _pooled(
    counts: Counts, distance: Distance, shares: Floats, by_chance: Floats, weight: Floats | None = None
) -> Estimate:
    """A coefficient whose chance level is the same for everyone. `by_chance` is each label's mean distance."""
    expected = np.array([shares @ by_chance])
    item = distinct(counts.item)[1]
    paired = total(item, counts.count) > 1
    # Items with one answer steady the label shares, though they show no agreement.
    paired_share = paired.mean()
    lean = 2 * (total(item, counts.count / counts.size * by_chance[counts.label]) - expected)[paired]
    apart = item_disagreement(counts.shared, distance)
    spread = 4 * paired_share * (shares @ by_chance**2 - expected**2)
    weight = np.ones(1) if weight is None else weight
    terms = Terms(_one_group(apart), apart, expected + lean * paired_share, weight, np.ones_like(apart))
    return estimates(terms, Chance(expected, spread, distance.typical(expected)), np.array([len(apart)]))[0]


def _one_group(rows: Codes | Floats) -> Codes:
    return np.zeros(len(rows), dtype=np.int64)
