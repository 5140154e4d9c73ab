"""How firmly a model that never saw a label disagrees with it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from active_learning.calibration import Probabilities
from active_learning.classifier import held_out_probabilities
from active_learning.examples import Examples
from active_learning.features import Features, unit_length

Labels = NDArray[np.intp]
Floats = NDArray[np.float64]

WORTH_A_LOOK = 0.5
"""The least doubt at which a label is listed."""

_ODDS_THAT_HALVE_TRUST = 10
# Log odds of an error, tuned on errors planted in BANKING77 and TREC.
_BASE = -6.6
_FOR_GIVEN = -0.35
_FOR_RIVAL = 4.3
# What is added where the errors are slips.
_SLIP_FOR_GIVEN = -0.5
_SLIP_FOR_RIVAL = -2.0
_SLIP_FOR_DISTANCE = 5.5
_NEAR, _FAR = 0.45, 0.75
# A label is worth a look long before it is more likely wrong than right.
_EAGERNESS = 1.7


@dataclass(frozen=True, slots=True)
class Opinions:
    """A row for each item and a column for each label. No row owes anything to that item's own label."""

    probabilities: Probabilities
    likeness: NDArray[np.float32]
    """The cosine between the item and the middle of the label's examples."""

    def __getitem__(self, rows: Labels) -> "Opinions":
        return Opinions(self.probabilities[rows], self.likeness[rows])


def opinions(names: Features, examples: Examples, tests: tuple[Features, Probabilities] | None = None) -> Opinions:
    """On the examples, and then on test items, which come with a model's probabilities. It costs about two fits."""
    first = held_out_probabilities(names, examples)
    # Wrong labels vouch for each other and accuse their neighbours, so the plainest hardly count the second time.
    own, _, rival = _sides(first, examples.targets.argmax(axis=1))
    trust = 1 / (1 + (rival / own / _ODDS_THAT_HALVE_TRUST) ** 2)
    second = held_out_probabilities(names, replace(examples, weights=(examples.weights * trust).astype(np.float32)))
    features, probabilities = tests or (examples.features[:0], second[:0])
    return Opinions(np.concatenate([second, probabilities]), _likeness(names, examples, features))


def doubt(found: Opinions, given: Labels) -> tuple[Labels, Floats]:
    """For each item, the likeliest other label, and from 0 to 1 how firmly to doubt the given one.

    Errors between similar labels show in how sure the model is of another label. Slips, which hit any label, show in
    how unlike its label an item is. That counts for as much as the plainest errors turn out to be slips.
    """
    own, proposed, rival = _sides(found.probabilities, given)
    evidence = _BASE + _FOR_GIVEN * np.log(own) + _FOR_RIVAL * rival
    plain = special.expit(evidence)
    best, like = found.likeness.max(axis=1), found.likeness[np.arange(len(given)), given]
    # How far off the plainest errors are, where 1 is as far as labels drawn at random.
    reach = plain @ (best - like) / (plain @ (best - found.likeness.mean(axis=1)) + 1e-9)
    slips = np.clip((reach - _NEAR) / (_FAR - _NEAR), 0, 1)
    of_slip = _SLIP_FOR_DISTANCE * (best - 2 * like) + _SLIP_FOR_GIVEN * np.log(own) + _SLIP_FOR_RIVAL * rival
    # The scale of likeness depends on the data, so its zero is put between ordinary labels and the plainest errors.
    evidence += slips * (of_slip - (of_slip.mean() + 2 * np.average(of_slip, weights=plain)) / 3)
    return proposed, special.expit(evidence + _EAGERNESS)


def _sides(probabilities: Probabilities, given: Labels) -> tuple[Floats, Labels, Floats]:
    """The given label's probability, its strongest rival, and the rival's probability."""
    others, rows = probabilities.astype(np.float64), np.arange(len(given))
    own = others[rows, given] + 1e-12
    others[rows, given] = -1
    return own, others.argmax(axis=1), others.max(axis=1)


def _likeness(names: Features, examples: Examples, tests: Features) -> NDArray[np.float32]:
    centre = examples.features.vectors.mean(axis=0)
    vectors = unit_length(np.concatenate([examples.features.vectors, tests.vectors]) - centre)
    shares = np.pad(examples.targets * examples.weights[:, np.newaxis], ((0, len(tests)), (0, 0)))
    sums = shares.T @ vectors + (unit_length(names.vectors - centre) if names.vectors.size else 0)
    along = vectors @ sums.T
    # Each example is taken out of the sums that it is part of.
    squares = (sums**2).sum(axis=1) - 2 * shares * along + shares**2
    cosines: NDArray[np.float32] = (along - shares) / np.sqrt(np.maximum(squares, 1e-6))
    return cosines
