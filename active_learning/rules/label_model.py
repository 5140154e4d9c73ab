"""How far to trust each rule, and the probable label of each text.

Most rules vote for one label only, and they overlap because they look for the same words. A confusion matrix for
each, as in the consensus of annotators, then learns the rules' clusters and not the labels. So a rule has one figure
for each label that it gives: the chance that such a vote is right. It starts from the rule's breadth, since a rule
that fires on more texts than a label can hold must often be wrong, and is refined by EM on overlaps and conflicts.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from active_learning.examples import Examples
from active_learning.features import Features
from active_learning.rules.voting import Votes
from agreement.coding import Floats

_USUAL_ACCURACY = 0.8
_PRIOR_VOTES = 10
# Rules that err together confirm each other, so the overlaps get only this much of the say.
_OVERLAPS_SAY = 0.5
_ROUNDS = 8
_LEAST_WEIGHT = 0.05


@dataclass(frozen=True)
class ProbableLabels:
    """Soft labels for the texts that got a vote."""

    keys: list[int]
    places: NDArray[np.intp]
    """Of those texts in the votes' keys."""
    voted: csr_array
    """Those texts by labels: the probabilities of the labels that got a vote."""
    unvoted: NDArray[np.float32]
    """For each text, the probability of any one other label."""
    accuracy: Floats
    """The estimate for each rule; NaN if it never voted."""

    @property
    def probabilities(self) -> NDArray[np.float32]:
        """Those texts by labels, which takes much memory where both are many."""
        return np.where((voted := self.voted.toarray()) > 0, voted, self.unvoted[:, np.newaxis])

    @cached_property
    def confidence(self) -> NDArray[np.float32]:
        best: NDArray[np.float32] = np.maximum.reduceat(self.voted.data, self.voted.indptr[:-1])
        return best

    @cached_property
    def likeliest(self) -> NDArray[np.intp]:
        """Of equally likely labels, the first."""
        starts = self.voted.indptr
        best = np.flatnonzero(self.voted.data == self.confidence.repeat(np.diff(starts)))
        labels: NDArray[np.intp] = self.voted.indices[best[best.searchsorted(starts[:-1])]].astype(np.intp)
        return labels

    def examples(self, features: Features) -> Examples:
        """The classifier's `weak` examples, from a row of features for each key."""
        return Examples(features, *self.lessons())

    def lessons(self, rows: list[int] | slice = slice(None)) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """A target and a weight for each of these keys, by place.

        Doubt lowers the weight and leaves the label whole. As a flat target, a weak vote would teach next to nothing,
        and its text would take the label of whichever strong rule has similar words.
        """
        size = self.voted.shape[1]
        lead = (self.confidence[rows] - 1 / size) / (1 - 1 / size)
        return np.eye(size, dtype=np.float32)[self.likeliest[rows]], lead.clip(0, 1)


def probable_labels(votes: Votes, answers: Mapping[int, int] | None = None) -> ProbableLabels:
    """Weigh the votes. `answers` gives people's labels by key, as places in the labels, and corrects the accuracies."""
    size = max(len(votes.labels), 2)
    places, row = _renumbered(votes.text, len(votes.keys))
    voters, column = _renumbered(votes.rule * size + votes.label, len(votes.rules) * size)
    rule, label = np.divmod(voters, size)
    cast = np.bincount(column, minlength=len(voters))
    truth = answers_by_place(votes, answers or {})[votes.text]
    checked = np.bincount(column, truth >= 0, len(voters))
    confirmed = np.bincount(column, truth == votes.label, len(voters))

    # A row for each text and label that has votes, so that a round's cost follows the votes, however many labels.
    pairs, pair = np.unique(row * size + votes.label, return_inverse=True)
    pair_text, pair_label = np.divmod(pairs, size)
    ballots = csr_array((np.ones(len(pair)), (pair, column)), shape=(len(pairs), len(voters)))
    unvoted = size - np.bincount(pair_text, minlength=len(places))
    copies = _copies(ballots)

    def posterior(accuracy: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """The probability of each pair, and for each text that of a label without votes."""
        # A vote is evidence as far as it is right more often than its label is true anyway.
        weights = np.maximum(np.log(_odds(accuracy) / _odds(shares[label])), _LEAST_WEIGHT) / copies
        odds = np.exp(np.minimum(ballots @ weights, 600))
        total = np.bincount(pair_text, odds, len(places)) + unvoted
        return odds / total[pair_text], 1 / total

    def corrected(accuracy: Floats) -> Floats:
        return np.asarray((confirmed + _PRIOR_VOTES * accuracy) / (checked + _PRIOR_VOTES))

    prior = _by_breadth(cast / max(len(votes.keys), 1), size)
    accuracy, shares = corrected(prior), np.full(size, 1 / size)
    for _ in range(_ROUNDS):
        voted, rest = posterior(accuracy, shares)
        mass = np.bincount(pair_label, voted - rest[pair_text], size) + rest.sum()
        mass += (len(votes.keys) - len(places)) / size + 1
        shares = mass / mass.sum()
        supported = (ballots.T @ voted + _PRIOR_VOTES * prior) / (cast + _PRIOR_VOTES)
        accuracy = corrected(_OVERLAPS_SAY * supported + (1 - _OVERLAPS_SAY) * prior)

    voted, rest = posterior(accuracy, shares)
    starts = np.append(0, (size - unvoted).cumsum())
    by_text = csr_array((voted.astype(np.float32), pair_label, starts), shape=(len(places), len(votes.labels)))
    with np.errstate(invalid="ignore"):
        by_rule = np.bincount(rule, accuracy * cast, len(votes.rules)) / np.bincount(rule, cast, len(votes.rules))
    keys = [votes.keys[place] for place in places.tolist()]
    return ProbableLabels(keys, places, by_text, rest.astype(np.float32), by_rule)


def answers_by_place(votes: Votes, answers: Mapping[int, int]) -> NDArray[np.intp]:
    """The answer for each of the votes' texts, or -1."""
    if not answers:
        return np.full(len(votes.keys), -1)
    return np.array([answers.get(key, -1) for key in votes.keys], dtype=np.intp)


def _renumbered(codes: NDArray[np.intp], size: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """As `np.unique` with its inverse, without sorting."""
    used = np.zeros(size, dtype=bool)
    used[codes] = True
    found = np.flatnonzero(used)
    numbers = np.empty(size, dtype=np.int32)
    numbers[found] = np.arange(len(found))
    return found, numbers[codes].astype(np.intp)


def _odds(chance: Floats) -> Floats:
    return chance / (1 - chance)


def _by_breadth(coverage: Floats, labels: int) -> Floats:
    """A smooth minimum of the usual accuracy and the best that is possible if labels are equally common."""
    smooth = (_USUAL_ACCURACY**-3 + (coverage * labels) ** 3) ** (-1 / 3)
    return np.asarray(np.maximum(smooth, 1 / labels + 0.02))


def _copies(ballots: csr_array) -> NDArray[np.intp]:
    """How many rules cast exactly the votes of each. Together they count as one."""
    fingerprints = ballots.T @ np.random.default_rng(0).random(ballots.shape[0])
    _, group, sizes = np.unique(fingerprints, return_inverse=True, return_counts=True)
    return sizes[group]
