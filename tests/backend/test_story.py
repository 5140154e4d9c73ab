"""The tutorial's story, from guidelines to the export, with simulated annotators on a real Label Studio."""

import csv
import re
import threading

import httpx
from playwright.sync_api import expect

from backend.demo.annotators import SimulatedAnnotator, work_together
from backend.demo.label_studio import LEAD
from backend.demo.mails import generate_mails
from backend.demo.project import fill_project
from ls_bridge.config import parse_config
from ls_bridge.exposure import pilot_round, served_blind
from tests.backend.rig import MAIL_CONFIG, add_in_settings, is_ranking, read_tasks, wait_for

LOST_PARCEL = ("Refunds", "Delivery")
FIRST_GUIDELINES = "Tag each mail with the team that should handle it."
RULE = "If the parcel has not arrived, it is Delivery, even if the customer wants money back."


class Team:
    """Until the guidelines have the rule, the first annotator files lost parcels under Refunds."""

    def __init__(self, client, project, mails, sessions):
        self.truth = {mail.text: mail.labels[-1] for mail in mails}
        self._is_lost_parcel = {mail.text: mail.labels == LOST_PARCEL for mail in mails}
        self._client, self._project = client, project
        self._knows_the_rule = False
        self.will_slip_on = set()
        self.slipped_on = None
        self._one_slip = threading.Lock()
        control = parse_config(MAIL_CONFIG).controls[0]
        self.people = [
            SimulatedAnnotator(session, project.id, control, lambda task, place=place: self._judge(place, task))
            for place, session in enumerate(sessions)
        ]

    def read_the_guidelines(self):
        self._knows_the_rule = RULE in self._client.project(self._project.id).expert_instruction

    def _judge(self, place, task):
        text = task["data"]["text"]
        if task["id"] in self.will_slip_on and self._one_slip.acquire(blocking=False):
            self.slipped_on = task["id"]
            return "Account" if self.truth[text] != "Account" else "Payment"
        return "Refunds" if place == 0 and self._is_lost_parcel[text] and not self._knows_the_rule else self.truth[text]


