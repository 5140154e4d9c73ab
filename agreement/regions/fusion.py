"""One region for each object that most annotators found."""

from typing import Any, NamedTuple

import numpy as np

from agreement.coding import Codes, Floats, distinct, total
from agreement.regions.matching import greedy
from agreement.regions.method import settings
from agreement.regions.scenes import scenes_of
from agreement.regions.shapes.base import Similarity
from agreement.regions.table import Regions


class Fused(NamedTuple):
    item: Any
    label: Any
    support: float
    """The share of the item's annotators who drew it."""
    source: int
    """The place in the input of the most typical region that has this label."""
    box: tuple[float, float, float, float] | None
    """For upright boxes: x, y, width and height, from the median of each side."""


def fuse(regions: Regions, *, similarity: Similarity | None = None, threshold: float | None = None) -> list[Fused]:
    """The objects that at least half of an item's annotators drew, each with the class that most of them gave.

    >>> rows = [(1, name, "cat", (x, 0, 4, 4)) for name, x in (("ana", 0), ("ben", 1), ("cai", 1), ("dan", 9))]
    >>> fuse(Regions.from_rows(rows))
    [Fused(item=1, label='cat', support=0.75, source=1, box=(1.0, 0.0, 4.0, 4.0))]
    """
    regions = regions.latest()
    calibration, threshold = settings(regions, similarity, threshold, seed=0)
    scenes = scenes_of(regions, calibration.similarity, threshold)
    unit = distinct(greedy(scenes))[1]
    inside = unit[scenes.one] == unit[scenes.other]
    typical = sum(total(end[inside], scenes.similarity[inside], len(unit)) for end in (scenes.one, scenes.other))
    cell = distinct(unit * len(regions.labels) + regions.label)[1]
    members = np.bincount(unit)
    best = np.lexsort((-np.round(typical, 9), -np.bincount(cell)[cell], unit))[np.cumsum(members) - members]
    support = members / regions.size[scenes.scene[best]]
    left, top, right, bottom = (_medians(side[regions.shape], unit, members) for side in regions.shapes.bounds)
    boxes = np.column_stack([left, top, right - left, bottom - top]).tolist()
    return [
        Fused(
            regions.items[scenes.scene[best[kept]]],
            regions.labels[regions.label[best[kept]]],
            round(float(support[kept]), 4),
            int(regions.shape[best[kept]]),
            tuple(boxes[kept]) if regions.shapes.geometry == "box" else None,
        )
        for kept in np.flatnonzero(support >= 0.5)
    ]


def _medians(values: Floats, group: Codes, size: Codes) -> Floats:
    ordered, first = values[np.lexsort((values, group))], np.cumsum(size) - size
    return (ordered[first + (size - 1) // 2] + ordered[first + size // 2]) / 2
