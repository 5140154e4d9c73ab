import pytest

from backend.pacing import posting_gap, round_gap, strain, verifying_gap
from backend.queue.team import Team


@pytest.mark.parametrize(
    ("burst", "last_minute", "gap"),
    [(0, 0, 1), (0, 2, 1), (0.1, 0.1, 1.3), (1, 1, 4), (2, 2, 2.5), (20, 20, 1)],
    ids=["idle", "a pause", "one person", "fifty people", "five answers unseen at most", "flat out"],
)
def test_rounds_are_spaced_while_people_would_feel_them(burst, last_minute, gap):
    assert round_gap(Team(frozenset(), 0, 0, burst, last_minute)) == pytest.approx(gap)


def test_the_panel_is_renewed_at_least_once_a_minute():
    teams = (Team(frozenset(), 0, 0, rate, rate) for rate in (0, 1, 50))
    assert [posting_gap(strain(team)) for team in teams] == [8, 60, 60]


def test_verifying_costs_the_server_as_much_a_second_at_any_large_size():
    assert verifying_gap(100) == 10
    assert 100_000 / verifying_gap(100_000) == 400_000 / verifying_gap(400_000)
