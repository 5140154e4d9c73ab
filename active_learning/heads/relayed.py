"""Another model's answers. An item's vector is that model's score alone, and its detail is the answer."""

from msgspec import Struct

from active_learning.features import Features, Vectors
from active_learning.uncertainty import Measure, Uncertainty


class Relayed(Struct, frozen=True, tag=True):
    def doubts(self, features: Features, measure: Measure) -> Uncertainty:
        return 1 - features.vectors[:, 0]

    def directions(self, features: Features) -> Vectors:
        return features.vectors[:, :0]
