"""Any number of some options.

One regression scores every option. Most options have too few examples for a threshold of their own, so one logistic
curve, fitted on left-out scores, turns all scores into probabilities.
"""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy import special

from active_learning.calibration import Probabilities
from active_learning.classifier import as_examples
from active_learning.examples import Examples
from active_learning.features import Features, Vectors
from active_learning.heads.parts import NEARLY_SURE, Pick, Regression, marked
from active_learning.logistic import logistic
from active_learning.ridge import Matrix
from active_learning.uncertainty import Measure, Uncertainty

_USUAL_CURVE = (-4.0, 8.0, 2.0, 0.0)
_TRUST_IN_USUAL = 0.1
_TRUST_IN_PRODUCT = 3.0
_RARELY_EMPTY = 0.02


class AnyOf(Struct, frozen=True, tag=True):
    regression: Regression
    curve: list[float]
    whole: list[float]
    """Corrects the product of the options' chances, which takes their errors for independent."""
    may_be_empty: bool

    def probabilities(self, features: Features) -> Probabilities:
        """Of each option by itself."""
        return _probabilities(self.regression.scores(features), self.curve)

    def doubts(self, features: Features, measure: Measure) -> Uncertainty:
        """The mean doubt about the three options that are most in doubt."""
        shares = self.probabilities(features)
        each = measure(np.stack([shares.ravel(), 1 - shares.ravel()], axis=1)).reshape(shares.shape)
        mean: Uncertainty = np.sort(each, axis=1)[:, -3:].mean(axis=1)
        return mean

    def directions(self, features: Features) -> Vectors:
        return self.regression.directions(features)

    def pick(self, shares: Probabilities) -> Pick:
        """From one item's probabilities."""
        return self._pick(shares, _ticks(shares, self.may_be_empty))

    def fault(self, shares: Probabilities) -> Pick | None:
        """One tick too many: the likeliest of those that are nearly sure to be wrong."""
        ticks = _ticks(shares, self.may_be_empty)
        wrong = np.flatnonzero(~ticks & (shares <= (1 - NEARLY_SURE) / 2))
        # Among other faults, which anyone would mend, it would prove nothing.
        if not len(wrong) or self._pick(shares, ticks).chance < 0.5:
            return None
        ticks[wrong[shares[wrong].argmax()]] = True
        return self._pick(shares, ticks)

    def _pick(self, shares: Probabilities, ticks: NDArray[np.bool_]) -> Pick:
        return Pick(marked(ticks), float(special.expit(_product(shares, ticks) @ self.whole)))


def fit_any_of(names: Features, examples: Examples, pool: Features | None = None) -> AnyOf:
    """The examples' targets hold, for each option, the share of people who ticked it."""
    size, names = len(names), as_examples(names, examples.features)
    rows = Examples(
        names + examples.features,
        np.concatenate([np.eye(len(names), size, dtype=np.float32), examples.targets]),
        np.append(np.ones(len(names), dtype=np.float32), examples.weights),
    )
    regression, some, unseen = Regression.fit(rows, pool, given=len(names))
    targets, weights = rows.targets[some], rows.weights[some]
    signs = _signs(unseen).reshape(-1, len(_USUAL_CURVE))
    curve = logistic(signs, targets.ravel(), weights.repeat(size), _USUAL_CURVE, _TRUST_IN_USUAL)
    may_be_empty = bool(np.mean(examples.targets.max(axis=1) < 0.5) > _RARELY_EMPTY)
    shares = _probabilities(unseen, curve)
    ticks = _ticks(shares, may_be_empty)
    right = np.where(ticks, targets, 1 - targets).min(axis=1)
    return AnyOf(
        regression, curve, logistic(_product(shares, ticks), right, weights, (0, 1), _TRUST_IN_PRODUCT), may_be_empty
    )


def _signs(scores: Matrix) -> Matrix:
    """An item unlike all examples has low scores throughout, so a score is also read against the item's best."""
    best = scores.max(axis=1, keepdims=True)
    return np.stack([np.ones_like(scores), scores, scores - best, scores / np.maximum(best, 0.1)], axis=2)


def _probabilities(scores: Matrix, curve: list[float]) -> Probabilities:
    shares: Probabilities = special.expit(_signs(scores) @ np.array(curve, dtype=np.float32))
    return shares


def _ticks(shares: Probabilities, may_be_empty: bool) -> NDArray[np.bool_]:
    ticks = shares > 0.5
    if not may_be_empty:
        np.put_along_axis(ticks, shares.argmax(axis=-1, keepdims=True), True, axis=-1)
    return ticks


def _product(shares: Probabilities, ticks: NDArray[np.bool_]) -> Matrix:
    odds = special.logit(np.where(ticks, shares, 1 - shares).prod(axis=-1).clip(1e-4, 1 - 1e-4))
    return np.stack([np.ones_like(odds), odds], axis=-1)
