"""Scenes: groups of sheets whose regions are matched together, with the pairs of regions that could be one object.

Similarities are worked out once. Each diagnostic then rearranges the same links into other scenes.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from agreement.coding import Codes, Floats, later_in_group, spans, total
from agreement.regions.shapes.base import Similarity, touching
from agreement.regions.table import Regions
from ls_bridge.errors import InputError

MOST_ANNOTATORS = 64
MOST_REGIONS = 50_000
MOST_NEIGHBOURS = 20_000_000


@dataclass(frozen=True)
class Scenes:
    size: Codes
    """The number of sheets in each scene."""
    scene: Codes
    seat: Codes
    label: Codes
    """For each region: its scene, the place of its sheet in that scene, and its class."""
    one: Codes
    other: Codes
    similarity: Floats
    """The links between regions of different sheets, cheapest first."""

    @property
    def cost(self) -> Floats:
        """ψ_soft: any pair of one class comes before any pair of two."""
        cost: Floats = -self.similarity - (self.label[self.one] == self.label[self.other])
        return cost

    def above(self, threshold: float) -> Self:
        return self._with_links(np.flatnonzero(self.similarity >= threshold))

    def where(self, keep: NDArray[np.bool_]) -> Self:
        """Only these regions."""
        if keep.all():
            return self
        linked, place = self._with_links(np.flatnonzero(keep[self.one] & keep[self.other])), np.cumsum(keep) - 1
        rows = np.flatnonzero(keep)
        columns = self.scene[rows], self.seat[rows], self.label[rows]
        return type(self)(self.size, *columns, place[linked.one], place[linked.other], linked.similarity)

    def without(self, seat: int) -> Self:
        """The scenes after the sheet in this seat has left."""
        return replace(self.where(self.seat != seat), size=self.size - (self.size > seat))

    def in_pairs(self, first_sheet: Codes) -> tuple[Self, Codes, Codes]:
        """A scene for every two sheets of a scene, and those two sheets. The links keep their order."""
        later = later_in_group(np.repeat(np.arange(len(self.size)), self.size))
        first_pair, lower = np.cumsum(later) - later, np.repeat(np.arange(len(later)), later)
        upper = lower + 1 + np.arange(len(lower)) - first_pair[lower]
        copies = self.size[self.scene] - 1
        first_copy, region = np.cumsum(copies) - copies, np.repeat(np.arange(len(copies)), copies)
        own, partner = self.seat[region], np.arange(len(region)) - first_copy[region]
        partner += partner >= own
        pair = first_pair[first_sheet[self.scene[region]] + np.minimum(own, partner)] + np.abs(own - partner) - 1
        one, other = (
            first_copy[row] + self.seat[mate] - (self.seat[mate] > self.seat[row])
            for row, mate in ((self.one, self.other), (self.other, self.one))
        )
        columns = pair, (own > partner).astype(np.int64), self.label[region]
        return type(self)(np.full(len(lower), 2), *columns, one, other, self.similarity), lower, upper

    def _with_links(self, links: Codes) -> Self:
        return replace(self, one=self.one[links], other=self.other[links], similarity=self.similarity[links])


def check_size(regions: Regions) -> None:
    _refuse(regions, regions.size, MOST_ANNOTATORS, "annotators")
    _refuse(regions, total(regions.item, regions.drawn), MOST_REGIONS, "regions")


def scenes_of(regions: Regions, similarity: Similarity, floor: float) -> Scenes:
    """A scene for each item, with the links that are at least `floor` similar."""
    item, shapes = regions.item[regions.sheet], regions.shapes
    reach = shapes.reach(similarity)
    # Sorting by place also settles ties between links in a way that the order of the input can't change.
    left, top, right, bottom = (shapes.bounds if reach is None else reach).take(regions.shape, axis=1)
    lowest, width = left.min(initial=0), right.max(initial=1) - left.min(initial=0)
    start, stop = (2 * item + (edge - lowest) / width for edge in (left, right))
    order = _sorted(start, [regions.label, bottom, right, top])
    if reach is None:
        ahead = later_in_group(item)
    else:
        ahead = np.searchsorted(start[order], stop[order], side="right") - np.arange(len(order)) - 1
    _refuse(regions, total(item, ahead), MOST_NEIGHBOURS, "pairs of regions to compare")
    sheet, shape = regions.sheet[order], regions.shape[order]
    found = [(order[:0], order[:0], np.zeros(0))]
    for one, step in spans(ahead):
        other = one + step + 1
        keep = np.flatnonzero(sheet[one] != sheet[other])
        if reach is not None:
            keep = keep[touching(reach, shape[one[keep]], shape[other[keep]])]
        score = shapes.compare(similarity, shape[one[keep]], shape[other[keep]])
        close = np.flatnonzero(score >= floor)
        found.append((order[one[keep[close]]], order[other[keep[close]]], score[close]))
    links = [np.concatenate(column) for column in zip(*found, strict=True)]
    scenes = Scenes(regions.size, item, regions.sheet - regions.first_sheet[item], regions.label, *links)
    return scenes._with_links(_sorted(scenes.cost, []))


def _sorted(key: Floats, further: list[NDArray[np.number]]) -> Codes:
    """A stable order by `key` and then by `further`, last first. Ties are few, and only they need a slow sort."""
    order = np.argsort(key)
    same = np.diff(key[order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same)) if len(same) else order[:0]
    rows = order[tied]
    order[tied] = rows[np.lexsort([rows, *(column[rows] for column in further), key[rows]])]
    return order


def _refuse(regions: Regions, counts: Codes | Floats, limit: int, what: str) -> None:
    if counts.max(initial=0) > limit:
        raise InputError(
            f"Task {regions.items[int(counts.argmax())]} has {int(counts.max()):,} {what}, and the limit is {limit:,}. "
            "Split that task, or leave it out."
        )
