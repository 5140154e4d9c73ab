from itertools import count

import pytest
from msgspec.structs import replace as changed

from backend.oversight.anchoring import anchoring
from backend.oversight.observations import Observation
from benchmarks.rubber_stamping_teams import Person, Project, simulate

UNMOVED = Person(sway=0, time_saved=0)
_TASKS = count()


def lane(name, size, one_in, *, annotator=0, model=0, seconds=None):
    """So many answers, of which one in `one_in` differs from the suggestion."""
    return [
        Observation(
            annotator=annotator,
            task=next(_TASKS),
            time=model + place / size,
            differs=place % one_in == 0,
            shown=name != "audit",
            lane=name,
            model=model,
            seconds=seconds,
        )
        for place in range(size)
    ]


def test_pull_and_saving_are_the_differences_between_the_two_lanes():
    others = lane("uncertain", 200, 2, seconds=30) + lane("canary", 50, 1, seconds=30)
    result = anchoring(lane("random", 400, 10, seconds=6) + lane("audit", 400, 4, seconds=10) + others)
    # By hand: 0.15 ± 1.96 × √((0.1 × 0.9 + 0.25 × 0.75) / 400)
    assert (result.pull.value, result.pull.low, result.pull.high) == pytest.approx((0.15, 0.098, 0.202), abs=0.002)
    assert result.pull.n == 800
    assert result.seconds_saved.value == pytest.approx(4)
    assert "15.0 more match it" in result.sentence
    assert "save 4.0 s a task" in result.sentence


@pytest.mark.parametrize("cause", ["annotator", "model"])
def test_who_answered_and_a_better_model_are_not_taken_for_a_pull(cause):
    worse = lane("random", 40, 2) + lane("audit", 200, 2)
    better = lane("random", 200, 10, **{cause: 1}) + lane("audit", 40, 10, **{cause: 1})
    assert anchoring(worse + better, {}).pull.value == pytest.approx(0)


def test_a_second_answer_that_repeats_the_first_does_not_narrow_the_interval():
    shown, blind = lane("random", 400, 5), lane("audit", 60, 5)
    once, twice = anchoring(shown + blind).pull, anchoring(shown + blind * 2).pull
    assert twice.high - twice.low == pytest.approx(once.high - once.low, rel=0.02)


def test_copies_that_the_model_has_learnt_are_left_out():
    shown = [changed(seen, content=place) for place, seen in enumerate(lane("random", 100, 5))]
    copies = [changed(seen, task=next(_TASKS), time=2, differs=False) for seen in shown]
    assert anchoring(shown + copies + lane("audit", 100, 5), {}).pull.value == pytest.approx(0)


def test_a_lunch_break_is_no_saving():
    blind = lane("audit", 200, 5, seconds=10)
    blind[7] = changed(blind[7], seconds=3600)
    saved = anchoring(lane("random", 200, 5, seconds=10) + blind).seconds_saved
    assert saved.low < 0 < saved.high < 1


def test_stamping_is_not_taken_for_anchoring():
    observations = simulate(Project((UNMOVED, Person(stamps=1)), 6000, timed=True), seed=0)
    assert anchoring(observations, {}).pull.low > 0
    result = anchoring(observations)
    assert result.pull.low < 0 < result.pull.high
    assert result.sentence.startswith("No pull")


def test_too_few_or_untimed_answers_give_a_reason():
    assert anchoring([]).pull.value is None
    assert "there are 30 and 5" in anchoring(lane("random", 30, 5) + lane("audit", 5, 5)).sentence
    untimed = anchoring(lane("random", 30, 5) + lane("audit", 30, 5))
    assert untimed.pull.value == pytest.approx(0)
    assert "timed" in untimed.seconds_saved.reason
