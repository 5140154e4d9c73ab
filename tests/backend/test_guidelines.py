"""Versions of the guidelines, their draft, and labels under an old rule."""

import json
import re
from datetime import timedelta

import pytest
from msgspec import structs
from playwright.sync_api import expect
from typer.testing import CliRunner

from active_learning.lanes import Lane, content_of, lane_of
from backend.cli import app
from backend.demo.project import simulated_team
from backend.reporting import prepare_page
from backend.store.calls import unmet_calls
from backend.store.guidelines import Origin, load_versions, record_version
from backend.store.projects import load_project, save_state
from backend.store.votes import training_votes
from backend.workflow import guideline_text, guidelines, old_rule
from backend.workflow.versions import read_project
from ls_bridge.errors import InputError
from ls_bridge.results import votes
from tests.backend.rig import add_in_settings, mail_project, wait_for
from tests.backend.stored import REVIEWER, START, StoredProject

CONFIG = """<View><Text name="text" value="$text"/><Choices name="label" toName="text">
    <Choice value="Refunds" alias="refunds" hint="Money back for a delivered order"/><Choice value="delivery"/>
    <Choice value="account"/><Choice value="Unclear"/></Choices></View>"""
SPLIT = [(1, "refunds"), (2, "delivery"), (REVIEWER, "delivery")]


@pytest.fixture
def stored(tmp_path):
    return StoredProject(tmp_path / "data", CONFIG)


def change(stored, text, origin=Origin.LABEL_STUDIO, unwatched=0):
    """A new version, a minute after the last thing made."""
    project = structs.replace(stored.project, expert_instruction=text)
    return record_version(stored.engine, project, stored.task().created_at.timestamp(), origin, unwatched)


def text_in(lane, stem):
    texts = (f"{stem} {number}" for number in range(1000))
    return next(text for text in texts if lane_of(content_of(text), audit_share=0.1, random_share=0) == lane)


def wanted(stored):
    with stored.engine.connect() as connection:
        return {row.task: row.answers for row in connection.execute(unmet_calls(stored.project))}


def test_the_history_counts_labels_under_each_version_and_those_in_doubt(stored):
    stored.put(stored.task([(1, "refunds")]))
    assert change(stored, "") is None
    change(stored, "Tag each mail.")
    assert change(stored, "Tag  each mail.\n") is None
    stored.put(*[stored.task([(1, "refunds")]) for _ in range(3)])
    change(stored, "Lost parcels are delivery.", unwatched=200)
    stored.put(stored.task([(1, "delivery")]))

    found = guidelines.review(stored.desk)
    assert found.labels_before == 1
    assert [(era.version, era.labels, era.in_doubt) for era in found.versions] == [(1, 3, 0), (2, 1, 2)]
    assert "not running" in " ".join(guidelines.section(found, stored.desk, private=False).paragraphs)


@pytest.mark.parametrize("offset", [-3600, 3600])
def test_a_version_is_dated_by_the_servers_clock(stored, monkeypatch, offset):
    class Server:
        def project(self, _):
            return structs.replace(stored.project, expert_instruction="New")

        def time_of_last_request(self):
            return START

    now = START.timestamp() + offset
    monkeypatch.setattr("time.time", lambda: now)
    save_state(stored.engine, 1, structs.replace(load_project(stored.engine, 1).state, synced_at=now - 900))
    _, version = read_project(Server(), stored.engine, 1)
    assert 0 <= version.time - START.timestamp() <= 1
    assert version.unwatched == 900


