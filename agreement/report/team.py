"""What reports on labels and on regions both say: who stands out, which pairs and labels are weak, and the camps."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from agreement import coefficients
from agreement.answers import Answers
from agreement.coding import total
from agreement.diagnostics import camps, pairs
from agreement.diagnostics.labels import LabelAgreement
from agreement.distances import Distance
from agreement.estimate import Estimate
from agreement.report.records import Annotator, Camp, Label, Pair

_STANDS_OUT = 0.1
_RARE = 5


def ranked_people(standings: Sequence[tuple[str, Estimate, float | None]]) -> tuple[Annotator, ...]:
    """From each one's name, agreement with the others and vitality; the lowest vitality first."""
    usual = float(np.median([own.value or 0 for _, own, _ in standings]))

    def stands_out(own: Estimate) -> bool:
        if own.value is None or own.high is None or own.n < pairs.ENOUGH_SHARED:
            return False
        return own.high < usual and own.value <= usual - _STANDS_OUT

    people = [Annotator(name, own, vitality, stands_out(own)) for name, own, vitality in standings]
    return tuple(sorted(people, key=lambda person: math.inf if person.vitality is None else round(person.vitality, 9)))


def ranked_pairs(scored: Sequence[Pair]) -> tuple[Pair, ...]:
    return tuple(sorted(scored, key=lambda pair: (pair.kappa.n < pairs.ENOUGH_SHARED, lowest_first(pair.kappa))))


def ranked_labels(found: Sequence[LabelAgreement], caption: Callable[[Any], str]) -> tuple[Label, ...]:
    rows = (Label(caption(row.label), *row[1:]) for row in found)
    return tuple(sorted(rows, key=lambda row: (row.alpha.n < _RARE, lowest_first(row.alpha))))


def found_camps(
    answers: Answers, comparisons: pairs.Comparisons, distance: Distance, caption: Callable[[int], str], *, named: bool
) -> tuple[Camp, ...]:
    if len(comparisons.people) < camps.FEWEST_PEOPLE:
        return ()
    uses = total(answers.label, np.ones(len(answers.label)), distance.labels)
    expected = float(uses @ coefficients.distance_to_all(uses, distance) / uses.sum() ** 2)
    return tuple(
        Camp(
            len(camp.members),
            tuple(str(answers.annotators[member]) for member in camp.members) if named else (),
            camp.inside,
            camp.outside,
            caption(camp.says),
            caption(camp.others_say),
        )
        for camp in camps.camps(comparisons, distance, expected)
    )


def lowest_first(estimate: Estimate) -> float:
    return math.inf if estimate.value is None else round(estimate.value, 9)
