"""What each annotator does to the team's agreement."""

from typing import NamedTuple

import numpy as np

from agreement.answers import Answers
from agreement.coding import distinct, total
from agreement.coefficients import distance_to_all
from agreement.distances import Distance
from agreement.estimate import Estimate
from agreement.intervals import Chance, Terms, estimates


class Standing(NamedTuple):
    annotator: int
    agreement: Estimate
    """Agreement with the others, beyond what this annotator's own mix of labels would give by chance."""
    vitality: float | None
    """Alpha less alpha without this annotator; None where nothing would be left to compare."""


def standings(answers: Answers, distance: Distance) -> list[Standing]:
    people, person = distinct(answers.annotator)
    label, item, size = answers.label, answers.item, answers.size[answers.item]
    ones, n = np.ones(len(label)), len(label)
    own = distance.summed(label, label, ones, item)
    whole = total(item, own)[item]
    to_all = distance_to_all(total(label, ones, distance.labels), distance)[label]
    observed, by_chance = (own / (size - 1)).sum(), to_all.sum()

    expected = total(person, to_all) / (np.bincount(person) * (n - 1))
    terms = Terms(person, own / (size - 1), to_all / (n - 1), ones, ones)
    agreements = estimates(terms, Chance(expected, 0 * expected, distance.typical(expected)), np.bincount(person))

    # Alpha without each annotator, by subtraction. On an item with two answers, the partner's goes too.
    rest = np.where(size > 2, (whole - 2 * own) / np.maximum(size - 2, 1), 0)
    observed_without = observed - total(person, whole / (size - 1) - rest)
    couples = np.flatnonzero(size == 2).reshape(-1, 2)
    leaver = np.concatenate([person, person[couples[:, ::-1].ravel()]])
    row = np.concatenate([np.arange(n), couples.ravel()])
    gone = label[row]
    among_gone = distance.summed(gone, gone, np.ones(len(row)), leaver)
    chance_without = by_chance - total(leaver, 2 * to_all[row] - among_gone)
    left = n - np.bincount(leaver)
    defined = (left > 1) & (chance_without > 1e-9 * by_chance)
    with np.errstate(divide="ignore", invalid="ignore"):
        vitality = (left - 1) * observed_without / chance_without - (n - 1) * observed / by_chance
    return [
        Standing(int(code), agreement, float(change) if known else None)
        for code, agreement, change, known in zip(people, agreements, vitality, defined, strict=True)
    ]
