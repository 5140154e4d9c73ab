"""Polygons, as which turned boxes and ellipses are held too, and volumes, which are stacks of polygons."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from agreement.coding import Codes, Floats, Remembered, encode, spans, total
from agreement.regions.shapes.base import Shapes, coordinates, enclosing, touching
from ls_bridge.errors import InputError

Geometries = NDArray[np.object_]

MOST_CROSSINGS = 10_000
_SIDES_AT_ONCE = 50
_RING = "An outline is a list of points, each with an x and a y."


class Polygons(Shapes):
    geometry = "polygon"

    def __init__(self, polygons: Geometries, mended: int = 0) -> None:
        self._polygons, self.mended = polygons, mended
        self.bounds = np.nan_to_num(shapely.bounds(polygons)).T.copy()
        self.area = shapely.area(polygons)
        self._overlap = Remembered(self._intersect)

    def overlap(self, one: Codes, other: Codes) -> Floats:
        overlap, near = np.zeros(len(one)), touching(self.bounds, one, other)
        overlap[near] = self._overlap(one[near], other[near])
        return overlap

    def hull(self, one: Codes, other: Codes) -> Floats:
        both = shapely.geometrycollections(np.column_stack([self._polygons[one], self._polygons[other]]))
        return np.asarray(shapely.area(shapely.convex_hull(both)) if len(one) else [], dtype=np.float64)

    def outline(self, row: int) -> list[Floats]:
        parts = shapely.get_parts(shapely.simplify(self._polygons[row], 0.001))
        return [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(parts)]

    def _intersect(self, one: Codes, other: Codes) -> Floats:
        areas: Floats = shapely.area(shapely.intersection(self._polygons[one], self._polygons[other]))
        return areas


class Volumes(Shapes):
    """Each volume is a list of contours: the slice, the outline, and whether it is a hole. Slices are equally thick."""

    geometry = "volume"
    similarities = ("iou",)

    def __init__(self, volumes: Sequence[Sequence[tuple[float, Any, bool]]], sizes: Floats | None = None) -> None:
        try:
            depths, rings, holes = ([row[part] for row in chain.from_iterable(volumes)] for part in range(3))
        except (TypeError, LookupError) as error:
            raise InputError("A volume is a list of contours: slice, points, and whether it is a hole.") from error
        owner = np.repeat(np.arange(len(volumes)), [len(volume) for volume in volumes])
        depth, levels = encode(coordinates(depths, (len(depths),), "A contour's slice is a number."))
        self._levels = len(levels)
        self._keys, layer = np.unique(owner * self._levels + depth, return_inverse=True)
        filled, crossed = _filled(rings, None if sizes is None else sizes[owner])
        hole = np.array(holes, dtype=bool)
        layers, cut = (_united(filled[keep], layer[keep], len(self._keys)) for keep in (~hole, hole))
        holed = np.unique(layer[hole])
        layers[holed] = shapely.difference(layers[holed], cut[holed])
        self._layers, self.mended = Polygons(layers), len(np.unique(owner[crossed]))
        volume = self._keys // max(self._levels, 1)
        self._starts = np.searchsorted(volume, np.arange(len(volumes) + 1))
        self.area = total(volume, self._layers.area, len(volumes))
        solid = self._layers.area > 0
        self.bounds = enclosing(self._layers.bounds[:, solid], volume[solid], len(volumes))

    def overlap(self, one: Codes, other: Codes) -> Floats:
        overlap = np.zeros(len(one))
        for pair, step in spans(np.diff(self._starts)[one]):
            layer = self._starts[one[pair]] + step
            wanted = other[pair] * self._levels + self._keys[layer] % self._levels
            partner = np.searchsorted(self._keys, wanted, side="right") - 1
            both = self._keys[partner] == wanted
            overlap += total(pair[both], self._layers.overlap(layer[both], partner[both]), len(one))
        return overlap

    def outline(self, row: int) -> list[Floats]:
        """The largest slice."""
        start, stop = self._starts[row : row + 2]
        return self._layers.outline(int(start + self._layers.area[start:stop].argmax())) if stop > start else []


def polygons(regions: Sequence[Sequence[Any]], sizes: Floats | None = None) -> Polygons:
    """Each region is a list of outlines, which are united. `sizes` are the width and height to divide each by."""
    owner = np.repeat(np.arange(len(regions)), [len(rings) for rings in regions])
    filled, crossed = _filled(list(chain.from_iterable(regions)), None if sizes is None else sizes[owner])
    return Polygons(_united(filled, owner, len(regions)), len(np.unique(owner[crossed])))


def _filled(rings: Sequence[Any], sizes: Floats | None) -> tuple[Geometries, NDArray[np.bool_]]:
    """What each outline encloses, and whether it crosses itself."""
    try:
        flat = [ring if not len(ring) or np.isscalar(ring[0]) else list(chain.from_iterable(ring)) for ring in rings]
    except (TypeError, LookupError) as error:
        raise InputError(_RING) from error
    lengths, odd = np.divmod(np.array([len(ring) for ring in flat], dtype=np.int64), 2)
    if odd.any():
        raise InputError(_RING)
    ring = np.repeat(np.arange(len(rings)), lengths)
    points = coordinates(list(chain.from_iterable(flat)), (len(ring), 2), _RING)
    points = points if sizes is None else points / sizes[ring]
    filled = np.full(len(rings), shapely.Polygon())
    enough = lengths > 2
    if enough.any():
        keep = enough[ring]
        filled[enough] = shapely.polygons(shapely.linearrings(points[keep], indices=(enough.cumsum() - 1)[ring[keep]]))
    crossed = ~shapely.is_valid(filled)
    for outline in filled[crossed & (lengths**2 > 2 * MOST_CROSSINGS)]:
        _check_crossings(outline)
    # This keeps both halves of a bow tie, of which a buffer of zero would drop one.
    filled[crossed] = shapely.make_valid(filled[crossed], method="structure", keep_collapsed=False)
    return filled, crossed & ~shapely.is_empty(filled)


def _check_crossings(outline: Any) -> None:
    """Mending takes memory by the crossing, and a scribble of some thousand points has millions."""
    corners = shapely.get_coordinates(outline)
    sides = shapely.linestrings(np.stack([corners[:-1], corners[1:]], axis=1))
    tree, found = shapely.STRtree(sides), 0
    for start in range(0, len(sides), _SIDES_AT_ONCE):
        found += tree.query(sides[start : start + _SIDES_AT_ONCE], "crosses").shape[1]
        if found > 2 * MOST_CROSSINGS:  # each is found from both of its sides
            raise InputError(f"An outline crosses itself over {MOST_CROSSINGS:,} times. Put its points in order.")


def _united(parts: Geometries, owner: Codes, owners: int) -> Geometries:
    united = np.full(owners, shapely.Polygon())
    united[owner] = parts
    order, count = np.argsort(owner, kind="stable"), np.bincount(owner, minlength=owners)
    ends = np.cumsum(count)
    for several in np.flatnonzero(count > 1):
        united[several] = shapely.union_all(parts[order[ends[several] - count[several] : ends[several]]])
    return united
