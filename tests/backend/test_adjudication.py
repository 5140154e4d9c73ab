"""Which tasks need a verdict, and the tabs that show them."""

import json
import re
import time

import pytest
from msgspec import structs
from playwright.sync_api import expect

from backend.aftercare import Aftercare
from backend.choices import Choices
from backend.connecting import disconnect
from backend.data_folder import DataFolder
from backend.demo.label_studio import LEAD
from backend.desk import Desk
from backend.queue.overlap import Overlaps
from backend.settings import Settings
from backend.store.calls import Reason, record_calls
from backend.store.changes import Changes
from backend.store.database import open_store
from backend.store.projects import ProjectState, save_state
from backend.store.snapshots import save_snapshot
from backend.workflow import adjudication, disputes
from backend.workflow.data_set import DataSet
from backend.workflow.disputes import Docket
from backend.workflow.export import export_bytes
from backend.workflow.label_errors import LabelErrors, Suspect
from ls_bridge.client import Client
from ls_bridge.columns import own_data
from ls_bridge.errors import ServerError
from ls_bridge.sync import Position, sync
from tests.backend.ballot_box import BOXES, MIXED, TOPICS, BallotBox, box, item
from tests.backend.rig import read_tasks
from tests.backend.stored import REVIEWER


def docket_of(stored):
    docket = Docket(stored.desk.mirror, "unclear")
    docket.refresh()
    return docket


def rows(docket):
    return [(one.task, one.agreement and round(one.agreement, 2), one.votes) for one in docket.disputes]


def test_finished_tasks_without_a_verdict_are_listed_worst_first(tmp_path):
    stored = BallotBox(tmp_path / "data", TOPICS)
    mild = stored.add((1, "Refunds"), (2, "Delivery"), (3, "Delivery"))
    missed = stored.add((1, "Account"), lane="canary", suggested="Account")
    split = stored.add((1, "Refunds"), (2, "Delivery"))
    unclear = stored.add((1, "UNCLEAR"), (2, "UNCLEAR"))
    outdated, empty = stored.add((1, "Refunds")), stored.add((1, []))
    record_calls(stored.engine, stored.project, Reason.OLD_RULE, {outdated.id: 2}, void_before=time.time() + 1e9)
    stored.add((1, "Refunds"), (2, "Refunds"))
    stored.add((1, "Refunds"), (2, "Delivery"), overlap=3, is_labeled=False)
    stored.add((1, "Refunds"), (2, "Delivery"), (REVIEWER, "Account"))
    assert rows(docket_of(stored)) == [
        (split.id, 0, "Delivery (1), Refunds (1)"),
        (unclear.id, 0, "UNCLEAR (2)"),
        (mild.id, 0.33, "Delivery (2), Refunds (1)"),
        *((task.id, None, "no answer that counts") for task in (missed, outdated, empty)),
    ]
    found = adjudication.review(stored.desk)
    assert (found.waiting, found.verdicts) == (adjudication.Waiting(2, 1, 3), 1)
    public, private = (str(adjudication.section(found, stored.desk, private=flag)) for flag in (False, True))
    assert "2 tasks on which people disagree" in public
    assert ("reviewer@" in public, "reviewer@" in private) == (False, True)


def test_any_control_can_be_in_dispute(tmp_path):
    stored = BallotBox(tmp_path / "data", MIXED)
    topic = item("topic", "choices", ["Refunds"])
    stars = stored.add((1, [topic, item("stars", "rating", 4)]), (2, [topic, item("stars", "rating", 5)]))
    tags = stored.add((1, [topic, item("tags", "choices", ["a"])]), (2, [topic, item("tags", "choices", ["a", "b"])]))
    unclear = stored.add((1, [topic, item("tags", "choices", ["Unclear"])]))
    stored.add((1, [topic]), (2, [topic]))
    assert rows(docket_of(stored)) == [
        (unclear.id, 0, "tags: Unclear (1)"),
        (tags.id, 0.33, "tags: a (1), a + b (1)"),  # MASI: half of the choices, and two thirds for a subset
        (stars.id, 0.75, "stars: 4 (1), 5 (1)"),
    ]


def test_regions_are_in_dispute_when_missed_or_labelled_differently(tmp_path):
    stored = BallotBox(tmp_path / "data", BOXES)
    stored.add((1, []), (2, []))
    assert rows(docket_of(stored)) == []
    stored.add((1, [box("cat", 10)]), (2, [box("cat", 11)]))
    missed = stored.add((1, [box("cat", 10), box("dog", 60)]), (2, [box("cat", 11)]))
    named = stored.add((1, [box("cat", 10)]), (2, [box("dog", 11)]))
    unclear = stored.add((1, [box("unclear", 10)]))
    assert rows(docket_of(stored)) == [
        (named.id, 0, "1 region, 1 labelled differently"),
        (unclear.id, 0, "a region is marked unclear"),
        (missed.id, 0.5, "2 regions, 1 not found by all"),
    ]


