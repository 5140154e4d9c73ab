"""The dashboard, on a real store. test_story.py drives it in a browser."""

import re
import subprocess
import time

import pytest
from flask import Flask
from msgspec import structs

from backend.dashboard import errands
from backend.dashboard.routes import add_dashboard, dashboard_password
from backend.data_folder import DataFolder
from backend.jobs import Jobs
from backend.oversight.consequences import discount
from backend.oversight.flag import judge
from backend.oversight.history import observations
from backend.reporting import prepare_page
from backend.store.calls import unmet_calls
from backend.store.guidelines import record_version
from backend.store.projects import ReportState, load_project, save_report, save_state
from backend.store.snapshots import save_snapshot
from backend.workflow.label_errors import LabelErrors, Suspect
from tests.backend.stored import StoredProject

HOSTILE = '<script>alert("x")</script>'


class Dashboard:
    def __init__(self, folder):
        self.stored = StoredProject(folder)
        app = Flask(__name__)
        add_dashboard(app, self.stored.engine, Jobs(DataFolder(folder)), self.stored.settings)
        self.web = app.test_client()
        self.login = ("anyone", dashboard_password(self.stored.settings))

    def read(self, path="projects/1"):
        reply = self.web.get(f"/dashboard/{path}", auth=self.login)
        assert reply.status_code == 200, reply.text
        return reply.text

    def submit(self, action, **fields):
        """The page must have a form for the action."""
        token = re.search(rf'action="[^"]*/{action}">\s*<input[^>]* name="token" value="(\w+)"', self.read())[1]
        reply = self.web.post(f"/dashboard/projects/1/{action}", data={"token": token, **fields}, auth=self.login)
        return self.read() if reply.status_code == 303 else reply.text

    def prepare(self):
        prepare_page(self.stored.desk)

    def called(self):
        with self.stored.engine.connect() as connection:
            return sorted((call.task, call.reason) for call in connection.execute(unmet_calls(self.stored.project)))

    def change_the_rule(self):
        stored = self.stored
        project = structs.replace(stored.project, expert_instruction="Lost parcels are delivery.")
        save_state(stored.engine, 1, structs.replace(stored.desk.stored.state, project=project))
        record_version(stored.engine, project, time.time() + 1e9)
        self.prepare()


@pytest.fixture
def dashboard(tmp_path):
    return Dashboard(tmp_path)


@pytest.mark.parametrize("path", ["", "projects/1", "projects/2", "projects/1/export"])
@pytest.mark.parametrize("login", [None, ("anyone", ""), ("anyone", "wröng")])
def test_every_page_needs_the_password_even_on_loopback(dashboard, path, login):
    reply = dashboard.web.get(f"/dashboard/{path}", auth=login)
    assert (reply.status_code, "Mail" in reply.text) == (401, False)


def test_the_password_is_made_once_and_is_for_the_owner_alone(dashboard, tmp_path):
    file = tmp_path / "dashboard-password"
    assert file.read_text().strip() == dashboard.login[1] == dashboard_password(dashboard.stored.settings)
    assert (len(dashboard.login[1]) > 30, file.stat().st_mode & 0o077) == (True, 0)


def test_another_sites_form_changes_nothing(dashboard):
    reply = dashboard.web.post("/dashboard/projects/1/choose", data={"canary_percent": "5"}, auth=dashboard.login)
    assert (reply.status_code, dashboard.stored.desk.choices.canary_rate) == (403, 0)


def test_turning_canaries_on_tells_of_label_studios_export_and_a_bad_rate_is_refused(dashboard):
    dashboard.prepare()
    assert "labelproof_not_votes" in dashboard.submit("choose", canary_percent="5")
    assert "canary_rate can&#39;t be" in dashboard.submit("choose", canary_percent="50")
    assert dashboard.stored.desk.choices.canary_rate == 0.05


