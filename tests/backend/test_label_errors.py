"""Likely errors, the learning curve and their refresh, with the real learner on n-grams and a store with no server."""

import json
import time

import pytest
from msgspec import structs
from typer.testing import CliRunner

from active_learning.encoders import NGRAMS
from active_learning.text import NgramEncoder
from backend.cli import app
from backend.demo.mails import TEAMS, generate_mails
from backend.store.calls import unmet_calls
from backend.store.projects import load_project, save_state
from backend.workflow import gold, label_errors, learning_curve
from backend.workflow.refresh import refresh, refresh_now, stale_parts
from ls_bridge.errors import InputError
from tests.backend.stored import REVIEWER, StoredProject

MAILS = [mail for mail in generate_mails(600) if len(mail.labels) == 1]
ENCODER = NgramEncoder(), NGRAMS


def wrong(mail):
    return TEAMS[TEAMS.index(mail.labels[0]) - 2]


def set_state(project, **changes):
    save_state(project.engine, 1, structs.replace(project.desk.stored.state, **changes))


@pytest.fixture
def project(tmp_path):
    """200 training tasks and 40 audit tasks. `planted` has one wrong audit task, then three wrong training tasks."""
    project = StoredProject(tmp_path)
    set_state(project, encoder=NGRAMS)

    def task(mail, label, lane):
        people = (1, 2) if lane == "audit" else (1,)
        return project.task(
            [(who, label) for who in people], text=mail.text, lane=lane, suggested=label if lane != "audit" else None
        )

    training = [
        task(mail, wrong(mail) if at < 3 else mail.labels[0], "uncertain") for at, mail in enumerate(MAILS[:200])
    ]
    audit = [task(mail, mail.labels[0] if at else wrong(mail), "audit") for at, mail in enumerate(MAILS[200:240])]
    project.put(*training, *audit)
    project.planted = [audit[0], *training[:3]]
    return project


def listed(project):
    return [one.task for one in label_errors.review(project.desk).suspects]


def run(project, *arguments):
    done = CliRunner().invoke(app, [*arguments, "--project", "1", "--data-dir", project.settings.data_dir])
    assert done.exit_code == 0, done.output
    return done.stdout


def test_planted_errors_are_listed_with_the_test_set_first_and_only_in_private(project):
    refresh_now(project.desk, *ENCODER)
    found = label_errors.review(project.desk)
    first = found.suspects[0]
    assert (first.task, first.is_test) == (project.planted[0].id, True)
    assert (first.given, first.proposed) == (wrong(MAILS[200]), MAILS[200].labels[0])
    assert set(listed(project)) == {task.id for task in project.planted}
    assert len(label_errors.section(found, project.desk, private=True).rows) == 4
    assert first.given not in repr(label_errors.section(found, project.desk, private=False))


def test_copies_of_a_wrong_label_do_not_vouch_for_each_other(project):
    copies = [project.task([(2, wrong(MAILS[0]))], text=MAILS[0].text.upper()) for _ in range(5)]
    project.put(*copies)
    refresh_now(project.desk, *ENCODER)
    assert {task.id for task in copies} <= set(listed(project))


def test_settled_corrected_and_rechecked_tasks_drop_out_and_nobody_is_asked_twice(project):
    refresh_now(project.desk, *ENCODER)
    test, corrected, *others = project.planted
    verdict = project.answer(REVIEWER, MAILS[200].labels[0])
    project.put(
        structs.replace(test, annotations=(*test.annotations, verdict)),
        structs.replace(corrected, annotations=(project.answer(1, MAILS[0].labels[0]),)),
    )
    assert [label_errors.recheck(project.desk, most) for most in (1, None, None)] == [1, 1, 0]
    with project.engine.connect() as connection:
        asked = {(row.task, row.reason, row.answers) for row in connection.execute(unmet_calls(project.project))}
    assert asked == {(task.id, "likely error", 2) for task in others}

    refresh_now(project.desk, *ENCODER)
    assert (listed(project), label_errors.review(project.desk).waiting) == ([], 2)
    found = gold.review(project.desk)
    assert found.accuracy.value - found.accuracy_before_rechecks.value == pytest.approx(1 / 40)