def test_only_tasks_whose_answers_changed_are_read_again(tmp_path, monkeypatch):
    stored = BallotBox(tmp_path / "data", TOPICS)
    first, second = (stored.add((1, "Refunds"), (2, "Delivery")) for _ in range(2))
    docket, read, ballots = docket_of(stored), [], disputes.ballots
    monkeypatch.setattr(disputes, "ballots", lambda *given: read.extend(found := list(ballots(*given))) or found)
    stored.put(structs.replace(second, annotations=(second.annotations[0], stored.answer(2, "Account"))))
    docket.refresh()
    assert [ballot.task.id for ballot in read] == [second.id]
    assert rows(docket) == [(first.id, 0, "Delivery (1), Refunds (1)"), (second.id, 0, "Account (1), Refunds (1)")]


def test_a_task_that_was_just_called_back_waits_one_round_for_the_queue(tmp_path, monkeypatch):
    monkeypatch.setattr("backend.data_manager.review_tabs._REST_FACTOR", 0)
    stored = BallotBox(tmp_path / "data", TOPICS)
    aftercare = Aftercare(None, stored.desk.mirror)  # with nothing to show, the server is not asked
    assert not aftercare.run(Choices())
    stored.add((1, "Account"), lane="canary", suggested="Account")
    assert aftercare.run(Choices(columns=False))
    assert adjudication.review(stored.desk).waiting.total == 0


class CannotMerge(Client):
    def set_column(self, *_):
        raise ServerError("Can't find 'add_data_field' in registered actions", 400)


class Review:
    """A project on the server with simulated votes, and the steps of a round that keep its tabs."""

    def __init__(self, folder, client, lead, people):
        self.client, self.lead = client, lead
        self.project = client.create_project("Disputed mail (generated)", TOPICS)
        votes = {
            "agreed": ["Refunds", "Refunds"],
            "mild": ["Refunds", "Delivery", "Delivery"],
            "split": ["Refunds", "Delivery"],
            "unclear": ["UNCLEAR"],
            "doubted": ["Account"],
            "fresh": [],
        }
        self.data = [{"text": f"Mail: {name}", "scan": f"s3://mail/{name} 1.png", "n": [1, 2.5]} for name in votes]
        given = [
            [
                {"result": [item("topic", "choices", [label])], "completed_by": who, "ground_truth": False}
                for who, label in zip(people, labels, strict=False)
            ]
            for labels in votes.values()
        ]
        client.import_tasks(
            self.project.id, [{"data": d, "annotations": a} for d, a in zip(self.data, given, strict=True)]
        )
        self.ids = dict(zip(votes, (task.id for task in read_tasks(client, self.project)), strict=True))
        self.engine = open_store(DataFolder(folder).create())
        reviewers = {user.email: user.id for user in client.users() if user.email == LEAD}
        state = ProjectState(project=self.project, server=client.url, position=Position(None, ()), reviewers=reviewers)
        save_state(self.engine, self.project.id, state)
        self.desk = Desk.open(self.engine, Settings(data_dir=str(folder)), self.project.id)
        self.restart(client)

    def restart(self, client):
        self.aftercare = Aftercare(client, self.desk.mirror)

    def round(self, **choices):
        sync(self.client, self.project.id, self.desk.mirror, Position())
        while self.aftercare.run(Choices(**choices)):
            time.sleep(0.01)

    def tabs(self):
        return {tab.title: tab for tab in self.client.tabs(self.project.id)}

    def shown(self, title="Disagreements"):
        reply = self.lead.get("/api/tasks", params={"project": self.project.id, "view": self.tabs()[title].id})
        return [task["data"]["text"].removeprefix("Mail: ") for task in reply.raise_for_status().json()["tasks"]]

    def cells(self):
        tasks = read_tasks(self.client, self.project)
        assert [own_data(task) for task in tasks] == self.data
        filled = ([value for key, value in task.data.items() if value and key not in own_data(task)] for task in tasks)
        return {name: sorted(values) for name, values in zip(self.ids, filled, strict=True) if values}


@pytest.fixture
def review(tmp_path, client, lead, account):
    people = [account(number).get("/api/current-user/whoami").json()["id"] for number in range(3)]
    return Review(tmp_path / "data", client, lead, people)


