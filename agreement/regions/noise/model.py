"""How often annotators of boxes make each kind of error, and how large it is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from agreement.coding import Floats
from agreement.regions.table import Regions
from ls_bridge.errors import InputError

_TYPICAL_SIDE = 0.1
_SMALLEST_SIDE = 1e-4
_TEMPERATURE = 0.1


class Spread(Struct, frozen=True):
    """Student's t. `scale` holds for a box of typical size, and grows as its size to the power of `growth`."""

    scale: float
    growth: float
    freedom: float


class NoiseModel(Struct, frozen=True, kw_only=True):
    """The defaults are fitted on crowd workers' boxes around pedestrians (Branson, Van Horn and Perona, 2017).

    That data has one class, so the default `swap` is an assumption.
    """

    miss: tuple[float, float] = (-3.208, -2.355)
    """The log odds of missing a box of typical size, and their change with the log of its size."""
    ghosts: float = 0.0423
    """Boxes around nothing, for each image and annotator."""
    ghost_mean: tuple[float, ...] = (0.459, 0.529, -0.757, -1.285)
    ghost_deviation: tuple[float, ...] = (0.355, 0.065, 0.719, 0.638)
    """Of a ghost's centre, across and down, and of the logs of its size and its width over height."""
    split: float = 0.0016
    merge: float = 0.0014
    swap: float = 0.02
    """Chances, for each object."""
    swaps: dict[Any, dict[Any, float]] = {}
    """For a true class, the weight of each wrong one. Without an entry, all are as likely."""
    shift: Spread = Spread(0.0845, -0.731, 4.28)
    """The length of the centre's shift, in widths and heights of the box."""
    axis_pull: float = 0.43
    """The von Mises concentration of shifts about the nearest axis."""
    stretch: Spread = Spread(0.1192, -0.759, 2.42)
    """The log of the factor on each side."""


def swaps_from_embeddings(embeddings: Mapping[Any, Sequence[float]]) -> dict[Any, dict[Any, float]]:
    """A table for `NoiseModel.swaps`, in which a class is taken most often for those whose vectors point its way.

    >>> table = swaps_from_embeddings({"car": [1, 0], "van": [0.9, 0.1], "dog": [0, 1]})
    >>> max(table["car"], key=table["car"].get)
    'van'
    """
    vectors = np.array(list(embeddings.values()), dtype=np.float64)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    weights = np.exp((vectors @ vectors.T - 1) / _TEMPERATURE).tolist()
    return {
        true: {wrong: weight for wrong, weight in zip(embeddings, row, strict=True) if wrong != true}
        for true, row in zip(embeddings, weights, strict=True)
    }


def corners_of(regions: Regions) -> Floats:
    """A row of left, top, right and bottom for each region."""
    if regions.shapes.geometry != "box":
        raise InputError(f"Noise is modelled for upright boxes, and these are of the kind {regions.shapes.geometry!r}.")
    return regions.shapes.bounds[:, regions.shape].T


def centres(corners: Floats) -> Floats:
    return (corners[:, :2] + corners[:, 2:]) / 2


def sides(corners: Floats) -> Floats:
    return np.maximum(corners[:, 2:] - corners[:, :2], _SMALLEST_SIDE)


def log_size(corners: Floats) -> Floats:
    """0 for a box of typical size, whose sides are a tenth of the image's."""
    size: Floats = np.log(sides(corners) / _TYPICAL_SIDE).mean(axis=1)
    return size


def ghost_traits(corners: Floats) -> Floats:
    return np.column_stack([centres(corners), log_size(corners), np.log(np.divide(*sides(corners).T))])


def ghost_corners(traits: Floats) -> Floats:
    half = _TYPICAL_SIDE * np.exp(traits[:, 2:3] + traits[:, 3:] * [0.5, -0.5]) / 2
    centre = np.clip(traits[:, :2], 0.01, 0.99)
    return np.hstack([centre - half, centre + half])
