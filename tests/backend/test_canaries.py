"""Canaries and the flag, on a real Label Studio."""

import json

import pytest
from sqlalchemy import select

from backend.demo.annotators import stamper, work_together
from backend.demo.project import simulated_team
from backend.store.schema import ledger
from backend.store.votes import DISCOUNT, training_votes
from ls_bridge.exposure import our_rows
from ls_bridge.results import votes
from tests.backend.rig import add_in_settings, is_ranking, labelled_project, read_tasks, wait_for


def canaries_of(backend, project):
    """For each task that got a canary, the wrong label."""
    query = select(ledger).where(ledger.c.project_uid == project.uid, ledger.c.lane == "canary")
    with backend.engine.connect() as connection:
        return {row.task: row.result[0]["value"]["choices"][0] for row in connection.execute(query)}


def with_canaries(client, backend, size):
    project, mails = labelled_project(client, labelled=150, size=150 + size)
    add_in_settings(client, project, backend)
    backend.wait_until(project, lambda status: is_ranking(status) and status.model.labelled_tasks >= 140)
    told = backend.run("set", "--project", project.id, "canary_rate=20%")
    assert "Label Studio's own export" in told.stdout, told.stderr
    return project, mails


def test_a_stamper_misses_canaries_is_flagged_and_is_kept_out_of_the_labels(client, backend, account, lead, tmp_path):
    project, mails = with_canaries(client, backend, 250)
    careful, careless = simulated_team([account(0), account(1)], project, mails, slip_rate=0)
    careless.judge = stamper(careless.control, careless.judge)
    careful.take_turn()
    assert (
        "two people"
        in backend.wait_until(
            project, lambda status: status.team.suggestions or status.queue.audit_served
        ).canaries.paused
    )
    assert not canaries_of(backend, project)

    def is_caught():
        for annotator in (careless, careless, careless, careful):
            assert annotator.take_turn()
        status = backend.wait_until(project, bool)
        return status.canaries.missed and any(person.flagged for person in status.annotators)

    wait_for(is_caught, 240)
    assert backend.run("set", "--project", project.id, "canary_rate=0").returncode == 0
    backend.wait_for_a_round(project)
    backend.wait_until(project, lambda status: "stamped" in status.queue.rechecks)
    wait_for(lambda: careful.take_turn() and not backend.wait_until(project, bool).queue.rechecks, 240)

    wrong = canaries_of(backend, project)
    missed = {turn.task for turn in careless.turns if turn.suggested and turn.suggested == wrong.get(turn.task)}
    assert missed
    second_looks = [turn for turn in careful.turns if turn.task in missed]
    assert sorted(turn.task for turn in second_looks) == sorted(missed)
    assert all(turn.suggested is None and turn.answered != wrong[turn.task] for turn in second_looks)

    def ordinary(annotator):
        return [turn for turn in annotator.turns if turn.suggested not in (None, wrong.get(turn.task))]

    backend.wait_until(project, lambda status: status.team.suggestions == len(ordinary(careful) + ordinary(careless)))
    people = {person["name"]: person for person in backend.status_json(project)["annotators"]}
    accused, innocent = people["simulated-1@example.com"], people["simulated-0@example.com"]
    assert (accused["flagged"], innocent["flagged"]) == (True, False)
    assert (accused["catch_rate"]["value"], accused["catch_rate"]["n"]) == (0, len(missed))
    assert "Changed 0 of" in accused["evidence"]

    theirs = [vote for vote in training_votes(backend.engine, project.id) if vote.annotator == accused["id"]]
    assert not missed & {vote.task for vote in theirs}
    assert {vote.weight for vote in theirs if vote.task == ordinary(careless)[-1].task} == {DISCOUNT}

    def marked():
        return [task for task in read_tasks(client, project) if task.data.get("labelproof_not_votes")]

    wait_for(lambda: {task.id for task in marked() if task.data.get("labelproof_canary") == "missed"} == missed)
    assert all([vote.completed_by for vote in votes(task)] == [innocent["id"]] for task in marked())
    export = tmp_path / "export.json"
    export.write_bytes(lead.get(f"/api/projects/{project.id}/export?exportType=JSON").content)
    assert backend.run("consensus", export, "--out", tmp_path / "labels.csv").returncode == 0
    chosen = dict(line.split(",")[:2] for line in (tmp_path / "labels.csv").read_text().splitlines())
    assert {task: chosen[str(task)] for task in missed} == {turn.task: turn.answered for turn in second_looks}
    report = json.loads(backend.run("agree", export, "--json").stdout)["controls"][0]
    assert not missed & {int(example["item"]) for example in report["disagreements"]}


def test_a_canary_looks_like_any_suggestion_and_is_withdrawn_on_disconnect(client, backend, account):
    project, mails = with_canaries(client, backend, 70)
    team = simulated_team([account(0), account(1)], project, mails, slip_rate=0)

    def waiting_canary():
        wrong = canaries_of(backend, project)
        for task in read_tasks(client, project):
            if not task.annotations and task.id in wrong and label_on(task) == wrong[task.id]:
                return task
        work_together(team, 2)
        backend.wait_for_a_round(project)
        return None

    def label_on(task):
        return our_rows(task)[-1].items[0]["value"]["choices"][0]

    canary = wait_for(waiting_canary)
    row = our_rows(canary)[-1]
    rows = [row for task in read_tasks(client, project) if task.id != canary.id for row in our_rows(task) if row.items]
    nearest = min(rows, key=lambda other: abs(other.score - row.score))
    assert row.score == pytest.approx(nearest.score, abs=1e-6)
    assert (row.items[0].keys(), len(row.items[0]["id"])) == (nearest.items[0].keys(), len(nearest.items[0]["id"]))
    assert label_on(canary) != team[0].judge({"data": canary.data})

    assert backend.run("disconnect", "--project", project.id).returncode == 0
    [after] = [task for task in read_tasks(client, project) if task.id == canary.id]
    assert label_on(after) == team[0].judge({"data": canary.data})
