"""A likely error on its way back to an annotator, on a real Label Studio."""

import json

from backend.demo.mails import TEAMS, generate_mails
from backend.demo.project import simulated_team
from ls_bridge.config import parse_config
from ls_bridge.results import choice_item
from tests.backend.rig import MAIL_CONFIG, add_in_settings, is_ranking, wait_for


def test_a_wrong_imported_label_is_found_and_answered_again_blind(client, backend, account):
    mails = [mail for mail in generate_mails(500) if len(mail.labels) == 1][:250]
    project, control = client.create_project("Mail with one error", MAIL_CONFIG), parse_config(MAIL_CONFIG).controls[0]
    truth = mails[0].labels[0]
    labels = [TEAMS[TEAMS.index(truth) - 2], *(mail.labels[0] for mail in mails[1:120])]
    tasks = [{"data": {"text": mail.text}} for mail in mails]
    for task, label in zip(tasks, labels, strict=False):
        task["annotations"] = [{"result": [choice_item(control, label, "imported")]}]
    client.import_tasks(project.id, tasks)
    add_in_settings(client, project, backend)
    backend.wait_until(project, lambda status: is_ranking(status) and status.model.labelled_tasks == len(labels))

    done = backend.run("errors", "--project", project.id, "--recheck", "--most", 1, "--json")
    assert done.returncode == 0, done.stderr
    [suspect] = json.loads(done.stdout)["suspects"]
    assert (suspect["given"], suspect["proposed"]) == (labels[0], truth)

    [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)

    def second_look():
        annotator.take_turn()
        backend.wait_for_a_round(project)
        return next((turn for turn in annotator.turns if turn.task == suspect["task"]), None)

    turn = wait_for(second_look)
    assert (turn.suggested, turn.answered) == (None, truth)
