"""What is learnt for each control of a project: one or any of some options, a step on a scale, or regions."""

import io
from typing import Any, Self

import msgspec
import numpy as np
from scipy import sparse

from active_learning.features import Features, Vectors
from active_learning.heads.any_of import AnyOf
from active_learning.heads.boxes import Boxes
from active_learning.heads.on_scale import OnScale
from active_learning.heads.one_of import OneOf
from active_learning.heads.relayed import Relayed
from active_learning.heads.tagger import Tagger
from active_learning.pool import MOST_CANDIDATES
from active_learning.uncertainty import Measure, Uncertainty

__all__ = ["Head", "Heads"]


class Head(msgspec.Struct, frozen=True):
    fitted: OneOf | AnyOf | OnScale | Tagger | Boxes | Relayed
    places: list[int]
    """Of the options that it chooses among."""
    share: float = 1
    """Of people's answers that are of a form which it can give."""
    steers: bool = True
    """Whether its doubts count towards the order of the queue."""
    most_scored: int = MOST_CANDIDATES
    """How many items it can weigh while the queue waits."""


class Heads(msgspec.Struct, frozen=True):
    """By control. One that can't be answered yet has none."""

    of: dict[str, Head]

    @property
    def most_scored(self) -> int:
        return min((head.most_scored for head in self.of.values()), default=MOST_CANDIDATES)

    def doubts(self, features: Features, measure: Measure) -> Uncertainty:
        each = [head.fitted.doubts(features, measure) for head in self.of.values() if head.steers]
        mean: Uncertainty = np.mean(each or [np.ones(len(features), dtype=np.float32)], axis=0)
        return mean

    def directions(self, features: Features) -> Vectors:
        return next((head.fitted.directions(features) for head in self.of.values()), features.vectors)

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(self, enc_hook=_array_bytes)

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return msgspec.msgpack.decode(stored, type=cls, dec_hook=_array)


def _array_bytes(array: Any) -> bytes:
    buffer = io.BytesIO()
    if sparse.issparse(array):
        sparse.save_npz(buffer, array, compressed=False)
    else:
        np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _array(kind: type, stored: bytes) -> Any:
    return (sparse.load_npz if kind is sparse.csr_array else np.load)(io.BytesIO(stored))
