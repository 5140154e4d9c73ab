"""One label for each item, from many people's answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from agreement.answers import Answers
from agreement.coding import Codes, Floats, distinct, tally
from agreement.coefficients import raw
from agreement.inputs import Data, as_answers
from agreement.voting.ballots import Ballots, ballots_of
from agreement.voting.model_votes import with_model
from ls_bridge.errors import InputError

Method = Literal["model", "majority"]

# Fitted on crowd labels with known truth; benchmarks/consensus_accuracy.py measures the result.
_DOUBT = 0.7


@dataclass(frozen=True, repr=False)
class Consensus:
    """`items`, `labels` and `confidence` are parallel. Items that nobody answered are left out."""

    items: Sequence[Any]
    labels: Sequence[Any]
    confidence: Floats
    confusions: dict[Any, dict[tuple[Any, Any], int]]
    """For each annotator, the count of each (consensus label, their answer), on items that others answered too."""

    def __repr__(self) -> str:
        return f"<Consensus on {len(self.items)} items>"


def consensus(data: Data, *, method: Method = "model", probabilities: Any = None) -> Consensus:
    """The likeliest label of each item, and the chance that it is right.

    The default model learns whom to trust, and on which labels. With "majority", the confidence is the share of the
    votes, and a tie goes to the label that is commoner overall. `probabilities` adds a classifier as a voter:
    a data frame or a dict of dicts, by item and then label, or an array with items and labels in sorted order.

    >>> consensus([["cat", "cat", "dog"], ["dog", "dog", "dog"], [None, "cat", None]]).labels
    ['cat', 'dog', 'cat']
    """
    if method not in ("model", "majority"):
        raise InputError(f"There is no method {method!r}. Choose model or majority.")
    answers = as_answers(data)
    if not len(answers.label):
        raise InputError("There are no answers to find a consensus among.")
    if answers.scale in ("interval", "ratio") and any(
        isinstance(label, float) and label % 1 for label in answers.labels
    ):
        raise InputError("These answers are measurements, and a consensus picks among labels. Take their median.")
    people = len(answers.annotators)
    answers = _compact(answers if probabilities is None else with_model(answers, probabilities), people)
    ballots = ballots_of(answers)
    label, confidence = (_by_model if method == "model" and len(answers.labels) > 1 else _by_majority)(answers, ballots)
    names = [answers.labels[code] for code in label.tolist()]
    return Consensus(answers.items, names, confidence, _confusions(answers, label, people))


def _compact(answers: Answers, people: int) -> Answers:
    """Less the items that no person answered and the labels that nobody used."""
    answered = np.bincount(answers.item[answers.annotator < people], minlength=len(answers.items)) > 0
    answers = answers.where(answered[answers.item])
    (items, item), (labels, label) = distinct(answers.item), distinct(answers.label)
    return replace(
        answers,
        item=item,
        label=label,
        items=[answers.items[code] for code in items.tolist()],
        labels=[answers.labels[code] for code in labels.tolist()],
    )


def _by_majority(answers: Answers, ballots: Ballots) -> tuple[Codes, Floats]:
    overall = np.bincount(answers.label) / (len(answers.label) + 1)
    best = (ballots.votes + overall[ballots.candidates]).argmax(axis=0), np.arange(len(answers.items))
    return ballots.candidates[best], ballots.votes[best] / answers.size


def _by_model(answers: Answers, ballots: Ballots) -> tuple[Codes, Floats]:
    from agreement.voting.model import posterior

    chances = posterior(answers, ballots)
    best = chances.argmax(axis=0), np.arange(len(answers.items))
    # No model of votes sees the errors that everyone shares, so all are too sure. Those errors are commoner in a
    # team that often disagrees, and the confidence is drawn that much toward the plain share of the votes.
    doubt = _DOUBT * (1 - (raw(answers).value or 0))
    share = (ballots.votes[best] + 0.5) / (answers.size + 1)
    return ballots.candidates[best], np.minimum(1, (1 - doubt) * chances[best] + doubt * share)


def _confusions(answers: Answers, chosen: Codes, people: int) -> dict[Any, dict[tuple[Any, Any], int]]:
    shared, names = answers.shared(), answers.labels
    cells, count = tally((shared.annotator * len(names) + chosen[shared.item]) * len(names) + shared.label)
    columns = np.unravel_index(cells, (len(answers.annotators), len(names), len(names)))
    matrices: list[dict[tuple[Any, Any], int]] = [{} for _ in answers.annotators]
    for person, true, given, times in zip(*(column.tolist() for column in (*columns, count)), strict=True):
        matrices[person][names[true], names[given]] = times
    return dict(zip(answers.annotators[:people], matrices, strict=False))
