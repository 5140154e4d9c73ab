"""Upright boxes, and spans, which are boxes on a line."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agreement.coding import Codes, Floats
from agreement.regions.shapes.base import Geometry, Shapes, coordinates


class Boxes(Shapes):
    geometry: Geometry = "box"

    def __init__(self, boxes: Sequence[Any] | Floats) -> None:
        x, y, width, height = coordinates(boxes, (len(boxes), 4), "A box is x, y, width and height.").T
        # A box that was dragged up or to the left may have negative sides.
        corners = np.array([[x, y], [x + width, y + height]])
        self.bounds = np.concatenate([corners.min(axis=0), corners.max(axis=0)])
        self.area = np.prod(self.bounds[2:] - self.bounds[:2], axis=0)

    def overlap(self, one: Codes, other: Codes) -> Floats:
        width, height = (
            np.maximum(0, np.minimum(high[one], high[other]) - np.maximum(low[one], low[other]))
            for low, high in (self.bounds[::2], self.bounds[1::2])
        )
        overlap: Floats = width * height
        return overlap

    def hull(self, one: Codes, other: Codes) -> Floats:
        first, second = self.bounds.take(one, axis=1), self.bounds.take(other, axis=1)
        around = np.prod(np.maximum(first[2:], second[2:]) - np.minimum(first[:2], second[:2]), axis=0)
        # The hull cuts a triangle off each corner that neither box reaches.
        left, top, right, bottom = first - second
        hull: Floats = around - np.maximum(0, [-left * top, right * top, left * bottom, -right * bottom]).sum(0) / 2
        return hull


class Spans(Boxes):
    geometry = "span"
    similarities = ("iou",)

    def __init__(self, spans: Sequence[Any] | Floats, channels: Sequence[int] | None = None) -> None:
        start, end = coordinates(spans, (len(spans), 2), "A span is a start and an end.").T
        channel = np.zeros(len(spans)) if channels is None else channels
        super().__init__(np.column_stack([start, channel, end - start, np.ones(len(spans))]))