def test_the_draft_has_hints_real_confusions_and_no_audit_text(stored):
    hard, secret = text_in(Lane.UNCERTAIN, "<script>lost</script> *parcel* TODO:"), text_in(Lane.UNCERTAIN, "Audited")
    stored.put(
        stored.task(SPLIT, text=hard),
        stored.task(SPLIT, text=hard.upper()),
        stored.task(SPLIT, text=secret, lane="audit"),
        stored.task(SPLIT, text=secret.lower()),
        stored.task(SPLIT, text=text_in(Lane.AUDIT, "Audited if imported again")),
        stored.task([(1, "account"), (2, "account")]),
    )
    draft = guideline_text.draft(stored.desk)
    assert "- **Refunds**: Money back for a delivered order" in draft
    assert re.findall(r"- (.* or .*): TODO.* (\d+) tasks", draft) == [("**delivery** or **Refunds**", "5")]
    assert "Choose **Unclear**" in draft
    assert "audited" not in draft.lower()
    with pytest.raises(InputError, match="Lines 3, 8, 9 and 13 "):
        guideline_text.from_markdown(draft)

    published = guideline_text.from_markdown(draft.replace("TODO:", ""))
    assert published.count("“&lt;script&gt;lost&lt;/script&gt; *parcel* TODO:") == 1
    assert guideline_text.with_examples(stored.desk, published) == (published, 0)
    assert guideline_text.with_examples(stored.desk, "<p>Ours</p>")[1] == 1


def test_guidelines_that_quote_an_audit_task_are_refused(stored):
    stored.put(stored.task(text="My parcel & my money are both gone for good", lane="audit"))
    with pytest.raises(InputError, match="1 audit task"):
        guidelines.publish(stored.desk, None, "<p>“my parcel &amp; my <b>money</b> are both gone for good”</p>")


def test_old_labels_are_reopened_until_they_are_answered_anew(stored):
    change(stored, "Tag each mail.")
    single, other = stored.task([(1, "refunds")]), stored.task([(1, "account")])
    audit = stored.task([(1, "refunds"), (2, "delivery")], lane="audit")
    overruled = stored.task([(1, "refunds"), (3, "account"), (REVIEWER, "account")])
    change(stored, "Lost parcels are delivery.")
    new = stored.task([(1, "refunds")])
    change(stored, "Lost parcels are delivery. An example.", Origin.EXAMPLES)
    stored.put(single, other, audit, overruled, new)

    found = old_rule.reopen(stored.desk, ["REFUNDS"])
    assert found.before == 2
    assert [(one.task, one.annotator, one.version) for one in found.labels] == [(single.id, 1, 1), (audit.id, 1, 1)]
    assert {vote.task for vote in training_votes(stored.engine, 1)} == {other.id, overruled.id, new.id}
    assert wanted(stored) == {single.id: 2, audit.id: 4}
    assert old_rule.still_open(stored.desk) == old_rule.Reopened(2, stuck=(audit.id,))
    assert not old_rule.reopen(stored.desk, ["refunds"]).labels

    def with_first_answer_updated(task):
        updated = structs.replace(task.annotations[0], updated_at=START + timedelta(days=1))
        return structs.replace(task, annotations=(updated, *task.annotations[1:]))

    stored.put(*map(with_first_answer_updated, (single, audit)))
    old_rule.ask_for_what_is_lacking(stored.engine, stored.project)
    assert wanted(stored) == {audit.id: 3}
    assert old_rule.still_open(stored.desk) == old_rule.Reopened(1)


