"""Agreement on each label, and the labels that are taken for one another."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from agreement.answers import Answers
from agreement.coding import Codes, distinct, encode, later_in_group, spans, tally, total
from agreement.coefficients import alpha
from agreement.distances import members
from agreement.estimate import Estimate
from agreement.intervals import Chance, Terms, estimates

_EXAMPLES = 3
_PAIRS_PER_ANSWER = 50


class LabelAgreement(NamedTuple):
    label: Any
    uses: int
    matched: float
    """When one annotator chose the label, the chance that another did too."""
    alpha: Estimate
    """Alpha on the question "this label or not". Its n is the number of items on which someone chose it."""


class Confusion(NamedTuple):
    first: int
    second: int
    items: int
    share: float
    """The part of all disagreement that these two labels make up."""
    merged: Estimate
    examples: list[int]


def by_label(answers: Answers) -> list[LabelAgreement]:
    """Where an answer holds several choices, each choice is a label."""
    item, option, chose, options = _options(answers)
    if not len(item):
        return []
    size, n = answers.size[item].astype(np.float64), len(answers.label)
    uses = total(option, chose)
    chosen, passed = (n - uses) / (n - 1), uses / (n - 1)
    expected = 2 * chosen * uses / n
    pull = 2 * (chose * chosen[option] + (size - chose) * passed[option]) / size - expected[option]
    # One more row for each label stands for all the items on which nobody chose it.
    rest, rest_squared = n - total(option, size), answers.size @ answers.size - total(option, size**2)
    rest_weight = np.maximum(rest_squared, 1) / np.maximum(rest, 1)
    terms = Terms(
        group=np.concatenate([option, np.arange(len(uses))]),
        apart=np.concatenate([2 * chose * (size - chose) / (size * (size - 1)), 0 * uses]),
        pull=np.concatenate([pull, 2 * passed - expected]),
        weight=np.concatenate([size, rest_weight]),
        copies=np.concatenate([np.ones(len(size)), rest / rest_weight]),
    )
    spread = 4 * (chosen - passed) ** 2 * uses * (n - uses) / n**2
    alphas = estimates(terms, Chance(expected, spread, np.ones(len(uses))), np.bincount(option))
    matched = total(option, chose * (chose - 1) / (size - 1)) / uses
    return list(map(LabelAgreement, options, uses.astype(int).tolist(), matched.tolist(), alphas))


def confusions(answers: Answers, most: int) -> list[Confusion]:
    """The pairs of labels behind the most disagreement, with the alpha that merging each pair would give."""
    counts, labels = answers.counts, len(answers.labels)
    later = later_in_group(counts.item)
    if later.sum() > _PAIRS_PER_ANSWER * len(answers.label):
        return []  # each item has a hundred different answers, so these are not a set of labels
    blocks = []
    for row, step in spans(later):
        other = row + step + 1
        cells, place = distinct(counts.label[row] * labels + counts.label[other])
        blocks.append((cells, total(place, counts.count[row] * counts.count[other] / (counts.size[row] - 1))))
    cells, place = distinct(np.concatenate([block[0] for block in blocks]))
    mass = total(place, np.concatenate([block[1] for block in blocks]))
    found = []
    for cell in np.argsort(-mass.round(9), kind="stable")[:most]:
        first, second = divmod(int(cells[cell]), labels)
        items = np.intersect1d(
            counts.item[counts.label == first], counts.item[counts.label == second], assume_unique=True
        )
        merged = alpha(replace(answers, label=np.where(answers.label == second, first, answers.label)))
        share = float(mass[cell] / mass.sum())
        found.append(Confusion(first, second, len(items), share, merged, items[:_EXAMPLES].tolist()))
    return found


def _options(answers: Answers) -> tuple[Codes, Codes, Codes, list[Any]]:
    """Cells of items by choices, how many chose each, and the choices that occur."""
    sets = [list(members(label)) for label in answers.labels]
    codes, names = encode([member for chosen in sets for member in chosen])
    lengths = np.array([len(chosen) for chosen in sets], dtype=np.int64)
    starts = (np.cumsum(lengths) - lengths)[answers.label]
    keys = [answers.item[row] * len(names) + codes[starts[row] + step] for row, step in spans(lengths[answers.label])]
    cells, chose = tally(np.concatenate(keys))
    item, code = np.divmod(cells, len(names) or 1)
    used, option = distinct(code)
    return item, option, chose, [names[place] for place in used]