def test_from_a_failed_pilot_to_a_clean_export(client, backend, account, lead_page, browser, tmp_path):
    generated = generate_mails(900)
    mails = [mail for mail in generated if mail.labels == LOST_PARCEL][:55]
    mails += [mail for mail in generated if len(mail.labels) == 1][:35]
    project = fill_project(client, "Support mail (generated)", MAIL_CONFIG, mails)
    add_in_settings(client, project, backend)
    backend.wait_until(project, lambda status: is_ranking(status) and status.queue.waiting == len(mails))
    team = Team(client, project, mails, [account(number) for number in range(4)])
    login = {"username": "lead", "password": (backend.data / "dashboard-password").read_text().strip()}
    dashboard = browser.new_context(http_credentials=login, viewport={"width": 1100, "height": 900}).new_page()
    lead_page.set_default_timeout(60_000)

    def run(command, *arguments):
        done = backend.run(command, "--project", project.id, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def wait_for_text(text):
        address = f"{backend.url}/dashboard/projects/{project.id}"
        wait_for(lambda: text in httpx.get(address, auth=tuple(login.values()), trust_env=False).text)
        dashboard.goto(address)

    def wait_for_next_step(action):
        wait_for_text(f"Next: {action}")

    def answer_the_pilot(number):
        chosen = {task.id for task in read_tasks(client, project) if pilot_round(task) == number}
        assert len(chosen) == 30
        team.read_the_guidelines()
        for person in team.people[:3]:
            turns = [person.take_turn() for _ in chosen]
            assert {(turn.task, turn.suggested) for turn in turns} == {(task, None) for task in chosen}
        return chosen

    wait_for_next_step("write the guidelines")
    dashboard.get_by_text("Write the guidelines", exact=True).click()
    dashboard.fill("textarea", FIRST_GUIDELINES)
    dashboard.get_by_role("button", name="Publish to Label Studio").click()
    expect(dashboard.get_by_role("status")).to_contain_text("Published version 1")

    run("pilot", "--tasks", 30)
    first_round = answer_the_pilot(1)
    wait_for_next_step("fix the guidelines")
    pilot = dashboard.locator("#pilot")
    expect(pilot).to_contain_text("Round 1: no-go")
    expect(pilot).to_contain_text(re.compile("tells “(Refunds” from “Delivery|Delivery” from “Refunds)”"))
    expect(pilot).to_contain_text("simulated-0@example.com chose “Refunds”")
    expect(pilot).to_contain_text("simulated-1@example.com and simulated-2@example.com chose “Delivery”")
    dashboard.screenshot(path=tmp_path / "no-go.png", full_page=True)
    lead_page.goto(backend.wait_until(project, lambda status: status.panel_is_current).panel)
    panel = lead_page.locator(".lp")
    expect(panel.locator(".lp-next")).to_contain_text("Next: fix the guidelines", timeout=60_000)
    expect(panel).to_contain_text("There are two camps")
    expect(panel).not_to_contain_text("example.com")
    lead_page.screenshot(path=tmp_path / "panel.png")

    (tmp_path / "guidelines.md").write_text(f"{FIRST_GUIDELINES}\n\n{RULE}\n")
    assert "Published version 2" in run("guidelines", "--publish", tmp_path / "guidelines.md")
    wait_for_next_step("run pilot round 2")
    dashboard.fill("input[name=tasks]", "30")
    dashboard.get_by_role("button", name="Start a round").click()
    expect(dashboard.get_by_role("status")).to_contain_text("round 2 has 30 tasks")
    wait_for(lambda: sum(pilot_round(task) == 2 and task.overlap == 3 for task in read_tasks(client, project)) == 30)
    assert not answer_the_pilot(2) & first_round
    wait_for_next_step("reopen the labels made under the old rule")
    expect(pilot).to_contain_text("Round 2: go")
    expect(pilot.locator("tr")).to_have_count(3)

    dashboard.fill("input[name=reviewers]", LEAD)
    dashboard.locator("#adjudication").get_by_role("button", name="Save").click()
    assert "Reopened" in run("guidelines", "--old", "Refunds", "--reopen")
    team.will_slip_on = {task.id for task in read_tasks(client, project) if served_blind(task)}

    def is_all_labelled():
        for person in reversed(team.people):  # the newcomer is the one who can be served the reopened tasks
            person.take_turn()
        work_together(team.people[::-1], 12)
        queue = backend.wait_until(project, bool).queue
        return not (queue.open or queue.rechecks) and queue.audit_complete == len(team.will_slip_on)

    wait_for(is_all_labelled, 300)
    wait_for_next_step("give verdicts on 1 task")
    [disputed] = [task for task in read_tasks(client, project) if task.id == team.slipped_on]
    lead_page.goto(dashboard.get_by_role("link", name="Open the Disagreements tab").get_attribute("href"))
    lead_page.get_by_text(disputed.data["text"]).click()
    lead_page.get_by_role("button", name=re.compile("create.*annotation", re.IGNORECASE)).first.click()
    lead_page.locator(f"input[name={team.truth[disputed.data['text']]}]").click()
    with lead_page.expect_response(lambda reply: reply.request.method == "POST" and "/annotations" in reply.url):
        lead_page.get_by_role("button", name=re.compile("^submit", re.IGNORECASE)).first.click()

    wait_for_text("has settled 1 task")
    dashboard.screenshot(path=tmp_path / "done.png", full_page=True)
    with dashboard.expect_download() as download:
        dashboard.get_by_role("button", name="Download").click()
    run("export", "--out", tmp_path / "labels.csv")
    exported = (tmp_path / "labels.csv").read_bytes()
    assert download.value.path().read_bytes() == exported
    rows = list(csv.DictReader(exported.decode("utf-8-sig").splitlines()))
    assert {row["text"]: row["label"] for row in rows} == team.truth
    assert [row["text"] for row in rows if row["source"] == "verdict"] == [disputed.data["text"]]
    assert {int(row["task_id"]) for row in rows if row["split"] == "test"} == team.will_slip_on
    assert {row["guideline_version"] for row in rows if row["text"] in {mail.text for mail in mails[:55]}} == {"2"}
    dashboard.context.close()
