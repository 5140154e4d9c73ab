"""One interval for every coefficient of the form 1 − observed ÷ expected disagreement.

It is a score interval: it holds each value that the data would not reject if that value were the truth. The
variance at such a value is the linearised one, with items of full agreement added or taken away until the
coefficient fits. For the share of items on which two people agree, this is Wilson's interval.
"""

from dataclasses import dataclass

import numpy as np

from agreement.coding import Codes, Floats, total
from agreement.estimate import Z95, Estimate, undefined

NO_SHARED_ITEMS = "No task has been answered by two people."
ONE_LABEL = "Only one label was used, so agreement can't be told from chance."

_HALVINGS = 32
_TINY = 1e-12


@dataclass(frozen=True, slots=True)
class Terms:
    """What each item adds to the coefficient of its group. A row stands for `copies` equal items."""

    group: Codes
    apart: Floats
    """The mean distance between the item's answers."""
    pull: Floats
    """Twice the mean distance that its answers have by chance, less the group's expected disagreement."""
    weight: Floats
    copies: Floats


@dataclass(frozen=True, slots=True)
class Chance:
    """For each group, what chance would give."""

    expected: Floats
    spread: Floats
    """The variance of `Terms.pull` among items on which everyone agrees."""
    typical: Floats


def estimates(terms: Terms, chance: Chance, items: Codes, *, floor: float = -1) -> list[Estimate]:
    """An estimate for each group, which has `items` items. No interval reaches below `floor`."""

    def summed(values: Floats) -> Floats:
        return total(terms.group, terms.copies * terms.weight * values, len(items))

    expected = np.maximum(chance.expected, _TINY)
    scale = np.maximum(summed(np.ones(1)), _TINY) * expected
    ratio = summed(terms.apart) / scale
    mass = summed(terms.weight)
    agreeing = (chance.spread + expected**2) * mass
    by_chance = (chance.spread / 2 + expected**2) * mass

    def per_ratio(seen: Floats, unseen: Floats) -> Floats:
        # With no disagreement to learn from, it is taken to look like disagreement by chance.
        return np.where(ratio > _TINY, seen / np.maximum(ratio, _TINY), unseen)

    linear = per_ratio(summed(terms.weight * terms.apart**2), chance.typical * expected * mass)
    square = agreeing - 2 * per_ratio(summed(terms.weight * terms.apart * terms.pull), by_chance)
    cubic = per_ratio(summed(terms.weight * terms.pull**2) - agreeing, by_chance - agreeing)

    # On graded scales and in large teams, the variance grows faster towards low agreement than that. The data's
    # own skew says how fast.
    own = terms.weight * (terms.apart - ratio[terms.group] * terms.pull)
    squares = own * own / terms.weight
    skewed = scale * summed(squares * own) / np.maximum(summed(squares), _TINY) - 4 * summed(own * terms.pull)
    steeper = np.maximum(0, skewed - linear - ratio * (2 * square + 3 * ratio * cubic)) * (ratio > _TINY)

    # Bisection, for the upper and the lower end at once.
    slope, reach = np.stack([0 * steeper, steeper]), (scale / Z95) ** 2
    end = np.stack([np.zeros_like(ratio), np.maximum(ratio, 1 - floor)])
    step = ratio - end
    for _ in range(_HALVINGS):
        step /= 2
        tried = end + step
        gap = tried - ratio
        end += step * (gap * (gap * reach - slope) > tried * (linear + tried * (square + tried * cubic)))

    high, low = 1 - end
    rows = zip(*(part.tolist() for part in (1 - ratio, low, high, items, chance.expected > _TINY)), strict=True)
    return [
        Estimate(value, low, high, n) if n and varied else undefined(ONE_LABEL if n else NO_SHARED_ITEMS, n)
        for value, low, high, n, varied in rows
    ]
