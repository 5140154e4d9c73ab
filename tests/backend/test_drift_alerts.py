from itertools import combinations

import pytest
from msgspec import structs

from backend.store.calls import Reason, record_calls
from backend.store.guidelines import record_version
from backend.workflow.drift import review, section
from tests.backend.stored import StoredProject


@pytest.fixture
def stored(tmp_path):
    return StoredProject(tmp_path)


def audit(stored, people, rounds, drifter=None):
    return [
        stored.task([(who, "refunds" if who == drifter else "delivery") for who in pair], lane="audit")
        for pair in list(combinations(people, 2)) * rounds
    ]


def test_only_the_lead_is_told_who_drifts_and_how(stored):
    stored.put(*audit(stored, [1, 2, 3, 4], 5), *audit(stored, [1, 2, 3, 4], 10, drifter=3))
    found = review(stored.desk)
    assert [period.agreement.value for period in found.periods] == pytest.approx([1, 0.5, 0.5])
    assert [alert.annotator for alert in found.alerts] == [3]
    assert section(found, stored.desk, private=True).rows[0][:3] == ("user 3", "refunds", "delivery")
    assert "user" not in repr(section(found, stored.desk, private=False))

    new_rule = structs.replace(stored.project, expert_instruction="Lost parcels are delivery.")
    record_version(stored.engine, new_rule, stored.task().created_at.timestamp())
    assert not review(stored.desk).alerts


def test_with_two_people_it_says_that_it_cannot_tell_who(stored):
    stored.put(*audit(stored, [1, 2], 25), *audit(stored, [1, 2], 25, drifter=1))
    found = review(stored.desk)
    told = " ".join(section(found, stored.desk, private=True).paragraphs)
    assert not found.alerts
    assert "only two people" in told
    assert "fallen from 100% to 0%" in told


def test_rechecks_and_assisted_answers_are_left_out_and_the_past_stays_as_it_was(stored):
    three = [(1, "refunds"), (2, "delivery"), (3, "delivery")]
    third, rechecked = stored.task(three, lane="audit"), stored.task(three[1:])
    reopened = stored.task([(1, "refunds"), (2, "refunds")], lane="audit")
    stored.put(third, rechecked, reopened, stored.task(three[1:], lane="uncertain", suggested="delivery"))
    record_calls(stored.engine, stored.project, Reason.THIRD_OPINION, {third.id: 3})
    record_calls(stored.engine, stored.project, Reason.SUSPECT, {rechecked.id: 2})
    record_calls(stored.engine, stored.project, Reason.OLD_RULE, {reopened.id: 4}, void_before=2e9)
    found = review(stored.desk)
    assert (found.tasks, found.annotators, found.periods[0].agreement.value) == (2, 2, 0.5)


def test_someone_who_stops_boxing_vans_is_found_though_no_two_boxes_are_alike(tmp_path):
    config = """<View><Image name="image" value="$text"/><RectangleLabels name="box" toName="image">
        <Label value="van"/><Label value="car"/></RectangleLabels></View>"""
    stored = StoredProject(tmp_path, config)
    made = [stored.task([(who, "") for who in pair]) for pair in list(combinations([1, 2, 3, 4], 2)) * 10]
    for answer in (answer for task in made for answer in task.annotations):
        place = {"x": answer.id / 100, "y": 1, "width": 5, "height": 5}
        labels = ["car", "car"] if answer.completed_by == 3 else ["car", "van", "car"]
        answer.result[:] = [
            {"from_name": "box", "type": "rectanglelabels", "value": place | {"rectanglelabels": [label]}}
            for label in labels
        ]
    stored.put(*made)
    (alert,) = review(stored.desk).alerts
    assert (alert.annotator, alert.commonest[0].says, alert.commonest[0].others_say) == (3, "2 × car", "2 × car, van")
