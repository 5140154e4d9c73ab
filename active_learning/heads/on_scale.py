"""A step on a scale.

One regression places an item on the scale, so an example of four stars also teaches about three and five. An ordered
logit, fitted on left-out scores, says where the steps lie and how sharply they are told apart. A step may
also have words of its own, as a neutral one does, so each gets a score too, which counts for as much as it proves.
"""

import numpy as np
import scipy  # which loads its optimiser, a tenth of a second, only on first use
from msgspec import Struct
from numpy.typing import NDArray
from scipy import special

from active_learning.calibration import Probabilities
from active_learning.examples import Examples
from active_learning.features import Features, Vectors
from active_learning.heads.parts import NEARLY_SURE, Pick, Regression
from active_learning.ridge import Matrix
from active_learning.uncertainty import Measure, Uncertainty

_USUAL = np.log([1.5, 1.5])
_TRUST_IN_USUAL = 1.0
_EXAMPLES_ASSUMED = 1.0  # spread over all steps, so that none is ruled out


class OnScale(Struct, frozen=True, tag=True):
    regression: Regression
    curve: list[float]
    """The logarithms of the slope and of the say of the steps' own scores, the first cut,
    and the logarithms of the gaps between cuts."""

    def probabilities(self, features: Features) -> Probabilities:
        return _shares(self.regression.scores(features), np.array(self.curve)).astype(np.float32)

    def doubts(self, features: Features, measure: Measure) -> Uncertainty:
        return measure(self.probabilities(features))

    def directions(self, features: Features) -> Vectors:
        return self.regression.directions(features)

    def pick(self, shares: Probabilities) -> Pick:
        """From one item's probabilities."""
        return Pick((int(shares.argmax()),), float(shares.max()))

    def fault(self, shares: Probabilities) -> Pick | None:
        """The nearest step that is nearly sure to be wrong. Careful people let one step pass, so it is two or more."""
        away = np.abs(np.arange(len(shares)) - shares.argmax())
        wrong = np.flatnonzero((away >= 2) & (np.convolve(shares, np.ones(3))[1:-1] <= 2 * (1 - NEARLY_SURE)))
        wrong = wrong[shares[wrong] <= 1 - NEARLY_SURE]
        if not len(wrong):
            return None
        step = int(wrong[away[wrong].argmin()])
        return Pick((step,), float(shares[step]))


def fit_on_scale(examples: Examples, pool: Features | None = None) -> OnScale:
    """The examples' targets have a column for each step, in order."""
    steps = examples.targets.shape[1]
    places = examples.targets @ np.arange(steps, dtype=np.float32)
    standard = ((places - places.mean()) / max(places.std(), np.float32(0.1)))[:, np.newaxis]
    targets = np.hstack([standard, examples.targets - examples.targets.mean(axis=0)])
    regression, some, unseen = Regression.fit(Examples(examples.features, targets, examples.weights), pool)
    counted = examples.targets[some] * examples.weights[some, np.newaxis] + _EXAMPLES_ASSUMED / steps / len(unseen)

    def loss(curve: NDArray[np.float64]) -> float:
        surprise = -(counted * np.log(_shares(unseen, curve) + 1e-9)).sum()
        return float(surprise + _TRUST_IN_USUAL * ((curve[:2] - _USUAL) ** 2).sum())

    cuts = special.logit(counted.sum(axis=0).cumsum(dtype=float)[:-1] / counted.sum(dtype=float))
    start = np.concatenate([_USUAL, cuts[:1], np.log(np.diff(cuts) + 1e-6)])
    return OnScale(regression, scipy.optimize.minimize(loss, start, method="L-BFGS-B").x.tolist())


def _shares(scores: Matrix, curve: NDArray[np.float64]) -> NDArray[np.float64]:
    slope, say = np.exp(curve[:2].clip(max=4))
    cuts = np.append(curve[2], np.exp(curve[3:].clip(max=4))).cumsum()
    by_order = np.diff(special.expit(cuts - slope * scores[:, :1]), prepend=0, append=1, axis=1)
    shares: NDArray[np.float64] = special.softmax(np.log(by_order + 1e-9) + say * scores[:, 1:], axis=1)
    return shares
