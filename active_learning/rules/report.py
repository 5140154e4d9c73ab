"""What each rule does, and what to do about it."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from active_learning.rules.label_model import ProbableLabels, answers_by_place, probable_labels
from active_learning.rules.voting import Votes
from agreement.estimate import Estimate, proportion
from agreement.wording import counted, listed

_FOLDS = 5
_GOOD = 0.7
_FEW_VOTES = 10
_FEW_ANSWERS = 50


class RuleFigures(Struct, frozen=True, kw_only=True):
    """Coverage, overlap and conflict are shares of all texts: it votes; another rule does too; and they differ."""

    name: str
    labels: list[str]
    votes: int
    coverage: float
    overlap: float
    conflict: float
    estimated_accuracy: float | None
    accuracy: Estimate
    """Against people's labels."""
    advice: str | None = None


class RulesReport(Struct, frozen=True, kw_only=True):
    texts: int
    covered: int
    conflicting: int
    human_labelled: int
    accuracy: Estimate
    """Of the probable labels, each made without the person's label that it is compared with."""
    label_counts: dict[str, int]
    rules: list[RuleFigures]
    advice: list[str]


def build_report(votes: Votes, probable: ProbableLabels, answers: Mapping[int, int]) -> RulesReport:
    size, texts = len(votes.labels), len(votes.keys)
    truth = answers_by_place(votes, answers)
    on_text = np.bincount(votes.text, minlength=texts)[votes.text]
    _, pair, alike = np.unique(votes.text * size + votes.label, return_inverse=True, return_counts=True)
    opposed = alike[pair] < on_text
    likeliest = np.full(texts, -1)
    likeliest[probable.places] = probable.likeliest

    def tally(which: NDArray[np.bool_]) -> list[int]:
        return list(np.bincount(votes.rule[which], minlength=len(votes.rules)).tolist())

    cast, overlaps, conflicts = tally(on_text > 0), tally(on_text > 1), tally(opposed)
    checked, right = tally(truth[votes.text] >= 0), tally(truth[votes.text] == votes.label)
    outvoted = tally(likeliest[votes.text] != votes.label)
    gives = np.zeros((len(votes.rules), size), dtype=bool)
    gives[votes.rule, votes.label] = True
    rules = []
    for place, name in enumerate(votes.rules):
        figures = RuleFigures(
            name=name,
            labels=[votes.labels[label] for label in np.flatnonzero(gives[place]).tolist()],
            votes=cast[place],
            coverage=cast[place] / max(texts, 1),
            overlap=overlaps[place] / max(texts, 1),
            conflict=conflicts[place] / max(texts, 1),
            estimated_accuracy=float(probable.accuracy[place]) if cast[place] else None,
            accuracy=proportion(right[place], checked[place], empty_reason="People labelled none of its texts."),
        )
        rules.append(replace(figures, advice=_rule_advice(figures, outvoted[place], size)))
    counts = np.bincount(likeliest[probable.places], minlength=size).tolist()
    report = RulesReport(
        texts=texts,
        covered=len(probable.places),
        conflicting=len(np.unique(votes.text[opposed])),
        human_labelled=int((truth >= 0).sum()),
        accuracy=_held_out_accuracy(votes, truth),
        label_counts=dict(zip(votes.labels, counts, strict=True)),
        rules=rules,
        advice=[],
    )
    voted = {label for rule in rules for label in rule.labels}
    return replace(report, advice=_advice(report, voted, {votes.labels[label] for label in set(answers.values())}))


def _held_out_accuracy(votes: Votes, truth: NDArray[np.intp]) -> Estimate:
    voted = np.unique(votes.text)
    scored = voted[truth[voted] >= 0]
    right = 0
    for fold in range(min(_FOLDS, len(scored))):
        held, rest = scored[fold::_FOLDS], np.delete(scored, np.s_[fold::_FOLDS])
        found = probable_labels(votes, {votes.keys[place]: truth[place] for place in rest.tolist()})
        right += int((found.likeliest[np.searchsorted(voted, held)] == truth[held]).sum())
    return proportion(right, len(scored), empty_reason="People have labelled no text that a rule votes on.")


def _rule_advice(rule: RuleFigures, outvoted: int, labels: int) -> str | None:
    measured = rule.accuracy
    if not rule.votes:
        return "It matches no text. Check its spelling, or drop it."
    if measured.high is not None and measured.high < _GOOD:
        return f"It is right on {measured.value:.0%} of {counted(measured.n, 'labelled text')}. Narrow it, or drop it."
    if measured.n >= _FEW_VOTES and (measured.value or 0) >= _GOOD:
        return None
    if rule.votes >= _FEW_VOTES and outvoted > rule.votes / 2:
        return (
            f"Other rules overrule {outvoted / rule.votes:.0%} of its votes. Read some of those texts, and narrow it."
        )
    if len(rule.labels) == 1 and rule.coverage > 1.5 / max(labels, 2):
        return f"It votes on {rule.coverage:.0%} of the texts. Narrow it, unless {rule.labels[0]!r} is that common."
    return None


def _advice(report: RulesReport, voted: set[str], answered: set[str]) -> list[str]:
    advice = []
    if missing := [repr(label) for label in report.label_counts if label not in voted]:
        advice.append(f"No rule votes for {listed(missing)}. Add some, or a model trained on the rules will miss that.")
    elif len(voted) == 1:
        advice.append("All rules vote for one label. Add rules for the others, or there is nothing to tell apart.")
    if report.human_labelled >= _FEW_ANSWERS and (unused := sorted(map(repr, voted - answered))):
        advice.append(f"Rules vote for {listed(unused)}, which no person has chosen. Check the spelling.")
    if report.covered < report.texts / 2:
        advice.append(f"No rule votes on {counted(report.texts - report.covered, 'text')}. Read some, and add rules.")
    if report.accuracy.n < _FEW_ANSWERS:
        advice.append(
            "Estimated accuracy is rough: rules that err together look right. "
            f"Have people label {_FEW_ANSWERS - report.accuracy.n} more of the texts with a vote, to measure it."
        )
    return advice
