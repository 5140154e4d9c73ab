"""What annotators are served, on a real Label Studio."""

import time
from statistics import fmean

import pytest
from scipy.stats import entropy
from sqlalchemy import select

from backend.demo.annotators import work_together
from backend.demo.mails import Example, generate_mails
from backend.demo.project import fill_project, simulated_team
from backend.store.schema import ledger
from ls_bridge.exposure import our_rows, served_blind
from ls_bridge.results import votes
from tests.backend.rig import MAIL_CONFIG, add_in_settings, is_ranking, mail_project, read_tasks, wait_for


def connected(client, backend, size):
    project, mails = mail_project(client, size)
    add_in_settings(client, project, backend)
    backend.wait_until(project, is_ranking)
    return project, mails


def audit_tasks(client, project):
    return [task for task in read_tasks(client, project) if served_blind(task) and task.annotations]


def ledger_of(backend, project):
    with backend.engine.connect() as connection:
        return connection.execute(select(ledger).where(ledger.c.project_uid == project.uid)).all()


def test_six_annotators_flat_out_finish_a_project_and_none_is_sent_away_early(client, backend, account):
    project, mails = connected(client, backend, 200)
    team = simulated_team([account(number) for number in range(6)], project, mails, slip_rate=0.05)

    work_together(team, 170)  # raises if a Submit fails
    assert not any(annotator.ran_dry for annotator in team)

    def is_finished():
        work_together(team, 1000)
        return all(
            task.is_labeled and len(votes(task)) >= 1 + served_blind(task) for task in read_tasks(client, project)
        )

    wait_for(is_finished, 180)
    turns = [turn for annotator in team for turn in annotator.turns]
    audit = {task.id for task in audit_tasks(client, project)}
    assert len(audit) == pytest.approx(20, abs=10)
    assert all(turn.suggested is None for turn in turns if turn.task in audit)
    assisted = [turn for turn in turns if turn.suggested]
    assert len(assisted) > 0.8 * (200 - len(audit))

    backend.wait_until(project, lambda status: status.queue.open == 0 and status.team.suggestions == len(assisted))
    counted = [(person["suggestions"], person["edited"]) for person in backend.status_json(project)["annotators"]]
    seen = [[turn.suggested != turn.answered for turn in annotator.turns if turn.suggested] for annotator in team]
    assert sorted(counted) == sorted((len(edits), sum(edits)) for edits in seen)


def test_both_audit_answers_arrive_though_one_annotator_is_ten_times_slower(client, backend, account, lead):
    project, mails = connected(client, backend, 300)
    fast, slow = simulated_team([account(0), account(1)], project, mails, slip_rate=0)
    slow.take_turn()
    for _ in range(7):
        held = slow.next_task()
        for _ in range(10):
            fast.take_turn()
            time.sleep(0.1)
        slow.submit(held, slow.judge(held))
    answered = {task.id for task in audit_tasks(client, project)}
    assert 4 <= len(answered) <= 8

    # Whatever the slow one still owes comes before any new work.
    backend.wait_until(project, lambda status: status.queue.audit_served == len(answered))
    owed = sum(len(votes(task)) < 2 for task in audit_tasks(client, project))
    for annotator in [slow] * (owed + 1) + [fast] * (owed + 1):
        annotator.take_turn()
    assert all(len(votes(task)) == 2 for task in audit_tasks(client, project) if task.id in answered)

    lead.post(f"/api/ml/{client.connections(project.id)[0].id}/train").raise_for_status()
    trainable = sum(bool(task.annotations) and not served_blind(task) for task in read_tasks(client, project))
    backend.wait_until(project, lambda status: status.model.labelled_tasks == trainable)
    withheld = {entry.task for entry in ledger_of(backend, project) if entry.withheld and entry.result}
    assert answered <= withheld


def test_a_full_task_that_label_studio_left_open_is_finished(client, backend, account):
    project, mails = connected(client, backend, 12)
    [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)
    done = annotator.take_turn().task
    client.update_task(done, is_labeled=False)  # as when two Submits race, or one meets a project's deletion
    wait_for(lambda: [task.id for task in read_tasks(client, project) if task.is_labeled] == [done])


