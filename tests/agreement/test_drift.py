import math
import random
from itertools import combinations, cycle, islice

import numpy as np
import pytest

from agreement.diagnostics.drift import TOLERATED, Shared, _log_ratios, comparisons, spells


def team(pairs, size, error, rules=lambda place: None):
    """`error(person, place)` is the chance of a slip."""
    draw = random.Random(0)
    return [
        Shared({who: who + 1 if draw.random() < error(who, place) else 0 for who in pair}, rules(place))
        for place, pair in enumerate(islice(cycle(pairs), size))
    ]


def named(tasks):
    return [(spell.annotator, spell.ongoing) for spell in spells(tasks, comparisons(tasks))]


FOUR = list(combinations(range(4), 2))


@pytest.mark.parametrize(("own", "others", "at_odds"), [(1, 1, 1), (1, 2, 1), (3, 4, 2), (2, 5, 6)])
def test_a_person_in_step_gains_no_evidence_on_average(own, others, at_odds):
    splits = range(max(0, at_odds - others), min(own, at_odds) + 1)
    chances = np.array([math.comb(own, k) * math.comb(others, at_odds - k) * TOLERATED**k for k in splits])
    ratios = np.exp([_log_ratios(own, k, others, at_odds - k) for k in splits])
    assert chances / chances.sum() @ ratios == pytest.approx(1)


@pytest.mark.parametrize("pairs", [FOUR, FOUR + [(0, 1)] * 6, [(0, 1), (0, 2), (1, 2)], [(0, 1, 2), (0, 2, 3)]])
def test_the_drifter_is_named_and_never_the_partner(pairs):
    tasks = team(pairs, 900, lambda who, place: 0.6 if who == 0 and place > 300 else 0.05)
    assert named(tasks) == [(0, True)]


def test_harder_tasks_for_everyone_raise_no_alert():
    assert not named(team(FOUR, 2000, lambda _, place: 0.03 if place % 500 < 250 else 0.4))


def test_fixed_pairs_cannot_be_told_apart():
    assert not comparisons(team([(0, 1), (2, 3)], 500, lambda who, _: 0.9 * (who == 0)))


def test_an_alert_ends_with_recovery_or_new_rules_and_looking_again_changes_no_past():
    tasks = team(FOUR, 900, lambda who, place: 0.7 if who == 0 and place < 300 else 0.05)
    (spell,) = spells(tasks, comparisons(tasks))
    assert not spell.ongoing
    assert (named(tasks[: spell.raised]), named(tasks[: spell.raised + 1])) == ([], [(0, True)])
    assert named([*tasks[:300], Shared({2: 0, 3: 0}, "new rules")]) == [(0, False)]