def test_a_recheck_that_could_not_be_blind_is_refused(project):
    set_state(project, standby="The project shows its own predictions.")
    with pytest.raises(InputError, match="must be blind"):
        label_errors.recheck(project.desk)


def test_the_worker_refreshes_only_after_a_change_and_a_rest(project, monkeypatch):
    assert not refresh(project.desk, *ENCODER)  # the round has made no model yet
    refresh_now(project.desk, *ENCODER, wanted=())
    revision = load_project(project.engine, 1).revision
    assert refresh(project.desk, *ENCODER)
    assert load_project(project.engine, 1).revision == revision + 1
    assert stale_parts(project.desk) == []

    start = time.time()
    project.put(project.task([(2, MAILS[5].labels[0])], text=MAILS[5].text))
    monkeypatch.setattr(time, "time", lambda: start)
    refresh(project.desk, *ENCODER)
    assert {"errors", "curve"} <= set(stale_parts(project.desk))
    monkeypatch.setattr(time, "time", lambda: start + 1e5)
    assert refresh(project.desk, *ENCODER)
    assert stale_parts(project.desk) == []
    assert not refresh(project.desk, None, NGRAMS)  # with no change, not even the encoder is touched


def test_on_a_large_project_a_command_leaves_stale_figures_to_a_running_worker(project, monkeypatch):
    monkeypatch.setattr("backend.workflow.refresh.MANY_ANSWERS", 100)
    run(project, "errors")
    project.put(project.task([(2, MAILS[5].labels[0])], text=MAILS[5].text))
    with project.desk.folder.local_lock("serve"):
        assert "--recheck" in run(project, "errors")
    assert stale_parts(project.desk, ("errors",))
    run(project, "errors")
    assert not stale_parts(project.desk, ("errors",))


def test_the_commands_work_with_the_backend_stopped(project):
    found = json.loads(run(project, "gold", "--json"))
    assert [point["labels"] for point in found["curve"]["points"]] == [25, 50, 100, 200]
    assert found["curve"]["points"][-1]["accuracy"] == found["accuracy"]
    assert (found["accuracy"]["n"], len(found["items"]), found["saving"]) == (40, 40, None)
    assert "Human ceiling" in run(project, "gold")
    assert "--recheck" in run(project, "errors")
    assert "Sent back 4 tasks" in run(project, "errors", "--recheck")
    again = json.loads(run(project, "errors", "--recheck", "--json"))
    assert (again["sent"], again["waiting"]) == (0, 4)


@pytest.mark.parametrize(("lane", "is_claimed"), [("uncertain", True), (None, False)])
def test_a_saving_is_claimed_only_for_an_order_that_the_model_chose(tmp_path, lane, is_claimed):
    project = StoredProject(tmp_path)
    # The random lane has missed all labels but one, so any mixed start beats it.
    narrow = [mail for mail in MAILS[160:] if mail.labels[0] == TEAMS[0]][:50]
    for mails, served in ((MAILS[:60], lane), (narrow, "random"), (MAILS[60:160], "audit")):
        project.put(
            *(project.task([(1, one.labels[0])], text=one.text, lane=served, suggested=TEAMS[0]) for one in mails)
        )
    refresh_now(project.desk, *ENCODER)
    found = learning_curve.review(project.desk)
    shown = repr(learning_curve.section(found, project.desk, private=False))
    assert ("50 drawn at random" in shown) == is_claimed


@pytest.mark.parametrize(
    ("config", "sentence"),
    [('<View><Image name="i" value="$text"/><Rating name="r" toName="i"/></View>', "no model"), (None, "Go on|go on")],
)
def test_a_project_with_no_model_or_no_answers_gets_a_sentence(tmp_path, config, sentence):
    project = StoredProject(tmp_path, config) if config else StoredProject(tmp_path)
    refresh_now(project.desk, *ENCODER)
    for step in (gold, label_errors, learning_curve):
        (paragraph,) = step.section(step.review(project.desk), project.desk, private=True).paragraphs
        assert any(words in paragraph for words in sentence.split("|"))
