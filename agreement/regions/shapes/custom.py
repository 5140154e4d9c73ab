"""Regions of any kind, compared by the user's own function."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from agreement.coding import Codes, Floats, Remembered
from agreement.regions.shapes.base import Shapes, Similarity
from ls_bridge.errors import InputError


class Custom(Shapes):
    geometry = "custom"
    similarities = ("custom",)

    def __init__(self, shapes: Sequence[Any], similarity: Callable[[Any, Any], float]) -> None:
        def compare(one: Codes, other: Codes) -> Floats:
            pairs = zip(one.tolist(), other.tolist(), strict=True)
            scores = np.array([similarity(shapes[first], shapes[second]) for first, second in pairs], dtype=np.float64)
            if len(wrong := scores[~((scores >= 0) & (scores <= 1 + 1e-9))]):
                raise InputError(f"A similarity lies between 0 and 1, but the function returned {wrong[0]}.")
            return np.minimum(scores, 1)

        self._compare = Remembered(compare)
        self.bounds, self.area = np.zeros((4, len(shapes))), np.ones(len(shapes))

    def compare(self, similarity: Similarity, one: Codes, other: Codes) -> Floats:
        return self._compare(one, other)

    def outline(self, row: int) -> list[Floats]:
        return []