def test_a_lone_annotator_finishes_and_a_newcomer_reopens_the_audit_until_they_leave(client, own_backend, account):
    with own_backend(settings="[defaults]\nactive_minutes = 0.5") as backend:
        project, mails = connected(client, backend, 50)
        first, newcomer = simulated_team([account(0), account(1)], project, mails, slip_rate=0)
        held = newcomer.next_task()
        work_together([first], 100)
        assert len(first.turns) == 49
        assert {task.overlap for task in read_tasks(client, project)} == {1}

        newcomer.submit(held, newcomer.judge(held))
        wait_for(lambda: all(task.overlap == 2 and not task.is_labeled for task in audit_tasks(client, project)))
        assert newcomer.take_turn().suggested is None

        wait_for(lambda: all(task.is_labeled for task in read_tasks(client, project)))
        assert sorted(task.overlap for task in audit_tasks(client, project))[-2:] == [1, 2]


def test_doubtful_tasks_are_served_first_by_each_projects_measure(client, own_backend, account):
    measures = {
        "margin": lambda shares: shares[1] - shares[0],
        "entropy": entropy,
        "least_confidence": lambda shares: -shares[0],
    }
    projects = {measure: mail_project(client, 25) for measure in measures}
    tables = [f'[project.{project.id}]\nuncertainty = "{measure}"' for measure, (project, _) in projects.items()]
    with own_backend(settings="\n".join(["[defaults]\nrandom_share = 0", *tables])) as backend:
        for project, _ in projects.values():
            add_in_settings(client, project, backend)
        for measure, (project, mails) in projects.items():
            backend.wait_until(project, is_ranking)
            backend.wait_for_a_round(project)
            entries = sorted(
                (one for one in ledger_of(backend, project) if not one.withheld), key=lambda one: one.score
            )
            shares = {entry.task: sorted([*entry.probabilities.values(), 0], reverse=True) for entry in entries}
            [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)
            served = [annotator.take_turn().task for _ in range(4)]
            assert served == list(shares)[:4]
            doubts = [measures[measure](share) for share in shares.values()]
            assert fmean(doubts[:4]) > fmean(doubts[4:])


def test_copies_and_tasks_without_text_wait_until_the_end(client, backend, account):
    repeated = Example("You charged me twice and the parcel never came", ("Refunds",))
    examples = [repeated] * 50 + [Example("", ("Account",))] + generate_mails(10)
    project = fill_project(client, "Copies", MAIL_CONFIG, examples)
    add_in_settings(client, project, backend)
    backend.wait_until(project, is_ranking)
    [annotator] = simulated_team([account(0)], project, examples, slip_rate=0)
    work_together([annotator], 100)
    text_of = {task.id: task.data["text"] for task in read_tasks(client, project)}
    served = [text_of[turn.task] for turn in annotator.turns]
    assert len(served) == 61
    assert served[:5].count(repeated.text) <= 1
    assert "" not in served[:10]


def test_an_open_task_submits_after_a_retrain_and_is_judged_by_what_it_showed(client, backend, account, lead):
    project, mails = connected(client, backend, 30)
    reader, contrarian = simulated_team([account(0), account(1)], project, mails, slip_rate=0)
    held = reader.next_task()
    shown = reader.suggestion(held)
    other = next(label for label in ("Account", "Payment") if label != shown)
    client.import_tasks(project.id, [{"text": f"{held['data']['text']} {number}"} for number in range(6)])
    for task in read_tasks(client, project)[30:]:
        contrarian.submit({"id": task.id, "predictions": []}, other)
    backend.wait_until(project, lambda status: status.model.labelled_tasks >= 4)

    asked_at = []

    def is_suggested_anew():
        # Each new model's head is posted first, so on a slow server ceaseless retraining would leave no time to renew.
        if not asked_at or time.monotonic() - asked_at[-1] > 10 * len(asked_at):
            asked_at.append(time.monotonic())
            lead.post(f"/api/ml/{client.connections(project.id)[0].id}/train")
        [task] = [task for task in read_tasks(client, project) if task.id == held["id"]]
        return our_rows(task)[-1].items[0]["value"]["choices"] == [other]

    wait_for(is_suggested_anew)
    reader.submit(held, shown)
    assert backend.wait_until(project, lambda status: status.team.suggestions).team.edited == 0