def test_the_labels_of_regions_can_be_chosen_too(tmp_path):
    config = """<View><Image name="image" value="$text"/><RectangleLabels name="box" toName="image">
        <Label value="van"/><Label value="car"/></RectangleLabels></View>"""
    stored = StoredProject(tmp_path / "data", config)
    made = [stored.task([(1, "van")]), stored.task([(1, "car")])]
    for task, label in zip(made, ("van", "car"), strict=True):
        box = {"x": 1, "y": 1, "width": 5, "height": 5, "rectanglelabels": [label]}
        task.annotations[0].result[0].update(type="rectanglelabels", value=box)
    stored.put(*made)
    change(stored, "A minibus is a van.")
    assert [(one.task, one.version) for one in old_rule.old_labels(stored.desk, ["car"]).labels] == [(made[1].id, None)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--old", "refund"], "It has 'refunds'"),
        (["--old", "refunds", "--before", "7"], "no version 7"),
        (["--reopen"], "Name the labels"),
        (["--draft", "mine.md"], "not written"),
        (["--publish", "absent.md"], "can't be read"),
        (["--publish", "mine.md"], "not UTF-8"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(stored, tmp_path, arguments, message):
    change(stored, "Tag each mail.")
    (tmp_path / "mine.md").write_text("Miné", encoding="cp1252")
    done = CliRunner().invoke(app, ["guidelines", "--project", "1", "--data-dir", "data", *arguments])
    assert isinstance(done.exception, InputError)
    assert message in str(done.exception)
    assert (tmp_path / "mine.md").read_text(encoding="cp1252") == "Miné"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_is_read_as_notepad_saves_it(tmp_path, encoding):
    (tmp_path / "rules.md").write_text("# Règles\r\n", encoding=encoding)
    assert "<h1>Règles</h1>" in guideline_text.read_guidelines(tmp_path / "rules.md")


def test_reopening_the_disputed_tasks_does_not_flatter_agreement(stored):
    def alike():
        shared, *_ = prepare_page(stored.desk)
        return [len({vote.items[0]["value"]["choices"][0] for vote in votes(task)}) == 1 for task in shared]

    split = stored.task([(1, "refunds"), (2, "delivery")], lane="audit")
    stored.put(stored.task([(1, "account"), (2, "account")], lane="audit"), split)
    change(stored, "Lost parcels are delivery.")
    old_rule.reopen(stored.desk, ["refunds"])
    assert alike() == [False, True]
    for annotator, expected in [(3, [False, True]), (4, [True, True])]:
        split = structs.replace(split, annotations=(*split.annotations, stored.answer(annotator, "delivery")))
        stored.put(split)
        assert alike() == expected


def test_a_new_rule_reaches_annotators_and_an_old_label_is_made_again(
    own_backend, client, account, lead_page, ls_url, tmp_path
):
    project, mails = mail_project(client, 6)
    first, second = simulated_team([account(1), account(2)], project, mails, slip_rate=0)
    with own_backend(settings="[defaults]\naudit_share = 0") as backend:
        add_in_settings(client, project, backend)
        backend.wait_until(project, lambda status: status.queue.waiting == 6)
        client.update_project(project.id, expert_instruction="Tag each mail.")
        wait_for(lambda: load_versions(backend.engine, project))
        old = first.next_task()
        first.submit(old, "refunds")
        wait_for(lambda: training_votes(backend.engine, project.id))

        (backend.folder / "rules.md").write_text("# Rules\n\n- A lost parcel is **delivery**, \\<b\\>always\\</b\\>.\n")
        command = ("guidelines", "--project", project.id, "--json")
        assert "--replace" in backend.run(*command, "--publish", "rules.md").stderr
        assert json.loads(backend.run(*command, "--publish", "rules.md", "--replace").stdout)["version"] == 2
        listed = json.loads(backend.run(*command, "--old", "refunds", "--reopen").stdout)["labels"]
        assert [(one["task"], one["version"]) for one in listed] == [(old["id"], 1)]
        assert not training_votes(backend.engine, project.id)

        second.submit(second.next_task(), "account")
        backend.wait_for_a_round(project)
        while (task := second.next_task())["id"] != old["id"]:
            second.submit(task, "account")
        assert second.suggestion(task) is None
        second.submit(task, "delivery")
        votes = wait_for(
            lambda: [vote for vote in training_votes(backend.engine, project.id) if vote.task == old["id"]]
        )
        assert [json.loads(vote.result)[0]["value"]["choices"] for vote in votes] == [["delivery"]]
        assert [version.origin for version in load_versions(backend.engine, project)] == ["Label Studio", "file"]

        client.import_tasks(project.id, [{"text": "One more mail"}])
        lead_page.goto(f"{ls_url}/projects/{project.id}/data?labeling=1")
        expect(lead_page.get_by_text("A lost parcel is delivery, <b>always</b>.").first).to_be_visible(timeout=60_000)
        lead_page.screenshot(path=tmp_path / "instructions.png")
