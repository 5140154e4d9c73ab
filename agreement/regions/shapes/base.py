"""What all kinds of region have in common, and the similarities that follow from areas and bounding boxes."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from agreement.coding import Codes, Floats
from ls_bridge.errors import InputError

Geometry = Literal["box", "polygon", "mask", "keypoints", "span", "volume", "custom"]
Similarity = Literal["iou", "giou", "centroid", "keypoints", "custom"]

_FARTHEST = 1e15


class Shapes:
    geometry: Geometry
    similarities: tuple[Similarity, ...] = ("iou", "giou", "centroid")
    """The first is used unless another is clearly better."""
    bounds: Floats
    """Four rows: left, top, right and bottom."""
    area: Floats
    mended = 0
    """How many outlines crossed themselves."""

    def overlap(self, one: Codes, other: Codes) -> Floats:
        """The area that each pair has in common."""
        raise NotImplementedError

    def hull(self, one: Codes, other: Codes) -> Floats:
        """The area of each pair's convex hull."""
        raise NotImplementedError

    def outline(self, row: int) -> list[Floats]:
        """Rings of points to draw. A ring of one point is a dot."""
        left, top, right, bottom = self.bounds[:, row]
        return [np.array([[left, top], [right, top], [right, bottom], [left, bottom]])]

    def reach(self, similarity: Similarity) -> Floats | None:
        """Boxes such that two regions score 0 unless their boxes touch; None if any two regions may score."""
        if similarity == "centroid":
            centre, diagonal = (self.bounds[:2] + self.bounds[2:]) / 2, np.hypot(*(self.bounds[2:] - self.bounds[:2]))
            return np.concatenate([centre - diagonal, centre + diagonal])
        return self.bounds if similarity == "iou" else None

    def compare(self, similarity: Similarity, one: Codes, other: Codes) -> Floats:
        if similarity == "centroid":
            return _centroid(self.bounds.take(one, axis=1), self.bounds.take(other, axis=1))
        areas = self.area[one], self.area[other]
        overlap = self.overlap(one, other)
        union = areas[0] + areas[1] - overlap
        score = share(overlap, union)
        if similarity == "giou":
            score = (score + share(union, self.hull(one, other))) / 2 * (np.minimum(*areas) > 0)
        return np.minimum(score, 1)


def touching(boxes: Floats, one: Codes, other: Codes) -> Codes:
    """The places of the pairs whose boxes touch."""
    left, top, right, bottom = boxes
    near = np.flatnonzero((top[one] <= bottom[other]) & (top[other] <= bottom[one]))
    one, other = one[near], other[near]
    return near[np.flatnonzero((left[one] <= right[other]) & (left[other] <= right[one]))]


def enclosing(boxes: Floats, owner: Codes, owners: int) -> Floats:
    """The box around each owner's boxes, which are sorted by owner; zeros for an owner that has none."""
    bounds, starts = np.zeros((4, owners)), np.flatnonzero(np.diff(owner, prepend=-1))
    bounds[:2, owner[starts]] = np.minimum.reduceat(boxes[:2], starts, axis=1)
    bounds[2:, owner[starts]] = np.maximum.reduceat(boxes[2:], starts, axis=1)
    return bounds


def share(part: NDArray[np.number], whole: NDArray[np.number]) -> Floats:
    """Part over whole, and 0 where the whole is nothing."""
    shares: Floats = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return shares


def coordinates(values: object, shape: tuple[int, ...], need: str) -> Floats:
    """Numbers as an array of this shape, in which -1 is any length."""
    try:
        array = np.asarray(values, dtype=np.float64)
        array = array.reshape(shape) if array.size else np.zeros([max(0, length) for length in shape])
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(need) from error
    if not (np.abs(array) < _FARTHEST).all():
        raise InputError(f"A coordinate is missing or out of all range. {need}")
    return array


def _centroid(one: Floats, other: Floats) -> Floats:
    sides = [box[2:] - box[:2] for box in (one, other)]
    (area, other_area), diagonals = (side[0] * side[1] for side in sides), [np.hypot(*side) for side in sides]
    diagonal = np.maximum(diagonals[0] * (area >= other_area), diagonals[1] * (other_area >= area))
    apart = np.hypot(*(one[:2] + one[2:] - other[:2] - other[2:])) / 2
    return np.maximum(0, share(diagonal - apart, diagonal))
