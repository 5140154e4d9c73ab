import math
import random
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from msgspec.structs import replace as changed

from backend.oversight import sequential
from backend.oversight.calibration import LEVELS, curves, level_of
from backend.oversight.flag import band, judge
from backend.oversight.observations import Observation
from benchmarks.rubber_stamping_teams import Person, Project, simulate

CAREFUL, STAMPER = Person(), Person(stamps=1)


def flagged(observations):
    return [who for who, judgement in judge(observations).items() if judgement.flagged]


def ever_flagged(observations):
    return [who for who, judgement in judge(observations).items() if judgement.suspect]


def in_turns(*edits, **fields):
    """One suggestion for each annotator in turn. Each argument is one annotator's edits."""
    turns = [(who, bool(differs)) for turn in zip(*edits, strict=True) for who, differs in enumerate(turn)]
    return [
        Observation(annotator=who, task=place, time=place, differs=differs, **fields)
        for place, (who, differs) in enumerate(turns)
    ]


ONE_IN_FIVE = [1, 0, 0, 0, 0] * 20


@pytest.mark.parametrize("confidence", ["calibrated", "too sure", "too modest", "meaningless", "none"])
def test_only_the_stamper_is_flagged_whatever_the_confidence_is_worth(confidence):
    observations = simulate(Project((CAREFUL, CAREFUL, STAMPER), 900, confidence=confidence), seed=0)
    assert flagged(observations) == ever_flagged(observations) == [2]


def test_the_evidence_counts_the_edits_and_what_colleagues_lead_us_to_expect():
    stamper = judge(in_turns([0] * 100, ONE_IN_FIVE, ONE_IN_FIVE))[0]
    assert stamper.flagged
    assert stamper.evidence.startswith("Changed 0 of 100 suggestions; about 2")
    assert sum(stamper.expected) == pytest.approx(20, abs=2)
    assert stamper.suspect == ((0, 297),)


@pytest.mark.parametrize("size", [1, 4])
def test_blind_answers_catch_a_lone_stamper_and_a_whole_team(size):
    assert flagged(simulate(Project((STAMPER,) * size, 1200), seed=0)) == list(range(size))


@pytest.mark.parametrize("confidence", ["calibrated", "too modest"])
def test_a_nearly_perfect_model_gets_nobody_flagged(confidence):
    team = (Person(slips=0),) * 3
    judgements = judge(simulate(Project(team, 1500, accuracy=0.995, confidence=confidence), seed=0)).values()
    assert not any(judgement.suspect or judgement.judged for judgement in judgements)
    assert all("Canaries" in judgement.advice for judgement in judgements)


def test_the_models_word_alone_accuses_nobody():
    judgement = judge(in_turns([0] * 500, confidence=0.3))[0]
    assert (judgement.flagged, judgement.judged, judgement.comparable) == (False, False, False)
    assert judgement.evidence == "Changed 0 of 500 suggestions. That is too little to judge."


def test_someone_who_tires_is_flagged_and_cleared_and_the_spell_is_kept():
    edits = ONE_IN_FIVE * 2 + [0] * 200 + ONE_IN_FIVE * 2
    observations = in_turns(edits, ONE_IN_FIVE * 6, ONE_IN_FIVE * 6)
    assert [flagged(observations[: 3 * count]) for count in (200, 400, 600)] == [[], [0], []]
    assert judge(observations)[0].suspect == ((3 * 196, 3 * 399),)  # from their last edit to their next


def test_later_answers_never_rewrite_a_flag():
    team = (replace(STAMPER, tires=40, recovers=120), CAREFUL, replace(CAREFUL, joins=300))
    observations = simulate(Project(team, 700, uncertain=True, timed=True), seed=0)
    looks = [judge(observations[:count])[0] for count in range(150, 700, 11)]
    assert sum(before.flagged != after.flagged for before, after in pairwise(looks)) == 2
    assert len({look.suspect[0][0] for look in looks if look.suspect}) == 1
    for look in looks:
        assert look.expected == pytest.approx(looks[-1].expected[: len(look.expected)])


