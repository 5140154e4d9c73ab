"""Connecting and disconnecting, on a real Label Studio."""

import socket

import httpx
import pytest

from backend.adoption import adopt
from backend.demo.mails import Example, generate_mails
from backend.demo.project import fill_project, labelling_config, simulated_team
from backend.settings import Settings
from backend.store.changes import Changes
from backend.web.access import access_for
from ls_bridge.config import parse_config
from ls_bridge.exposure import our_rows
from ls_bridge.results import choice_item
from tests.backend.rig import MAIL_CONFIG, add_in_settings, is_ranking, mail_project, read_tasks, wait_for

[CONTROL] = parse_config(MAIL_CONFIG).controls


def settings_of(client, project):
    now = client.project(project.id)
    overlaps = {task.overlap for task in read_tasks(client, project)}
    return now.sampling, now.model_version, client.connections(project.id), client.webhooks(project.id), overlaps


def test_adding_the_address_is_all_that_a_lead_does(client, backend, account):
    project, mails = mail_project(client, 60)
    add_in_settings(client, project, backend, title="My model")
    status = backend.wait_until(project, is_ranking)

    now = client.project(project.id)
    connection, [webhook] = client.connections(project.id)[0], client.webhooks(project.id)
    assert now.sampling == "Uncertainty sampling"
    assert now.model_version == connection.title == connection.model_version == "labelproof"
    assert webhook.headers["Authorization"].startswith("Bearer ")
    assert "Sequential sampling" in status.changes[0]
    assert "My model" in status.changes[1]
    assert status.problems == []
    [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)
    assert annotator.take_turn().suggested is not None
    assert backend.run("doctor", "--project", project.id).returncode == 0


def test_a_project_that_ranked_before_us_does_not_run_dry_as_we_take_over(client, backend, account):
    project, mails = mail_project(client, 20)
    client.update_project(project.id, sampling="Uncertainty sampling")
    first, second = simulated_team([account(0), account(1)], project, mails, slip_rate=0)
    with backend.data_folder.project_lock(project.id):  # so that no round comes between the steps
        add_in_settings(client, project, backend)
        assert first.next_task()["predictions"]
        changes, access = Changes(backend.engine, project.uid), access_for(Settings(), backend.data_folder)
        adopt(client, client.project(project.id), changes, access)
        assert second.next_task()


@pytest.mark.parametrize("way_out", ["command", "settings page"])
def test_disconnecting_puts_everything_back_and_keeps_the_work(client, backend, account, way_out):
    project, mails = mail_project(client, 80)
    before = settings_of(client, project)
    for _ in range(2):
        assert backend.run("connect", "--project", project.id).returncode == 0
    backend.wait_until(project, is_ranking)
    team = simulated_team([account(0), account(1)], project, mails, slip_rate=0)
    for annotator in team * 6:
        annotator.take_turn()
    backend.wait_until(project, lambda status: "overlap" in " ".join(status.changes))
    rows = sum(len(task.predictions) for task in read_tasks(client, project))

    if way_out == "command":
        add_in_settings(client, project, backend, title="Added twice")
        assert backend.run("disconnect", "--project", project.id).returncode == 0
    else:
        for connection in client.connections(project.id):
            client.delete_connection(connection.id)
    status = backend.wait_until(project, lambda status: not status.connected)

    assert settings_of(client, project) == before
    assert status.changes == []
    tasks = read_tasks(client, project)
    assert sum(len(task.annotations) for task in tasks) == 12
    assert all(task.is_labeled == bool(task.annotations) for task in tasks)
    assert sum(len(task.predictions) for task in tasks) >= rows


def test_the_first_model_uses_all_twenty_earlier_labels(client, backend):
    project = client.create_project("With a past", MAIL_CONFIG)
    mails = generate_mails(50)
    answered = [
        {"data": {"text": mail.text}, "annotations": [{"result": [choice_item(CONTROL, mail.labels[0], "a")]}]}
        for mail in mails[:20]
    ]
    client.import_tasks(project.id, answered + [{"data": {"text": mail.text}} for mail in mails[20:]])
    add_in_settings(client, project, backend)
    status = backend.wait_until(project, is_ranking)
    assert (status.model.number, status.model.labelled_tasks) == (1, 20)
    assert status.team.suggestions == 0
    assert not any(task.predictions for task in read_tasks(client, project) if task.annotations)


def test_imported_predictions_stay_the_suggestions_until_the_lead_switches(client, backend, account):
    project = client.create_project("With predictions", MAIL_CONFIG)
    mails = [mail for mail in generate_mails(80) if mail.labels == ("Delivery",)]
    theirs = [{"model_version": "theirs", "result": [choice_item(CONTROL, "Account", "p")]}]
    client.import_tasks(project.id, [{"data": {"text": mail.text}, "predictions": theirs} for mail in mails])
    add_in_settings(client, project, backend)
    backend.wait_until(project, lambda status: status.model)
    [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)
    assert annotator.take_turn().suggested == "Account"
    status = backend.wait_until(project, lambda status: status.team.edited == 1)
    assert '"theirs"' in status.problems[0]
    assert client.project(project.id).sampling == "Sequential sampling"
    assert not any(our_rows(task) for task in read_tasks(client, project))

    client.update_project(project.id, model_version="labelproof")
    assert backend.wait_until(project, is_ranking).problems == []
    assert "Delivery" in {annotator.take_turn().suggested for _ in range(5)}
    assert backend.run("disconnect", "--project", project.id).returncode == 0
    assert client.project(project.id).model_version == "theirs"


