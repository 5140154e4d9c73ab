"""A single-choice classifier that learns from the labels' names, from answers, and from the unlabelled pool."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from active_learning.calibration import Probabilities, fit_sharpness, to_probabilities
from active_learning.examples import Examples
from active_learning.features import Features, Vectors, unit_length
from active_learning.ridge import Matrix, Ridge, best_mix, solve
from active_learning.uncertainty import Measure, Uncertainty

__all__ = ["Classifier", "Examples", "Probabilities", "fit", "held_out_probabilities"]

_NOISE = 0.07
_NOISE_OF_DOUBT = 0.5
_NAME_NOISE = 0.1
_WEAK_NOISE = 0.5
_TRUST_IN_WEAK = 2.0
_CENTRE_SHRINKAGE = 5
_PROTOTYPE_NOISE = 3.0
_PROTOTYPE_ROUNDS = 2
_PROTOTYPE_SHARPNESS = 20
_PROTOTYPES_UNTIL = 20  # examples for each label
_PROTOTYPES_FROM = 3  # pool items for each label
_MOST_FOR_CALIBRATION = 3000
_POOL_FOR_CALIBRATION = 1000
_SELECTION_POWER = 0.7
_MOST_SELECTION_EFFECT = 1.7
_NEIGHBOURS_UNTIL = 50  # examples for each label
_MOST_AROUND = 3000
_AROUND_FOR_A_NEIGHBOUR = 200
_SAME_ITEM = 0.9999
_NEIGHBOUR_STEP = 512


@dataclass(frozen=True, slots=True)
class View:
    """How a model sees items: from the middle of the pool, where likeness shows best.

    Each is also drawn towards its nearest among the items `around`, if there are any. An answer then speaks for its
    neighbourhood, which makes up for the names that images lack.
    """

    centre: Vectors
    around: Vectors

    def of(self, features: Features) -> Features:
        seen = centred(features, self.centre)
        if count := len(self.around) // _AROUND_FOR_A_NEIGHBOUR:
            for start in range(0, len(seen), _NEIGHBOUR_STEP):
                some = seen.vectors[start : start + _NEIGHBOUR_STEP]
                close = some @ self.around.T
                close[close > _SAME_ITEM] = -1
                nearest = np.argpartition(close, -count, axis=1)[:, -count:]
                some[:] = unit_length(some + self.around[nearest].mean(axis=1))
        return seen


@dataclass(frozen=True, slots=True)
class Classifier:
    """Labels are known by their place in the config, so none shifts while it has no example."""

    view: View
    ridge: Ridge
    sharpness: float

    def probabilities(self, features: Features) -> Probabilities:
        return to_probabilities(self.ridge.predict(self.view.of(features)), self.sharpness)

    def directions(self, features: Features) -> Vectors:
        return self.view.of(features).vectors

    def doubts(self, features: Features, measure: Measure) -> Uncertainty:
        return measure(self.probabilities(features))


def fit(
    names: Features, examples: Examples | None = None, *, pool: Features | None = None, weak: Examples | None = None
) -> Classifier:
    """Learn from whatever there is.

    `names` describes each label, and counts as one more example of it, unless its vectors have no columns. `pool` is
    a few thousand items of the project, labelled or not. `weak` labels, from rules or a language model, make a first
    model that the examples correct; it counts for as much as the examples bear it out.
    """
    examples = examples or Examples.of_labels((pool or names)[:0], [], len(names))
    lesson = _Lesson(names, examples, pool, weak)
    some = slice(0, None, 1 + len(examples) // _MOST_FOR_CALIBRATION)
    ridge, unseen = lesson.solve(some.step)
    sharpness = fit_sharpness(unseen, examples.targets[some], examples.weights[some])
    if pool and lesson.pool and len(pool) >= _PROTOTYPES_FROM * len(names):
        if not weak and len(lesson.known) and len(examples) < _PROTOTYPES_UNTIL * len(names):
            for _ in range(_PROTOTYPE_ROUNDS):
                ridge = lesson.with_prototypes(ridge.predict(lesson.pool), lesson.pool)
        if len(examples):
            learnt = {vector.tobytes() for vector in examples.features.vectors}
            is_new = np.array([vector.tobytes() not in learnt for vector in pool.vectors[:_POOL_FOR_CALIBRATION]])
            scores = ridge.predict(lesson.pool[:_POOL_FOR_CALIBRATION])
            sharpness *= _selection_effect(scores, is_new, unseen)
    return Classifier(lesson.view, ridge, sharpness)


def held_out_probabilities(names: Features, examples: Examples) -> Probabilities:
    """For each example, the probabilities of a model that learnt from all the others. It costs about one fit.

    Give copies of an item once, or each vouches for the other.
    """
    _, unseen = _Lesson(names, examples, None, None).solve(1)
    some = slice(None, None, 1 + len(examples) // _MOST_FOR_CALIBRATION)
    return to_probabilities(unseen, fit_sharpness(unseen[some], examples.targets[some], examples.weights[some]))


class _Lesson:
    """The rows of one fit: the names, then the examples."""

    def __init__(self, names: Features, examples: Examples, pool: Features | None, weak: Examples | None) -> None:
        self._labels = len(names)
        names = as_examples(names, examples.features)
        self._named = len(names)
        self.known = np.flatnonzero(examples.targets.sum(axis=0) + self._named)
        """The labels that have a name or an example."""
        typical = pool or (weak.features if weak else names + examples.features)
        centre, is_young = centre_of(typical), not self._named and len(examples) < _NEIGHBOURS_UNTIL * self._labels
        self.view = View(centre, centred(typical[: _MOST_AROUND if pool and is_young else 0], centre).vectors)
        self.pool = self.view.of(pool[:_POOL_FOR_CALIBRATION] if len(self.view.around) else pool) if pool else None
        self._rows = self._rows_of(names, examples, _NOISE)
        self._mix = best_mix(*self._rows, given=self._named)
        self._weak = None
        if weak:
            rows = self._rows_of(names, weak, _WEAK_NOISE)
            self._weak, _ = solve(*rows, best_mix(*rows, given=self._named))

    def solve(self, every: int) -> tuple[Ridge, Matrix]:
        """The regression, and its scores for every so many examples had it not seen each."""
        features, targets, noise = self._rows
        rows = slice(self._named, None, every)
        if self._weak is None:
            return solve(features, targets, noise, self._mix, leave_out=rows)
        # A fit is linear in its targets, so one solution serves for any share of the weak model.
        guess = self._weak.predict(features)
        both, unseen = solve(features, np.hstack([targets, guess]), noise, self._mix, leave_out=rows)
        alone, news = unseen[:, : self._labels], guess[rows] - unseen[:, self._labels :]
        borne_out = (news * (targets[rows] - alone)).sum() + _TRUST_IN_WEAK
        share = float(np.clip(borne_out / ((news**2).sum() + _TRUST_IN_WEAK), 0, 1))
        parts = (np.split(part, 2, axis=-1) for part in (both.on_vectors, both.on_marks, both.constant))
        correction = Ridge(both.support, *(of_targets - share * of_guess for of_targets, of_guess in parts))
        return correction.plus(self._weak, share), alone + share * news

    def with_prototypes(self, scores: Matrix, pool: Features) -> Ridge:
        """Fit again, with the middle of the pool items that each label wins as one more example of it.

        Prototypes count for less where labels are few, since such labels are seldom one cluster each.
        """
        members = special.softmax(_PROTOTYPE_SHARPNESS * scores, axis=1).take(self.known, axis=1)
        prototypes = Features.of_vectors(unit_length((members / members.sum(axis=0)).T @ pool.vectors))
        features, targets, noise = self._rows
        doubt = np.full(len(self.known), _PROTOTYPE_NOISE / self._labels, dtype=np.float32)
        return solve(
            features + prototypes,
            np.concatenate([targets, (np.eye(self._labels)[self.known] - 1 / self._labels).astype(np.float32)]),
            np.append(noise, doubt),
            self._mix,
        )[0]

    def _rows_of(self, names: Features, examples: Examples, least_noise: float) -> tuple[Features, Matrix, Matrix]:
        targets = np.concatenate([np.eye(self._named, self._labels), examples.targets]) - 1 / self._labels
        noise = noise_of(examples.weights, least_noise)
        return (
            self.view.of(names + examples.features),
            targets.astype(np.float32),
            np.append(np.full(self._named, _NAME_NOISE), noise).astype(np.float32),
        )


def _selection_effect(of_pool: Matrix, is_new: NDArray[np.bool_], of_examples: Matrix) -> float:
    """How much sharper the pool's probabilities must be than those of left-out examples.

    Examples picked for being hard stand among others picked to contradict them, so leaving one out flatters nobody.
    That shows in a smaller lead of the first label than the pool has. For random examples the factor is 1.
    """
    ratio = np.where(is_new, _lead(of_pool) / (_lead(of_examples).mean() + 1e-6), 1).mean()
    return float(np.clip(ratio**_SELECTION_POWER, 1, _MOST_SELECTION_EFFECT))


def _lead(scores: Matrix) -> NDArray[np.float32]:
    top = np.partition(scores, -2, axis=1)
    lead: NDArray[np.float32] = top[:, -1] - top[:, -2]
    return lead


def as_examples(names: Features, like: Features) -> Features:
    """The names; or no rows, where they say nothing about items like these."""
    return names if names.vectors.shape[1] else like[:0]


def noise_of(weights: Matrix, least: float = _NOISE) -> Matrix:
    return (least + _NOISE_OF_DOUBT * (1 / np.clip(weights, 1e-4, 1) - 1)).astype(np.float32)


def centre_of(typical: Features) -> Vectors:
    centre: Vectors = typical.vectors.sum(axis=0) / np.float32(len(typical) + _CENTRE_SHRINKAGE)
    return centre


def centred(features: Features, centre: Vectors) -> Features:
    return Features(unit_length(features.vectors - centre), features.marks)