def test_the_order_of_observations_does_not_matter_even_within_a_second():
    observations = [changed(seen, time=seen.time // 5) for seen in simulate(Project((CAREFUL, STAMPER), 500), seed=0)]
    assert judge(random.Random(0).sample(observations, 500)) == judge(observations)


def test_a_stamper_who_left_before_anyone_else_came_is_flagged():
    team = (replace(STAMPER, leaves=200), *[replace(CAREFUL, joins=200)] * 2)
    assert flagged(simulate(Project(team, 500, confidence="none", audit=0), seed=0)) == [0]


def test_guessing_on_blind_tasks_accuses_only_the_guesser():
    team = (replace(CAREFUL, joins=1000), replace(STAMPER, guesses=1, leaves=1000))
    assert ever_flagged(simulate(Project(team, 1600, accuracy=0.97), seed=0)) == [1]


def test_one_colleague_who_changes_everything_accuses_nobody():
    assert ever_flagged(in_turns(ONE_IN_FIVE * 3, ONE_IN_FIVE * 3, [1] * 300)) == []


def test_someone_who_sides_with_the_model_even_when_blind_is_not_flagged():
    def project(blind_edits):
        observations = in_turns([0] * 100, ONE_IN_FIVE, ONE_IN_FIVE)
        for task, (objection, own) in enumerate(zip(ONE_IN_FIVE[:40], blind_edits, strict=False)):
            blind = {"task": 1000 + task, "time": 2 * task, "shown": False, "lane": "audit"}
            observations.append(Observation(annotator=0, differs=bool(own), **blind))
            observations.append(Observation(annotator=1 + task % 2, differs=bool(objection), **blind))
        return observations

    assert ever_flagged(project([0] * 40)) == []
    assert ever_flagged(project(ONE_IN_FIVE)) == [0]


def test_rechecks_are_no_fair_sample():
    rechecks = [changed(seen, annotator=1, time=-1) for seen in in_turns(ONE_IN_FIVE, shown=False, lane="recheck")]
    accepted = in_turns([0] * 300)
    assert flagged(rechecks + accepted) == []
    assert flagged([changed(seen, lane="pilot") for seen in rechecks] + accepted) == [0]


def test_missed_canaries_raise_the_flag_and_stay_out_of_the_edit_counts():
    canaries = in_turns([0] * 10, [1] * 9 + [0], lane="canary")
    judgements = judge([changed(seen, time=-1) for seen in in_turns([0] * 3, [0] * 3)] + canaries)
    assert [judgement.flagged for judgement in judgements.values()] == [True, False]
    assert judgements[0].evidence == "Changed 0 of 3 suggestions. Caught 0 of 10 canaries."
    assert len(judgements[0].expected) == 3
    rate = judgements[1].catch_rate
    assert (rate.value, rate.low, rate.high) == pytest.approx((0.9, 0.596, 0.982), abs=0.001)


def test_haste_hastens_a_flag_but_raises_none_and_a_missing_time_is_not_haste():
    def project(edits, seconds):
        observations = in_turns(edits, ONE_IN_FIVE, ONE_IN_FIVE)
        return [changed(seen, seconds=10 if seen.annotator else seconds) for seen in observations]

    def answers_until_flagged(seconds):
        observations = project([0] * 100, seconds)
        return next(count for count in range(120, 300, 6) if flagged(observations[:count]))

    assert answers_until_flagged(1) < answers_until_flagged(10) == answers_until_flagged(None)
    assert "Took about 1.0 s a task" in judge(project([0] * 100, 1))[0].evidence
    assert judge(project([0] * 100, 0))[0].median_seconds is None
    assert ever_flagged(project(ONE_IN_FIVE, 1)) == []


def test_odd_input_is_judged_without_a_warning():
    assert judge([]) == {}
    blind = judge(in_turns([1], shown=False, lane="audit"))[0]
    assert (blind.judged, blind.expected, blind.catch_rate.value) == (False, (), None)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        for confidence in (0, 1, 7, math.nan):
            judgements = judge(in_turns([1] * 200, [1] * 200, confidence=confidence, seconds=math.inf))
            assert all(0 <= chance < 1 for chance in judgements[0].expected)
            assert not judgements[0].flagged


def test_the_exact_chance_of_a_false_alarm_is_under_one_percent():
    least, hasty = np.full(10, 0.6), np.ones(10, bool)
    outcomes = (np.array(edits) for edits in product([False, True], repeat=10))
    chance = sum(np.where(edits, 0.6, 0.4).prod() for edits in outcomes if sequential.spells(edits, least, hasty))
    assert 0 < chance <= 0.01


@pytest.mark.parametrize(("intercept", "slope"), [(0, 1), (-3, 0.5), (3, 2), (-1, 0)])
def test_calibration_recovers_a_known_curve(intercept, slope):
    doubts = np.array([-4, -2, -1, 0, 1])
    levels, truth = level_of(1 / (1 + np.exp(doubts))), 1 / (1 + np.exp(-intercept - slope * doubts))
    differing, answers = np.zeros((2, 1, LEVELS))
    answers[0, levels], differing[0, levels] = 10_000, 10_000 * truth
    likely, low = curves(differing, answers, caution=1)
    assert likely[0, levels] == pytest.approx(truth, abs=0.002)
    assert (low < likely).all()


def test_the_band_holds_the_expected_rate_and_narrows_with_more_suggestions():
    (low, high), (lower, higher) = band([0.2] * 400), band([0.2] * 40)
    assert 0 < lower < low < 0.2 < high < higher < 1
    assert band([0.01] * 25)[0] == 0
    assert band([]) == (0, 1)
