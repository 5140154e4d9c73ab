"""The default consensus: Dawid and Skene's (1979) confusion matrices, with easy, middling and hard items.

Annotators go wrong on the same items. Plain Dawid-Skene takes each of those errors as fresh evidence, and can end
up using a label to mean "hard". So each item here has a hidden difficulty as well as a hidden label, and each
annotator a confusion matrix for each difficulty, shrunk toward their accuracy there and the team's usual mix-ups.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from agreement.answers import Answers
from agreement.coding import Codes, Floats, distinct, total
from agreement.voting.ballots import Ballots

Singles = NDArray[np.float32]


class Fit(NamedTuple):
    skills: tuple[float, ...]
    """For each difficulty, how far from chance to perfect an unknown annotator is taken to be."""
    shrinkage: float
    """The number of answers that the shrinkage of a matrix's row is worth."""
    rounds: int


# No one setting suits all data, and their mean is steadier than any of them.
_FITS = (Fit((0.9, 0.6, 0.3), 6, 25), Fit((0.9, 0.6, 0.3), 16, 25), Fit((0.6,), 3, 5))
_ACCURACY_PRIOR = 4
_SMALLEST_LOG = -60


@dataclass(frozen=True)
class Cells:
    """The cells (annotator, true label, given label) of the confusion matrices that some candidate draws on.

    Only those are held, so memory follows the number of answers.
    """

    uses: csr_array
    """Candidates by cells."""
    annotator: Codes
    true: Codes
    right: NDArray[np.bool_]
    row: Codes
    """A number for each annotator and true label."""
    mix_up: Codes
    """A number for each true and given label."""


def posterior(answers: Answers, ballots: Ballots) -> Floats:
    """The probability of each candidate, as candidates by items."""
    cells = cells_of(answers, ballots)
    mean: Floats = np.mean([_fitted(answers, ballots, cells, fit) for fit in _FITS], axis=0, dtype=np.float64)
    return mean


def cells_of(answers: Answers, ballots: Ballots) -> Cells:
    labels = len(answers.labels)
    rank, answer = np.nonzero(ballots.open[:, answers.item])
    true = ballots.candidates[rank, answers.item[answer]]
    cells, cell = distinct((answers.annotator[answer] * labels + true) * labels + answers.label[answer])
    starts = np.concatenate([[0], np.cumsum(ballots.open * answers.size)])
    uses = csr_array((np.ones(len(cell), dtype=np.float32), cell, starts), shape=(ballots.open.size, len(cells)))
    annotator, pair = np.divmod(cells, labels**2)
    true, given = np.divmod(pair, labels)
    return Cells(uses, annotator, true, true == given, distinct(cells // labels)[1], distinct(pair)[1])


def confusions(
    answers: Answers, cells: Cells, belief: Singles, usual: Floats, shrinkage: float
) -> tuple[Floats, Floats]:
    """The M step: for each difficulty, each cell's probability and each annotator's accuracy."""
    labels, people, by_cell = len(answers.labels), len(answers.annotators), cells.uses.T
    seen = [(by_cell @ level.ravel()).astype(np.float64) for level in belief]
    wrong = np.where(cells.right, 0, np.sum(seen, axis=0))
    mix_ups = (total(cells.mix_up, wrong)[cells.mix_up] + 1) / (total(cells.true, wrong)[cells.true] + labels - 1)
    chances, accuracies = [], []
    for counts, expected in zip(seen, usual, strict=True):
        hits, tries = total(cells.annotator, counts * cells.right, people), total(cells.annotator, counts, people)
        accuracies.append((hits + _ACCURACY_PRIOR * expected) / (tries + _ACCURACY_PRIOR))
        own = accuracies[-1][cells.annotator]
        target = np.where(cells.right, own, (1 - own) * mix_ups)
        chances.append((counts + shrinkage * target) / (total(cells.row, counts)[cells.row] + shrinkage))
    return np.array(chances), np.array(accuracies)


def evidence(ballots: Ballots, cells: Cells, chances: Floats, prior: Floats) -> Singles:
    """The E step: the log probability of an item's answers with each difficulty and candidate.

    Logs, since the product over a few dozen answers is too small for a float.
    """
    logs, log_prior = np.log(chances).astype(np.float32), np.log(prior).astype(np.float32)
    scores: Singles = np.stack([cells.uses @ level for level in logs]).reshape(-1, *ballots.open.shape)
    scores += (
        log_prior[:, :, None] if ballots.complete else np.where(ballots.open, log_prior[:, ballots.candidates], -np.inf)
    )
    return scores


def _fitted(answers: Answers, ballots: Ballots, cells: Cells, fit: Fit) -> Floats:
    labels = len(answers.labels)
    usual = 1 / labels + (1 - 1 / labels) * np.array(fit.skills)
    # A lone answer shows nothing about its annotator, and would only confirm itself.
    teaches = (answers.size > 1).astype(np.float32)

    # To begin with, labels are as likely as their votes, and the more dissent an item has, the harder it is.
    hit, miss = np.log(usual)[:, None, None], np.log((1 - usual) / (labels - 1))[:, None, None]
    start = (ballots.votes * hit + (answers.size - ballots.votes) * miss).astype(np.float32)
    belief = _normalised(start, axes=(0,)) * (ballots.votes / answers.size).astype(np.float32)
    voted = _shares(ballots, belief * teaches, labels).sum(axis=0)
    for _ in range(fit.rounds):
        belief *= teaches
        chances, accuracy = confusions(answers, cells, belief, usual, fit.shrinkage)
        prior = _shares(ballots, belief, labels)
        # Halfway back to the votes' shares: left free, a common label swallows the rest where answers are few.
        prior *= (1 + voted / prior.sum(axis=0)) / 2
        scores = evidence(ballots, cells, chances, prior)
        belief = _normalised(scores, axes=(0, 1))
    among_candidates: Floats = belief.sum(axis=0)
    return among_candidates * (1 if ballots.complete else _held(answers, ballots, scores, prior, accuracy))


def _shares(ballots: Ballots, belief: Singles, labels: int) -> Floats:
    """How common each difficulty and label is."""
    if ballots.complete:
        counts = belief.sum(axis=2).astype(np.float64)
    else:
        counts = np.array([total(ballots.candidates.ravel(), level.ravel(), labels) for level in belief])
    shares: Floats = (counts + 1) / (counts + 1).sum()
    return shares


def _held(answers: Answers, ballots: Ballots, scores: Singles, prior: Floats, accuracy: Floats) -> Floats:
    """The chance that an item's true label is among its candidates, and not one that nobody chose."""
    slips = np.log((1 - accuracy) / (len(answers.labels) - 1))
    all_wrong = np.array([total(answers.item, level[answers.annotator]) for level in slips])
    rest = prior.sum(axis=1)[:, None] - (prior[:, ballots.candidates] * ballots.open).sum(axis=1)
    outside = np.logaddexp.reduce(all_wrong + np.log(np.maximum(rest, 1e-12)), axis=0)
    inside = np.logaddexp.reduce(scores, axis=(0, 1))
    share: Floats = np.exp(inside - np.logaddexp(inside, outside))
    return share


def _normalised(scores: Singles, axes: tuple[int, ...]) -> Singles:
    weights: Singles = scores - scores.max(axis=axes, keepdims=True)
    # The floor keeps out denormal floats, which are many times slower.
    np.exp(np.maximum(weights, _SMALLEST_LOG, out=weights), out=weights)
    weights /= weights.sum(axis=axes, keepdims=True)
    return weights
