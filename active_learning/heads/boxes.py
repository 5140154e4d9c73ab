"""Boxes from a detector, whose findings are each item's detail."""

from msgspec import Struct

from active_learning.features import Features, Vectors
from active_learning.uncertainty import Measure, Uncertainty


class Boxes(Struct, frozen=True, tag=True):
    def doubts(self, features: Features, measure: Measure) -> Uncertainty:
        raise NotImplementedError

    def directions(self, features: Features) -> Vectors:
        return features.vectors