def test_a_pilot_round_is_started_and_ended(dashboard):
    dashboard.stored.put(*(dashboard.stored.task() for _ in range(9)))
    dashboard.prepare()
    assert "round 1 has 2 tasks" in dashboard.submit("start-pilot", tasks="2", annotators="2")
    assert [reason for _, reason in dashboard.called()] == ["pilot"] * 2
    dashboard.prepare()
    assert "round has ended" in dashboard.submit("stop-pilot")
    assert dashboard.called() == []


def test_likely_errors_are_sent_back_once(dashboard):
    stored = dashboard.stored
    stored.put(doubted := stored.task([(1, "Refunds")]), stored.task([(1, "Refunds")]))
    save_snapshot(stored.engine, 1, LabelErrors((Suspect(doubted.id, "Refunds", "Delivery", 0.9, False),), 2))
    dashboard.prepare()
    assert "Sent back 1 task," in dashboard.submit("recheck")
    assert "Sent back 0 tasks," in dashboard.submit("recheck")
    assert dashboard.called() == [(doubted.id, "likely error")]


@pytest.mark.parametrize("many_tasks", [5000, 0], ids=["in the web process", "in another"])
def test_old_labels_are_reopened(dashboard, monkeypatch, many_tasks):
    monkeypatch.setattr(errands, "_MANY_TASKS", many_tasks)
    stored = dashboard.stored
    stored.put(*(made := [stored.task([(1, label)]) for label in ("Refunds", "Delivery", "Account")]))
    dashboard.change_the_rule()
    assert "has no label &#39;Réfund&#39;" in dashboard.submit("reopen", labels="Réfund")
    assert "Reopened: 2 labels on 2 tasks" in dashboard.submit("reopen", labels=["Refunds", "Delivery"])
    assert dashboard.called() == [(task.id, "old rule") for task in made[:2]]


def test_a_large_download_is_the_same_from_another_process_and_a_failure_is_no_short_file(dashboard, monkeypatch):
    stored = dashboard.stored
    stored.put(*(stored.task([(1, "Refunds")], text=f"{number} {'ü' * 100_000}") for number in range(3)))
    here = dashboard.read("projects/1/export")
    monkeypatch.setattr(errands, "_MANY_TASKS", 0)
    assert dashboard.read("projects/1/export") == here
    monkeypatch.setattr(errands, "__name__", "no_such_module")
    with pytest.raises(subprocess.CalledProcessError):
        dashboard.read("projects/1/export")


def test_a_stamper_stands_first_with_evidence_and_links_and_names_stay_text(dashboard):
    stored = dashboard.stored
    assert "being read" in dashboard.read()
    state = load_project(stored.engine, 1).state
    save_state(stored.engine, 1, structs.replace(state, project=structs.replace(stored.project, title=HOSTILE)))
    save_report(stored.engine, 1, ReportState(names={1: "careful", 2: "also careful", 3: HOSTILE}))
    stored.put(
        *(
            stored.task(
                [(who, "Refunds" if who == 3 or place % 3 else "Delivery")],
                text=f"{HOSTILE} {who} {place}",
                lane="uncertain",
                suggested="Refunds",
                confidence=0.66,
            )
            for place in range(90)
            for who in (1, 2, 3)
        ),
        stored.task([(1, "Refunds"), (2, "Delivery")], text=HOSTILE, lane="audit", suggested="Refunds"),
    )
    discount(stored.desk.mirror, judge(observations(stored.engine, 1)))
    dashboard.prepare()

    page, index = dashboard.read(), dashboard.read("")
    assert "<script" not in page + index
    first, *others = page.split('class="card person')[1:]
    for expected in ("Flagged", "Changed 0 of 90 suggestions", "/projects/1/data?task="):
        assert expected in first
    assert ["Flagged" in card for card in others] == [False, False]
    assert re.search(r"Figures from \d+ seconds? ago", page)
    assert "Flagged" in index


def test_links_lead_to_the_address_that_browsers_can_reach(dashboard):
    stored = dashboard.stored
    stored.settings = structs.replace(stored.settings, label_studio_public_url="https://labels.example.com/")
    assert stored.desk.server == "https://labels.example.com"
