"""Drawing a pilot round and judging it. test_story.py runs two on a real Label Studio."""

import pytest
from msgspec import structs
from sqlalchemy import select

from active_learning.lanes import Lane
from backend.demo.annotators import SimulatedAnnotator
from backend.store.calls import Reason, record_calls
from backend.store.projects import ReportState, save_report
from backend.store.schema import calls, tasks
from backend.workflow import pilot_report
from backend.workflow.pilot import settle_for_skips, start_round, stop_round
from ls_bridge.config import parse_config
from ls_bridge.errors import InputError
from ls_bridge.exposure import pilot_round, pilot_score
from tests.backend.rig import MAIL_CONFIG, add_in_settings, read_tasks, wait_for
from tests.backend.stored import StoredProject

TEAMS = ["Refunds", "Delivery", "Account", "Payment"]


@pytest.fixture
def stored(tmp_path):
    found = StoredProject(tmp_path)
    save_report(found.engine, 1, ReportState(names={1: "one", 2: "two", 3: "three"}))
    return found


def drawn(stored, number):
    with stored.engine.connect() as connection:
        return set(connection.scalars(select(calls.c.task).where(calls.c.round == number)))


def answered_round(stored, number, answers):
    made = [stored.task(list(enumerate(given, 1)), lane="pilot", score=pilot_score(number)) for given in answers]
    stored.put(*made)
    record_calls(stored.engine, stored.project, Reason.PILOT, {task.id: 3 for task in made}, pilot_round=number)
    return made


def easy(size):
    return [[TEAMS[place % 4]] * 3 for place in range(size)]


def test_each_round_draws_fresh_tasks_and_no_audit_task_or_copy(stored):
    answered = stored.task([(1, "Refunds")], text="Answered already")
    copies = [stored.task(text=text) for text in ["Answered already", "Twice", "twice "]]
    stored.put(answered, *copies, *(stored.task() for _ in range(100)))
    audit = {task.id for task in stored.desk.mirror.find(tasks.c.lane == Lane.AUDIT)}
    assert start_round(stored.desk.mirror, 30, 3) == (1, 30)
    start_round(stored.desk.mirror, 500, 3)
    first, second = drawn(stored, 1), drawn(stored, 2)
    assert audit
    assert not first & second
    assert not (first | second) & {*audit, answered.id, copies[0].id}
    assert len((first | second) - {task.id for task in copies}) == 100 - len(audit - {task.id for task in copies})
    assert len((first | second) & {copies[1].id, copies[2].id}) <= 1
    with pytest.raises(InputError, match="No task is left"):
        start_round(stored.desk.mirror, 1, 3)


def test_camps_make_a_no_go_even_at_high_agreement_and_only_the_lead_sees_who(stored):
    answered_round(stored, 1, easy(190) + [["Refunds", "Delivery", "Delivery"]] * 10)
    found = pilot_report.review(stored.desk)
    assert (found.rounds[0].decision, found.rounds[0].agreement.value > 0.9) == ("no-go", True)
    private, public = (
        " ".join(pilot_report.section(found, stored.desk, private=own).paragraphs) for own in (True, False)
    )
    assert "one chose “Refunds”" in private
    assert "three and two chose “Delivery”" in private
    assert "two camps" in public
    assert "three" not in public


def test_slips_that_go_both_ways_are_no_camps(stored):
    slips = [["Refunds", "Delivery", "Delivery"], ["Delivery", "Refunds", "Refunds"]] * 5
    answered_round(stored, 1, easy(190) + slips)
    assert pilot_report.review(stored.desk).rounds[0].decision == "go"


def test_a_round_keeps_its_report_after_its_answers_are_replaced(stored):
    made = answered_round(stored, 1, easy(20) + [["Refunds", "Delivery", "Delivery"]] * 20)
    before = pilot_report.review(stored.desk).rounds[0]
    record_calls(stored.engine, stored.project, Reason.OLD_RULE, {task.id: 4 for task in made}, void_before=2e9)
    answered_round(stored, 2, easy(40))
    first, second = pilot_report.review(stored.desk).rounds
    assert (first, second.decision) == (before, "go")


def test_an_unfinished_round_gives_no_decision_until_it_is_ended(stored):
    made = answered_round(stored, 1, easy(30))
    stored.put(*(structs.replace(task, annotations=task.annotations[:2]) for task in made[:10]))
    assert pilot_report.review(stored.desk).rounds[0].decision == "under way"
    assert "has ended" in stop_round(stored.desk.mirror)
    assert "No pilot round" in stop_round(stored.desk.mirror)
    assert pilot_report.review(stored.desk).rounds[0].decision == "go"


def test_skips_do_not_keep_a_round_under_way(stored):
    made = answered_round(stored, 1, easy(30))
    for task in made[:4]:
        skip = structs.replace(task.annotations[2], was_cancelled=True, result=[])
        stored.put(structs.replace(task, annotations=(*task.annotations[:2], skip)))
    stored.put(structs.replace(made[4], annotations=made[4].annotations[:2]))
    settle_for_skips(stored.desk.mirror)
    [found] = pilot_report.review(stored.desk).rounds
    assert (found.decision, found.waiting) == ("go", 1)


def test_a_pilot_comes_first_where_no_model_suggests_and_sampling_is_put_back(client, backend, account):
    config = MAIL_CONFIG.replace("<Text ", "<Audio ")
    project = client.create_project("Sounds", config)
    client.import_tasks(project.id, [{"text": f"/{number}.wav"} for number in range(30)])
    add_in_settings(client, project, backend)
    backend.wait_until(project, lambda status: status.queue.tasks == 30)
    done = backend.run("pilot", "--project", project.id, "--tasks", 4, "--annotators", 2)
    assert "round 1 is ready" in done.stdout, done.stderr

    chosen = {task.id for task in read_tasks(client, project) if pilot_round(task)}
    for number in range(2):
        annotator = SimulatedAnnotator(
            account(number), project.id, parse_config(config).controls[0], lambda _: "Account"
        )
        assert {annotator.take_turn().task for _ in range(4)} == chosen
    wait_for(lambda: client.project(project.id).sampling == project.sampling)