def test_an_overlap_that_the_lead_set_is_never_lowered(client, backend, account):
    project, mails = mail_project(client, 40)
    client.update_project(project.id, maximum_annotations=2)
    add_in_settings(client, project, backend)
    backend.wait_until(project, is_ranking)
    [alone] = simulated_team([account(0)], project, mails, slip_rate=0)
    for _ in range(12):
        alone.take_turn()
    wait_for(lambda: alone.take_turn().suggested is None)
    backend.wait_until(project, lambda status: status.queue.audit_served)
    assert backend.run("disconnect", "--project", project.id).returncode == 0
    assert {(task.overlap, task.is_labeled) for task in read_tasks(client, project)} == {(2, False)}


def test_a_sampling_that_the_lead_chooses_is_respected_and_named(client, backend):
    project, _ = mail_project(client, 10)
    add_in_settings(client, project, backend)
    backend.wait_until(project, is_ranking)
    client.update_project(project.id, sampling="Sequential sampling")
    backend.wait_until(project, lambda status: "sequential" in " ".join(status.problems))
    assert client.project(project.id).sampling == "Sequential sampling"
    client.update_project(project.id, sampling="Uniform sampling")
    assert backend.wait_until(project, is_ranking).problems == []


def test_two_projects_share_nothing_between_their_models(client, backend, account):
    texts = [f"{words} {number}" for number in range(20) for words in ("a rainy day", "a fast car")]
    teams = []
    for labels in (("x", "y"), ("y", "x", "z")):
        examples = [Example(text, (labels["car" in text],)) for text in texts]
        project = fill_project(client, "One of two", labelling_config(sorted(labels), "Which?"), examples)
        add_in_settings(client, project, backend)
        teams += [(project, *simulated_team([account(0)], project, examples, slip_rate=0))]
    for project, annotator in teams:
        for task in read_tasks(client, project)[:14]:
            annotator.submit({"id": task.id, "predictions": []}, annotator.judge({"data": task.data}))
    for project, _ in teams:
        backend.wait_until(project, lambda status: status.model and status.model.labelled_tasks >= 10)
    suggested = []
    for project, _ in teams:
        tasks = [{"id": 10**6, "data": {"text": "a very fast car"}}]
        body = {"tasks": tasks, "project": project.uid, "label_config": project.label_config}
        suggested += httpx.post(f"{backend.url}/predict", json=body).json()["results"][0]["result"][0]["value"][
            "choices"
        ]
    assert suggested == ["y", "x"]


def test_a_project_that_no_learner_fits_is_left_as_it_is_and_told_why(client, backend):
    project = fill_project(
        client, "By region", MAIL_CONFIG.replace('"single"', '"single" perRegion="true"'), generate_mails(5)
    )
    add_in_settings(client, project, backend)
    status = backend.wait_until(project, lambda status: status.panel)
    assert (status.queue.tasks, status.model) == (5, None)
    assert "each region" in status.problems[0]
    assert client.project(project.id).sampling == "Sequential sampling"


def test_the_token_goes_to_no_address_from_a_request(client, backend):
    project, _ = mail_project(client, 5)
    with socket.create_server(("127.0.0.1", 0)) as other:
        body = {"project": project.uid, "hostname": f"http://127.0.0.1:{other.getsockname()[1]}", "access_token": "x"}
        httpx.post(f"{backend.url}/setup", json=body).raise_for_status()
        add_in_settings(client, project, backend)
        backend.wait_until(project, is_ranking)
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_with_a_password_the_whole_loop_runs_and_annotators_cannot_read_it(client, own_backend, account, lead):
    project, mails = mail_project(client, 30)
    with own_backend(LABELPROOF_PASSWORD="a long secret") as backend:
        refused = backend.run("connect", "--project", project.id, LABELPROOF_PASSWORD="wrong")
        assert (refused.returncode, "LABELPROOF_PASSWORD" in refused.stderr) == (2, True)
        connection = client.create_connection(project.id, backend.url, "Mine", ("someone", "a long secret"))
        number = backend.wait_until(project, is_ranking).model.number
        [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)
        assert annotator.take_turn().suggested is not None
        lead.post(f"/api/ml/{connection.id}/train").raise_for_status()
        backend.wait_until(project, lambda status: status.model.number > number and status.model.labelled_tasks == 1)
        [webhook] = client.webhooks(project.id)
        assert "secret" not in repr(webhook)
        assert httpx.post(webhook.url, json={"action": "ANNOTATION_CREATED"}, headers=webhook.headers).is_success
    assert "secret" not in backend.log.read_text()


def test_without_the_encoder_ngrams_serve_and_status_says_so(client, own_backend, account, tmp_path):
    project, mails = mail_project(client, 30)
    with own_backend(HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path / "empty")) as backend:
        add_in_settings(client, project, backend)
        backend.wait_until(project, is_ranking)
        [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)
        assert annotator.take_turn().suggested is not None
        assert backend.status_json(project)["model"]["encoder"] == "ngrams"
        assert "n-gram features" in backend.run("status", "--project", project.id).stdout


def test_with_pre_labelling_off_tasks_are_ranked_and_answers_count_as_blind(client, backend, account):
    project, mails = mail_project(client, 15)
    client.update_project(project.id, show_collab_predictions=False)
    add_in_settings(client, project, backend)
    backend.wait_until(project, is_ranking)
    first = min(read_tasks(client, project), key=lambda task: our_rows(task)[0].score)
    [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)
    turn = annotator.take_turn()
    assert (turn.task, turn.suggested) == (first.id, None)
    status = backend.wait_until(project, lambda status: status.annotators)
    assert status.team.suggestions == 0
    assert "Pre-labelling is off" in status.problems[0]
