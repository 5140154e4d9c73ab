"""One of some options."""

from msgspec import Struct

from active_learning.calibration import Probabilities
from active_learning.classifier import Classifier
from active_learning.features import Features, Vectors
from active_learning.heads.parts import NEARLY_SURE, Pick
from active_learning.uncertainty import Measure, Uncertainty


class OneOf(Struct, frozen=True, tag=True):
    classifier: Classifier

    def probabilities(self, features: Features) -> Probabilities:
        return self.classifier.probabilities(features)

    def doubts(self, features: Features, measure: Measure) -> Uncertainty:
        return self.classifier.doubts(features, measure)

    def directions(self, features: Features) -> Vectors:
        return self.classifier.directions(features)

    def pick(self, shares: Probabilities) -> Pick:
        """From one item's probabilities."""
        return Pick((int(shares.argmax()),), float(shares.max()))

    def fault(self, shares: Probabilities) -> Pick | None:
        """The runner-up, where that is nearly sure to be wrong."""
        second = int(shares.argsort()[-2])
        return Pick((second,), float(shares[second])) if shares.max() >= NEARLY_SURE else None