def test_suggestions_far_back_in_the_queue_follow_what_the_model_has_learnt(client, backend, account):
    # The answers contradict the names, so every first suggestion is wrong.
    kinds = {"Reset my password": "Delivery", "The courier is late with parcel": "Account"}
    examples = [Example(f"{text} {number}", (label,)) for number in range(30) for text, label in kinds.items()]
    project = fill_project(client, "Contrary", MAIL_CONFIG, examples)
    add_in_settings(client, project, backend)
    backend.wait_until(project, lambda status: status.queue.waiting == 60)
    [annotator] = simulated_team([account(0)], project, examples, slip_rate=0)
    for task in [task for task in read_tasks(client, project) if not served_blind(task)][:14]:
        annotator.submit({"id": task.id, "predictions": []}, annotator.judge({"data": task.data}))

    def are_all_right():
        waiting = [task for task in read_tasks(client, project) if not task.annotations and not served_blind(task)]
        assert len(waiting) > 30
        return all(
            our_rows(task)[-1].items[0]["value"]["choices"] == [annotator.judge({"data": task.data})]
            for task in waiting
        )

    wait_for(are_all_right)


def test_the_queue_recovers_from_deleted_tasks_and_predictions_and_a_new_label(client, backend, account, lead):
    project, _ = connected(client, backend, 40)
    backend.wait_until(project, lambda status: status.queue.waiting == 40)
    for task in read_tasks(client, project)[:3]:
        client.delete_task(task.id)
    backend.wait_until(project, lambda status: status.queue.tasks == 37)

    everything = {"selectedItems": {"all": True, "excluded": []}}
    lead.post(f"/api/dm/actions?id=delete_tasks_predictions&project={project.id}", json=everything).raise_for_status()
    wait_for(lambda: all(task.predictions for task in read_tasks(client, project)))

    client.update_project(project.id, label_config=MAIL_CONFIG.replace('"Account"', '"Login"'))

    def suggested():
        return {
            item["value"]["choices"][0] for task in read_tasks(client, project) for item in our_rows(task)[-1].items
        }

    wait_for(lambda: "Account" not in suggested())
    assert "Login" in suggested()


def test_labelling_goes_on_after_a_clean_stop_despite_an_abandoned_lock(client, own_backend, account):
    with own_backend(settings="[defaults]\nreserve_minutes = 0") as backend:
        project, mails = connected(client, backend, 100)
        leaver, stayer = simulated_team([account(0), account(1)], project, mails, slip_rate=0)
        leaver.next_task()
        assert backend.stop() == 0
        assert client.project(project.id).sampling == "Uniform sampling"
        assert "stopped" in backend.status_json(project)["problems"][0]
        assert sum(bool(task.predictions) for task in read_tasks(client, project)) <= 85

        work_together([stayer], 90)
        assert not stayer.ran_dry

        backend.start()
        status = backend.wait_until(project, lambda status: is_ranking(status) and status.model.labelled_tasks > 70)
        assert (status.problems, status.team.suggestions) == ([], 0)


def test_after_a_crash_labelling_goes_on_for_as_long_as_status_said(client, own_backend, account):
    with own_backend(settings="[defaults]\nreserve_minutes = 0") as backend:
        project, mails = connected(client, backend, 100)
        leaver, stayer = simulated_team([account(0), account(1)], project, mails, slip_rate=0)
        leaver.next_task()
        waiting = backend.wait_until(project, lambda status: status.queue.waiting >= 80).queue.waiting
        backend.crash()

        work_together([stayer], 100)
        assert len(stayer.turns) == waiting - 1  # the abandoned task is the last ranked one

        backend.start()
        backend.wait_until(project, lambda status: status.queue.waiting == 100 - len(stayer.turns))
        assert stayer.take_turn()


def test_either_process_can_be_killed_alone(client, own_backend, account):
    with own_backend() as backend:
        project, mails = connected(client, backend, 20)
        [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)
        backend.processes()[1].kill()
        annotator.take_turn()
        backend.wait_until(project, lambda status: status.team.suggestions == 1)

        web, worker = backend.processes()
        web.kill()
        wait_for(lambda: client.project(project.id).sampling == "Uniform sampling")
        wait_for(lambda: not worker.is_running() or worker.status() == "zombie")