def test_the_tabs_follow_the_answers_and_leave_the_project_as_it_was(review, client, token):
    project, ids = review.project, review.ids
    review.round()
    assert list(review.tabs()) == ["Default", "Disagreements"]
    assert (len(review.shown("Default")), review.shown()[2:]) == (6, ["mild"])
    assert review.cells() == {
        "mild": ["0.33", "Delivery (2), Refunds (1)"],
        "split": ["0.00", "Delivery (1), Refunds (1)"],
        "unclear": ["0.00", "UNCLEAR (1)"],
    }

    # A reopened task shows no votes, and its blank cells break neither filter nor order.
    record_calls(review.engine, project, Reason.THIRD_OPINION, {ids["split"]: 3})
    Overlaps(client, review.desk.mirror, Changes(review.engine, project.uid)).settle([10**6])
    assert "split" not in review.cells()
    review.round()
    assert (review.shown(), list(review.cells())) == (["unclear", "mild"], ["mild", "unclear"])

    # The lead's own settings stay, and a deleted tab comes back behind the others.
    tab = review.tabs()["Disagreements"]
    client.update_tab(project.id, tab.id, tab.data | {"title": "Mine"})
    review.restart(CannotMerge(client.url, token))
    review.round(columns=False)
    assert list(review.tabs()) == ["Default", "Mine"]
    assert review.shown("Mine") == ["mild", "unclear"]
    assert "Columns can't be written" in review.aftercare.problem
    client.delete_tab(tab.id)
    client.delete_tab(review.tabs()["Default"].id)
    review.restart(CannotMerge(client.url, token))
    save_snapshot(review.engine, project.id, LabelErrors((Suspect(ids["doubted"], "Account", "Refunds", 0.9, False),)))
    review.round()
    assert list(review.tabs()) == ["Default", "Disagreements", "Likely errors"]
    assert (review.shown(), review.shown("Likely errors")) == (["mild", "unclear"], ["doubted"])

    review.restart(client)
    review.round(columns=False)
    assert (review.shown(), review.cells()) == (["mild", "unclear"], {})
    review.round()
    assert review.shown() == ["unclear", "mild"]
    disconnect(client, review.engine, project, review.desk.settings)
    assert (list(review.tabs()), review.cells()) == (["Default"], {})


def test_verdicts_given_in_the_browser_empty_the_tab_and_reach_an_export_that_imports(
    review, client, lead, lead_page, tmp_path
):
    page, ids = lead_page, review.ids
    page.set_default_timeout(60_000)
    suspects = (
        Suspect(ids["agreed"], "Refunds", "Account", 0.6, True),
        Suspect(ids["doubted"], "Account", "Refunds", 0.9, False),
    )
    save_snapshot(review.engine, review.project.id, LabelErrors(suspects))
    review.round()
    assert review.shown("Likely errors") == ["agreed", "doubted"]
    page.goto(adjudication.review(review.desk).url)
    expect(page.get_by_text("Delivery (2), Refunds (1)")).to_be_visible(timeout=60_000)
    expect(page.get_by_text("Mail: agreed")).to_have_count(0)
    page.screenshot(path=tmp_path / "disagreements.png")

    def submit():
        with page.expect_response(lambda reply: reply.request.method == "POST" and "/annotations" in reply.url):
            page.get_by_role("button", name=re.compile("^submit", re.IGNORECASE)).first.click()

    page.get_by_text("Mail: mild").click()
    page.locator("[class*=annotation-button__trigger]").first.click()
    page.screenshot(path=tmp_path / "task.png")
    page.get_by_text("Duplicate Annotation").click()
    submit()
    page.goto(f"{adjudication.review(review.desk).url}&task={ids['split']}")
    expect(page.locator("input[name=Delivery]")).to_be_checked(timeout=60_000)
    page.get_by_role("button", name=re.compile("create.*annotation", re.IGNORECASE)).first.click()
    page.locator("input[name=Account]").click()
    submit()
    review.round()
    assert review.shown() == ["unclear"]
    page.goto(f"{client.url}/projects/{review.project.id}/data?tab={review.tabs()['Likely errors'].id}")
    expect(page.get_by_text("test set: 0.60")).to_be_visible(timeout=60_000)
    page.screenshot(path=tmp_path / "errors.png")
    review.round(columns=False)
    page.goto(adjudication.review(review.desk).url)
    expect(page.get_by_text("Mail: unclear")).to_be_visible(timeout=60_000)
    assert review.shown() == ["unclear"]  # the page saves a tab as it has understood it
    page.screenshot(path=tmp_path / "by-id.png")

    copy = client.create_project("Imported again", TOPICS)
    client.import_tasks(copy.id, json.loads(b"".join(export_bytes(DataSet(review.desk), "json"))))
    tasks = read_tasks(client, copy)
    assert [task.data for task in tasks] == review.data[:5]
    labels = [[one.items[0]["value"]["choices"][0] for one in task.annotations] for task in tasks]
    assert labels == [["Refunds"], ["Delivery"], ["Account"], ["UNCLEAR"], ["Account"]]
    sources = [lead.get(f"/api/tasks/{task.id}").json()["meta"]["labelproof"]["source"] for task in tasks]
    assert sources == ["consensus", "verdict", "verdict", "single", "single"]
