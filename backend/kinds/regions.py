"""What the kinds that draw regions have in common."""

from collections.abc import Mapping
from typing import Any
from zlib import crc32

import msgspec
import numpy as np

from backend.kinds.base import Guess, OfControl
from backend.oversight.wrong_regions import plant_fault
from ls_bridge.config import LabellingConfig
from ls_bridge.records import ResultItem

_SURE_OF_REGIONS = 0.9


class Drawing(OfControl):
    @property
    def names(self) -> list[str]:
        return []

    def guess(self, items: list[ResultItem], chance: float, least_sure: float, data: Mapping[str, Any]) -> Guess:
        """`least_sure` is the chance that the weakest of the regions is right. `data` holds a tagged text."""

        def spoil() -> Guess | None:
            if least_sure < _SURE_OF_REGIONS:
                return None
            rng = np.random.default_rng(crc32(msgspec.json.encode(items)))
            planted = plant_fault(items, LabellingConfig((self.control,), ()), rng, data)
            return Guess(planted, 1 - least_sure, {}) if planted else None

        return Guess(items, chance, {}, spoil)
