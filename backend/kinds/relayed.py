"""Any control, answered by another ML backend."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from zlib import crc32

import msgspec
import numpy as np

from active_learning.features import Features, Packed, pack
from active_learning.heads import Head
from active_learning.heads.parts import NEARLY_SURE
from active_learning.heads.relayed import Relayed
from backend.kinds.base import Guess, Lesson
from backend.kinds.regions import Drawing
from backend.oversight.wrong_regions import plant_fault
from backend.upstream.checking import Checked, check, is_sound
from ls_bridge.config import LabellingConfig
from ls_bridge.records import ResultItem
from ls_bridge.results import chosen_label, keyed

_UNKNOWN_CHANCE = 0.9  # high, since a low one would expect edits that careful people have no cause to make


def as_item(prediction: Checked) -> Packed:
    """Many backends make up ids at random, and new ones are no new suggestion."""
    score = _UNKNOWN_CHANCE if prediction.score is None else prediction.score
    return pack(np.array([score], dtype=np.float32), detail=msgspec.json.encode(keyed(prediction.items, "r")))


@dataclass(frozen=True)
class Relaying(Drawing):
    """That backend answers all controls at once, so the kind of the first gives the whole result."""

    config: LabellingConfig
    is_first: bool

    @property
    def obstacle(self) -> str | None:
        return None

    def read(self, items: Sequence[ResultItem]) -> Hashable | None:
        return all(is_sound(item, self.control) for item in items if item["from_name"] == self.control.name) or None

    def learn(self, lesson: Lesson) -> Head | None:
        return Head(Relayed(), []) if self.is_first else None

    def suggest(self, head: Head, features: Features) -> list[Guess]:
        chances = (score if 0 <= score <= 1 else _UNKNOWN_CHANCE for score in features.vectors[:, 0].tolist())
        controls = {control.name: control for control in self.config.controls}
        # Checked again, since the config may have changed.
        results = (check({"result": msgspec.json.decode(detail)}, controls).items for detail in features.details)
        return [
            Guess(items, chance, {}, partial(self._spoilt, items, chance))
            for items, chance in zip(results, chances, strict=True)
        ]

    def _spoilt(self, items: list[ResultItem], chance: float) -> Guess | None:
        if chance < NEARLY_SURE:
            return None
        rng = np.random.default_rng(crc32(msgspec.json.encode(items)))
        wrong = plant_fault(items, self.config, rng) or self._with_another_choice(items, rng)
        return Guess(wrong, 1 - chance, {}) if wrong else None

    def _with_another_choice(self, items: list[ResultItem], rng: np.random.Generator) -> list[ResultItem] | None:
        for control in self.config.controls:
            label = chosen_label(items, control) if control.is_single_choice else None
            others = [one for one in control.labels if one != label and one.casefold() != self.unclear.casefold()]
            if label and others:
                value = {"choices": [others[rng.integers(len(others))]]}
                return [item | {"value": value} if item.get("from_name") == control.name else item for item in items]
        return None
