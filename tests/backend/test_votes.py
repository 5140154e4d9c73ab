"""Which answers count, on a real store."""

import json
from datetime import timedelta

import pytest
from msgspec import structs
from sqlalchemy import insert

from backend.choices import save_choices
from backend.data_manager.marks import marks
from backend.oversight import consequences
from backend.oversight.flag import judge
from backend.oversight.history import observations
from backend.store.calls import Reason, record_calls, unmet_calls
from backend.store.schema import suspicions
from backend.store.votes import DISCOUNT, ballots, training_votes
from ls_bridge.errors import InputError
from ls_bridge.results import chosen_label
from tests.backend.stored import REVIEWER, StoredProject


@pytest.fixture
def stored(tmp_path):
    return StoredProject(tmp_path)


def trained_on(stored):
    return [
        (vote.annotator, chosen_label(json.loads(vote.result), stored.control))
        for vote in training_votes(stored.engine, 1)
    ]


def waiting(stored):
    with stored.engine.connect() as connection:
        return {call.task: (call.reason, call.answers) for call in connection.execute(unmet_calls(stored.project))}


def test_a_verdict_settles_training_and_is_no_vote(stored):
    task = stored.task([(1, "Refunds"), (2, "Delivery"), (REVIEWER, "Delivery")])
    stored.put(task)
    [ballot] = ballots(stored.desk.mirror)
    assert [vote.completed_by for vote in ballot.task.annotations] == [1, 2]
    assert ballot.verdict == task.annotations[2]
    assert trained_on(stored) == [(REVIEWER, "Delivery")]


def test_a_reviewer_who_is_served_a_task_votes_like_anyone(stored):
    stored.put(stored.task([(1, "Refunds"), (REVIEWER, "Delivery")], lane="audit", suggested="Refunds", overlap=2))
    stored.put(stored.task([(REVIEWER, "Account")]))
    assert [(len(ballot.weights), ballot.verdict) for ballot in ballots(stored.desk.mirror)] == [(2, None), (1, None)]


def test_a_later_change_of_overlap_turns_no_vote_into_a_verdict_nor_the_reverse(stored):
    served = stored.task([(1, "Refunds"), (2, "Refunds"), (REVIEWER, "Delivery")], overlap=3)
    settled = stored.task([(1, "Refunds"), (2, "Account"), (REVIEWER, "Delivery")], overlap=2)
    stored.put(served, settled)
    stored.put(structs.replace(served, overlap=1), structs.replace(settled, overlap=3))
    assert [ballot.verdict for ballot in ballots(stored.desk.mirror)] == [None, settled.annotations[2]]


@pytest.mark.parametrize(("overlap", "is_verdict"), [(2, True), (3, False)])
def test_a_reviewers_update_of_their_own_answer_is_a_verdict_only_on_a_finished_task(stored, overlap, is_verdict):
    task = stored.task([(REVIEWER, "Refunds"), (1, "Delivery")], overlap=overlap)
    own, other = task.annotations
    updated = structs.replace(own, updated_at=other.created_at + timedelta(minutes=1))
    stored.put(structs.replace(task, annotations=(updated, other)))
    assert [bool(ballot.verdict) for ballot in ballots(stored.desk.mirror)] == [is_verdict]


def test_a_reviewer_who_chooses_nothing_settles_nothing(stored):
    task = stored.task([(1, "Refunds"), (2, "Delivery"), (REVIEWER, "Delivery")])
    stored.put(
        structs.replace(task, annotations=(*task.annotations[:2], structs.replace(task.annotations[2], result=[])))
    )
    assert [ballot.verdict for ballot in ballots(stored.desk.mirror)] == [None]


def test_a_missed_canary_counts_for_nothing_until_it_is_corrected(stored):
    task = stored.task([(1, "Account")], lane="canary", suggested="Account")
    stored.put(task)
    for _ in range(2):
        consequences.replace_missed_canaries(stored.desk.mirror)
    assert (trained_on(stored), waiting(stored)) == ([], {task.id: ("missed canary", 2)})
    cells = marks(stored.desk.mirror)[task.id]
    assert cells == {"labelproof_canary": "missed", "labelproof_not_votes": f"#{task.annotations[0].id}"}

    corrected = stored.answer(1, "Refunds", f"key-{task.id}")
    stored.put(structs.replace(task, data=task.data | cells, annotations=(corrected,)))
    assert trained_on(stored) == [(1, "Refunds")]
    assert marks(stored.desk.mirror) == {task.id: {"labelproof_canary": "caught"}}


