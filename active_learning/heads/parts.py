"""What the heads have in common."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from active_learning.classifier import centre_of, centred, noise_of
from active_learning.examples import Examples
from active_learning.features import Features, Vectors
from active_learning.ridge import Matrix, Ridge, best_mix, solve

NEARLY_SURE = 0.95
_MOST_UNSEEN = 2000
_MOST_TESTED = 1500
_BEYOND_LUCK = 3.5  # standard deviations; a new model is tested every few answers


class Pick(NamedTuple):
    """An answer for one item, and the chance that a person gives exactly that."""

    options: tuple[int, ...]
    chance: float


@dataclass(frozen=True, slots=True)
class Regression:
    centre: Vectors
    ridge: Ridge

    def scores(self, features: Features) -> Matrix:
        return self.ridge.predict(centred(features, self.centre))

    def directions(self, features: Features) -> Vectors:
        return centred(features, self.centre).vectors

    @classmethod
    def fit(cls, rows: Examples, pool: Features | None, *, given: int = 0) -> tuple[Self, slice, Matrix]:
        """Also some of the rows after the first `given`, and their scores had it not seen each."""
        centre = centre_of(pool or rows.features)
        lesson = centred(rows.features, centre), rows.targets, noise_of(rows.weights)
        some = slice(given, None, 1 + len(rows) // _MOST_UNSEEN)
        ridge, unseen = solve(*lesson, best_mix(*lesson, given=given), leave_out=some)
        return cls(centre, ridge), some, unseen


def beats_guessing(examples: Examples, pool: Features | None) -> bool:
    """Whether the scores of left-out examples follow their answers more closely than they would shuffled answers.

    Accuracy would not tell: it is high where one answer is common, and low on examples that were picked for being hard.
    """
    if len(examples) < 2:
        return False
    some = slice(None, None, 1 + len(examples) // _MOST_TESTED)
    answers = examples.targets[some] - examples.targets[some].mean(axis=0)
    scores = Regression.fit(Examples(examples.features[some], answers, examples.weights[some]), pool)[2]
    scores = scores - scores.mean(axis=0)
    variance = ((scores.T @ scores) * (answers.T @ answers)).sum() / (len(answers) - 1)
    return bool((scores * answers).sum() > _BEYOND_LUCK * np.sqrt(variance + 1e-9))


def marked(row: NDArray[np.bool_]) -> tuple[int, ...]:
    return tuple(np.flatnonzero(row).tolist())
