"""Nominal alpha over matched units, for each scene and pooled.

The regions of one task stand or fall together, so every interval here takes the task as what was sampled.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from agreement.coding import Codes, Floats, distinct, tally, total
from agreement.estimate import Z95, Estimate, undefined
from agreement.intervals import Chance, Terms, estimates
from agreement.regions.scenes import Scenes
from agreement.regions.shapes.base import share

ALL_ALIKE = "Everyone found the same objects and there is one class, so agreement can't be told from chance."


@dataclass(frozen=True)
class Tally:
    """What alpha needs to know of each scene. A scene with no region counts as one unit in which nobody saw any."""

    values: Floats
    """Units times sheets."""
    absent: Floats
    """How many of those values are NO_OBJECT."""
    disagreement: Floats
    """The sum, over values, of the share of the unit's other values that differ."""
    scene: Codes
    label: Codes
    count: Codes
    """How often each scene has each class."""

    @cached_property
    def alpha(self) -> Floats:
        """For each scene; 1 where nobody disagrees."""
        squares = total(self.scene, self.count**2, len(self.values)) + self.absent**2
        return alpha_from(self.disagreement, self.values, squares)


def alpha_from(disagreement: Floats, values: Floats, squares: Floats) -> Floats:
    """`squares` is the sum of each value's count squared."""
    return 1 - share((values - 1) * disagreement, values**2 - squares)


def tally_of(scenes: Scenes, unit: Codes) -> Tally:
    count, labels = len(scenes.size), int(scenes.label.max(initial=0)) + 1
    members = np.bincount(unit, minlength=len(unit))
    heads = np.flatnonzero(members)
    scene = scenes.scene[heads]
    size = scenes.size[scene]
    # Most regions have the class of their unit's head, so only the others need sorting.
    odd = np.flatnonzero(scenes.label != scenes.label[unit])
    cells, alike = tally(unit[odd] * labels + scenes.label[odd])
    usual = (members - np.bincount(unit[odd], minlength=len(unit)))[heads]
    differing = total(scene, size**2 - usual**2 - (size - members[heads]) ** 2, count)
    differing -= total(scenes.scene[cells // labels], alike**2, count)
    values = (np.maximum(np.bincount(scene, minlength=count), 1) * scenes.size).astype(np.float64)
    keys, uses = tally(scenes.scene * labels + scenes.label)
    absent = values - np.bincount(scenes.scene, minlength=count)
    return Tally(values, absent, share(differing, scenes.size - 1), keys // labels, keys % labels, uses)


def means(scores: Floats, group: Codes, groups: int, weight: Floats | None = None, floor: float = -1) -> list[Estimate]:
    """Each group's mean of scores that can't exceed 1."""
    ones, each = np.ones(len(scores)), np.ones(groups)
    terms = Terms(group, 1 - scores, ones, ones if weight is None else weight, ones)
    return _estimates(terms, Chance(each, 0 * each, each), floor)


def mean(scores: Floats) -> Estimate:
    return means(scores, np.zeros(len(scores), dtype=np.int64), 1)[0]


def ratio(part: Floats, whole: Floats, empty_reason: str) -> Estimate:
    """A share, from each task's part and whole."""
    some = np.flatnonzero(whole)
    return (
        means(part[some] / whole[some], 0 * some, 1, whole[some], floor=0)[0] if len(some) else undefined(empty_reason)
    )


def pooled(counts: Tally, keep: NDArray[np.bool_], group: Codes | None = None, groups: int = 1) -> list[Estimate]:
    """For each group, alpha over all units of the scenes to keep."""
    rows = np.flatnonzero(keep)
    group = np.zeros(len(keep), dtype=np.int64) if group is None else group
    cells = np.flatnonzero(keep[counts.scene])
    scene, labels = np.append(counts.scene[cells], rows), int(counts.label.max(initial=0)) + 2
    label = np.append(counts.label[cells], np.full(len(rows), labels - 1))
    count = np.append(counts.count[cells], counts.absent[rows])
    kind = distinct(group[scene] * labels + label)[1]
    weight, own = counts.values[rows], group[rows]
    values = total(own, weight, groups)
    by_chance = (values[group[scene]] - total(kind, count)[kind]) / (values[group[scene]] - 1)
    unlike = total(scene, count * by_chance, len(keep))[rows]
    expected = share(total(own, unlike, groups), values)
    pull = 2 * unlike / weight - expected[own]
    spread = share(total(own, weight * (pull - expected[own]) ** 2, groups), values)
    terms = Terms(own, counts.disagreement[rows] / weight, pull, weight, np.ones(len(rows)))
    found = _estimates(terms, Chance(expected, spread, np.ones(groups)), -1)
    return [undefined(ALL_ALIKE, each.n) if each.value is None and each.n else each for each in found]


def _estimates(terms: Terms, chance: Chance, floor: float) -> list[Estimate]:
    """Tasks score on a sliding scale, so a few that score alike don't rule out worse ones that were not met.

    Each interval therefore reaches at least as low as it would with one more task of no agreement.
    """
    groups, group = len(chance.expected), terms.group
    tasks, weights = np.bincount(group, minlength=groups), total(group, terms.weight, groups)
    apart = share(total(group, terms.weight * terms.apart, groups), weights * chance.expected)
    residual = terms.weight * (terms.apart - apart[group] * terms.pull) * share(tasks, weights * chance.expected)[group]
    drop = np.minimum(1, 1 - apart - floor)
    reach = (drop + Z95 * np.sqrt(total(group, residual**2, groups) + drop**2)) / (tasks + 1)
    lowest = np.maximum(floor, 1 - apart - reach).tolist()
    return [
        each if each.low is None else replace(each, low=min(each.low, low))
        for each, low in zip(estimates(terms, chance, tasks, floor=floor), lowest, strict=True)
    ]