def test_a_canary_that_a_blind_answer_bears_out_is_held_against_nobody(stored):
    for second in ("Account", "Refunds"):
        task = stored.task([(1, "Account")], lane="canary", suggested="Account")
        stored.put(structs.replace(task, annotations=(*task.annotations, stored.answer(2, second))))
    assert [seen.task for seen in observations(stored.engine, 1)] == [task.id]


def test_only_what_was_accepted_while_stamping_is_discounted_and_the_least_sure_is_rechecked(stored):
    def suggestion(who, place, *, stamps):
        confidence = 0.4 + place / 1000
        label = "Refunds" if stamps or place % 2 else "Delivery"
        return stored.task([(who, label)], lane="uncertain", suggested="Refunds", confidence=confidence)

    early = [suggestion(who, place, stamps=False) for place in range(60) for who in (1, 2, 3)]
    late = [suggestion(who, place, stamps=who == 3) for place in range(80) for who in (1, 2, 3)]
    stored.put(*early, *late)
    consequences.discount(stored.desk.mirror, judge(observations(stored.engine, 1)))
    for _ in range(2):
        consequences.recheck_stamped(stored.desk.mirror)

    discounted = {vote.task for vote in training_votes(stored.engine, 1) if vote.weight == DISCOUNT}
    stamped = [task.id for task in late[2::3]]
    assert set(stamped) <= discounted <= {*stamped, *(task.id for task in early[-10::][::-3])}
    assert len(waiting(stored)) == pytest.approx(len(discounted) / 4, abs=1)
    assert set(waiting(stored)) == set(stamped[: len(waiting(stored))])


def test_a_task_is_rechecked_if_all_its_answers_were_stamped_however_many(stored):
    pairs = [(1, 3), (1, 2), (2, 3)]
    made = [stored.task([(who, "Refunds") for who in pair], lane="uncertain", suggested="Refunds") for pair in pairs]
    stored.put(*made)
    with stored.engine.begin() as connection:
        spells = [{"project": 1, "annotator": who, "start": 0, "end": 2e9} for who in (1, 2)]
        connection.execute(insert(suspicions), spells)
    for _ in range(2):
        consequences.recheck_stamped(stored.desk.mirror)
    assert waiting(stored) == {made[1].id: (Reason.STAMPED, 3)}


def test_answers_under_an_old_rule_stop_counting_and_new_ones_count(stored):
    task = stored.task([(1, "Refunds")])
    stored.put(task)
    change = task.annotations[0].updated_at.timestamp() + 1
    record_calls(stored.engine, stored.project, Reason.OLD_RULE, {task.id: 2}, void_before=change)
    assert trained_on(stored) == []
    stored.put(structs.replace(task, annotations=(*task.annotations, stored.answer(2, "Delivery"))))
    assert (trained_on(stored), waiting(stored)) == ([(2, "Delivery")], {})


def test_a_third_opinion_is_asked_once_and_only_where_two_disagree(stored):
    split = stored.task([(1, "Refunds"), (2, "Delivery")])
    settled = stored.task([(1, "Refunds"), (2, "Delivery"), (REVIEWER, "Refunds")])
    stored.put(split, settled, stored.task([(1, "Refunds"), (2, "Refunds")]), stored.task([(1, "Refunds")]))
    consequences.ask_third_opinions(stored.desk.mirror)
    assert waiting(stored) == {split.id: ("third opinion", 3)}


def test_choices_are_read_as_people_type_them(stored):
    typed = {"canary_rate": "5%", "third_opinion": "TRUE", "reviewers": "a@example.com, b@example.com"}
    save_choices(stored.engine, stored.project, typed)
    choices = stored.desk.choices
    assert (choices.canary_rate, choices.third_opinion, len(choices.reviewers)) == (0.05, True, 2)


@pytest.mark.parametrize("wrong", [{"canary_rate": "5"}, {"hourly_rate": "nan"}, {"canary": "0.1"}])
def test_one_wrong_choice_is_named_and_none_is_stored(stored, wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        save_choices(stored.engine, stored.project, {"third_opinion": "true", **wrong})
    assert not stored.desk.choices.third_opinion
