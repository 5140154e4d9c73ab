"""The gold set's figures, against hand calculations. The model's guesses are given."""

import pytest
from msgspec import structs

from active_learning.lanes import content_of
from backend.store.calls import Reason, record_calls
from backend.store.snapshots import save_snapshot
from backend.workflow import gold
from backend.workflow.audit import remember_listed
from tests.backend.stored import REVIEWER, StoredProject

R, D, A = "Refunds", "Delivery", "Account"


@pytest.fixture
def project(tmp_path):
    return StoredProject(tmp_path)


def audit(project, *answers, **fields):
    task = project.task(answers, lane="audit", **fields)
    project.put(task)
    return task


def review(project, guess=R):
    texts = [task.data["text"] for task in project.desk.mirror.find()]
    save_snapshot(project.engine, 1, gold.AuditGuesses({content_of(text): guess for text in texts}))
    return gold.review(project.desk)


def add_answer(project, task, who, label):
    task = structs.replace(task, annotations=(*task.annotations, project.answer(who, label)))
    project.put(task)
    return task


def words(found, project, private=False):
    return repr(gold.section(found, project.desk, private=private))


def test_gold_is_what_people_agree_on_or_settled_and_accuracy_covers_the_rest_too(project):
    agreed = audit(project, (1, R), (2, R))
    settled = audit(project, (1, R), (2, D), (REVIEWER, D))
    audit(project, (1, R), (2, D))
    audit(project, (1, R))
    audit(project)
    project.put(project.task([(1, R), (2, R)], lane="uncertain", suggested=R))
    found = review(project)
    assert found.items == (gold.GoldItem(agreed.id, R, "agreement"), gold.GoldItem(settled.id, D, "verdict"))
    assert (found.answered, found.disputed, found.rechecked) == (4, 1, 0)
    assert (found.accuracy.value, found.accuracy.n) == ((1 + 0 + 0.5 + 1) / 4, 4)
    assert found.accuracy_before_rechecks == found.accuracy
    assert (found.agreement.value, found.agreement.n) == (1 / 3, 3)
    assert found.ceiling.value == pytest.approx(0.5)  # 0.5² + 0.5² ÷ 3 is a third


def test_copies_count_once_and_nobody_agrees_with_themselves(project):
    for text in ("Where is it?", "where is  it?", "WHERE IS IT?"):
        audit(project, (1, R), text=text)
    found = review(project)
    assert (found.accuracy.n, found.items, found.annotators, found.ceiling.value) == (1, (), (), None)


def test_an_answer_made_in_bulk_or_marked_unclear_is_not_gold(tmp_path):
    project = StoredProject(tmp_path, unclear_label=A)
    audit(project, (1, A), (2, A))
    task = audit(project, (1, R), (2, R))
    by_hand, in_bulk = task.annotations
    project.put(structs.replace(task, annotations=(by_hand, structs.replace(in_bulk, updated_by=None))))
    found = review(project)
    assert (found.items, found.disputed, found.answered) == ((), 1, 2)


def test_rechecks_that_the_model_prompted_leave_the_figure_before_them_alone(project):
    called, settled, edited = (audit(project, (1, D), (2, D)) for _ in range(3))
    half_done, disputed = audit(project, (1, D)), audit(project, (1, R), (2, D))
    remember_listed(project.desk, {called.id, settled.id, edited.id, half_done.id})
    record_calls(project.engine, project.project, Reason.SUSPECT, {called.id: 3})
    add_answer(project, called, 3, R)
    add_answer(project, settled, REVIEWER, R)
    mended = structs.replace(edited.annotations[0], result=project.answer(1, R).result)
    project.put(structs.replace(edited, annotations=(mended, edited.annotations[1])))
    remember_listed(project.desk, {edited.id})
    # These two would have come anyway.
    add_answer(project, half_done, 2, R)
    add_answer(project, disputed, REVIEWER, R)

    found = review(project)
    assert found.accuracy_before_rechecks.value == pytest.approx((0 + 0 + 0 + 0.5 + 1) / 5)
    assert found.accuracy.value == pytest.approx((1 / 3 + 1 + 0.5 + 0.5 + 1) / 5)
    assert found.rechecked == 3
    assert "before rechecks" in words(found, project)


def test_annotators_are_scored_by_verdicts_and_by_the_others_and_only_in_private(project):
    audit(project, (1, R), (2, R), (3, D))
    audit(project, (1, R), (2, D), (REVIEWER, D))
    audit(project, (1, R))
    # A reviewer who votes and then settles the task is not scored by that verdict.
    audit(project, (REVIEWER, A), (3, D), (REVIEWER, A))
    found = review(project)
    scores = {one.id: (one.score.value, one.score.n) for one in found.annotators}
    assert scores == {1: (0.25, 2), 2: (0.75, 2), 3: (0, 2), REVIEWER: (0, 1)}
    assert "user 2" in words(found, project, private=True)
    assert "user 2" not in words(found, project)


@pytest.mark.parametrize(("alone", "is_implausible"), [(0, False), (200, True)])
def test_a_model_that_copies_one_person_is_too_good_to_be_true(project, alone, is_implausible):
    answers = [[(1, R), (2, R)], [(1, R), (2, D)]] * 25 + [[(1, R)]] * alone
    project.put(*(project.task(given, lane="audit") for given in answers))
    found = review(project)
    assert found.is_implausible == is_implausible
    assert ("too good to be true" in words(found, project)) == is_implausible


def test_verdicts_can_lift_a_good_model_above_the_ceiling_without_a_warning(project):
    answers = [[(1, R), (2, R)], [(1, R), (2, D), (REVIEWER, R)]] * 30
    project.put(*(project.task(given, lane="audit") for given in answers))
    found = review(project)
    assert found.accuracy.low > found.ceiling.high
    assert not found.is_implausible
