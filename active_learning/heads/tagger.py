"""Spans in a text, which is each item's detail in UTF-8."""

from msgspec import Struct

from active_learning.features import Features, Vectors
from active_learning.uncertainty import Measure, Uncertainty


class Tagger(Struct, frozen=True, tag=True):
    def doubts(self, features: Features, measure: Measure) -> Uncertainty:
        raise NotImplementedError

    def directions(self, features: Features) -> Vectors:
        return features.vectors
