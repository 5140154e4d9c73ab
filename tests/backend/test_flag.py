from backend.oversight.flag import judge
from benchmarks.rubber_stamping_teams import Person, Project, simulate

CAREFUL, STAMPER = Person(), Person(stamps=1)


def test_a_stamper_is_flagged_and_careful_colleagues_are_not():
    judgements = judge(simulate(Project((CAREFUL, CAREFUL, STAMPER), 600), seed=0))
    assert [judgement.flagged for judgement in judgements.values()] == [False, False, True]
