"""Final answers, the data set's files, and predictions for new items."""

import csv
import io
import json
import math
from pathlib import Path

import pytest
from msgspec import structs
from sqlalchemy import func, insert, select

from active_learning.encoders import NGRAMS, find_encoder
from backend.files.formats import write_whole
from backend.learning.learner import Learner
from backend.store.guidelines import record_version
from backend.store.projects import save_state
from backend.store.schema import ledger, suspicions
from backend.workflow.data_set import DataSet
from backend.workflow.export import export_bytes
from ls_bridge.errors import InputError
from tests.active_learning.commands import run, write, written_rows
from tests.backend.ballot_box import BOXES, MIXED, TOPICS, BallotBox, box, item
from tests.backend.stored import REVIEWER


@pytest.fixture
def stored(tmp_path):
    return BallotBox(tmp_path / "labelproof", TOPICS)


@pytest.fixture
def trained(stored):
    stored.add((1, "Refunds"), text="I want my money back")
    stored.add((1, "Delivery"), text="Where is my parcel")
    save_state(stored.engine, 1, structs.replace(stored.desk.stored.state, encoder=NGRAMS))
    desk, source = stored.desk, find_encoder(NGRAMS)
    learner = Learner(desk.mirror, desk.question, desk.settings, source.load(), source.key)
    learner.encode_some(math.inf)
    learner.current_model()
    return stored


def lines(stored, kind="jsonl", **options):
    content = b"".join(export_bytes(DataSet(stored.desk, **options), kind))
    return json.loads(content) if kind == "json" else list(map(json.loads, content.splitlines()))


def gist(row):
    return row["answers"]["topic"], row["source"], row["status"], row["confidence"]


def test_votes_stand_on_a_question_that_the_verdict_passes_over(tmp_path):
    stored = BallotBox(tmp_path / "labelproof", MIXED)
    refunds, delivery = (item("topic", "choices", [label]) for label in ("Refunds", "Delivery"))
    stars, amount = item("stars", "rating", 4), item("sum", "number", 12)
    stored.add((1, [refunds, stars, amount]), (2, [delivery, stars]), (REVIEWER, [refunds]))
    [row] = lines(stored)
    assert (row["answers"]["topic"], row["answers"]["stars"], row["answers"].get("sum")) == ("Refunds", 4, None)
    assert row["source"] == "verdict"


def test_an_empty_verdict_loses_no_label(stored):
    stored.add((1, "Refunds"), (2, "Refunds"), (3, "Account"), (REVIEWER, []))
    assert list(map(gist, lines(stored))) == [("Refunds", "consensus", "disputed", 2.5 / 4)]


def test_a_verdict_outranks_votes_and_no_tie_or_unclear_is_sure(stored):
    stored.add((1, "Refunds"), (2, "Refunds"), (REVIEWER, "Account"))
    stored.add((1, "Refunds"), (2, "Refunds"), (3, "Account"))
    stored.add((1, "Refunds"), (2, "Account"))
    stored.add((1, "UNCLEAR"), (REVIEWER, "UNCLEAR"))
    stored.add((1, "Delivery"))
    rows = lines(stored)
    assert list(map(gist, rows)) == [
        ("Account", "verdict", "ok", 1),
        ("Refunds", "consensus", "disputed", 2.5 / 4),
        ("Account", "consensus", "tie", 0.5),
        ("UNCLEAR", "verdict", "unclear", 0),
        ("Delivery", "single", "ok", 1.5 / 2),
    ]
    assert (rows[0]["annotators"], rows[0]["reviewer"]) == (["user 1", "user 2"], f"user {REVIEWER}")


def test_a_tie_goes_to_the_more_reliable_annotator_and_stays_a_tie(stored):
    labels = ["Refunds", "Delivery", "Account"]
    votes = [[(1, labels[n % 3]), (2, labels[n % 3]), (3, labels[n // 3 % 3])] for n in range(45)]
    stored.put(*map(stored.task, [*votes, [(1, "Refunds"), (3, "Account")], [(1, "Refunds")], [(3, "Refunds")]]))
    *_, tie, careful, careless = lines(stored)
    assert gist(tie) == ("Refunds", "consensus", "tie", 0.5)
    assert careful["confidence"] > careless["confidence"]
    assert careless["answers"] == {"topic": "Refunds"}


def test_a_discounted_vote_gives_way_and_alone_halves_the_confidence(stored):
    with stored.engine.begin() as connection:
        connection.execute(insert(suspicions).values(project=1, annotator=1, start=0, end=math.inf))
    task = stored.task([(1, "Account")], lane="uncertain", suggested="Account")
    stored.put(structs.replace(task, annotations=(*task.annotations, stored.answer(2, "Refunds"))))
    stored.add((1, "Account"), lane="uncertain", suggested="Account")
    outvoted, alone = lines(stored)
    assert (gist(outvoted), outvoted["annotators"]) == (("Refunds", "single", "ok", 0.75), ["user 2"])
    assert (gist(alone), alone["assisted"]) == (("Account", "single", "discounted", 0.375), True)


def test_each_kind_of_control_gets_one_answer(tmp_path):
    stored = BallotBox(tmp_path / "data", MIXED)
    kinds = {"topic": "choices", "tags": "choices", "stars": "rating", "sum": "number", "due": "datetime"}
    votes = [
        (["Refunds"], ["a"], 1, 10, "2026-01-02"),
        (["Refunds"], ["b", "a"], 4, 20, "2026-01-02"),
        (["Delivery"], ["a", "b"], 4, 30, "2026-01-02"),
        (["Refunds"], ["b"], 5, 900, "2026-01-03"),
    ]
    stored.add(*((who, list(map(item, kinds, kinds.values(), vote))) for who, vote in enumerate(votes)))
    [row], [task] = lines(stored), lines(stored, "json")
    due = [{"datetime": "2026-01-02"}]
    assert row["answers"] == {"topic": "Refunds", "tags": ["a", "b"], "stars": 4, "sum": 25, "due": due}
    assert [one["from_name"] for one in task["annotations"][0]["result"]] == list(kinds)


def test_regions_are_fused_and_an_empty_picture_is_an_answer(tmp_path):
    stored = BallotBox(tmp_path / "data", BOXES)
    stored.add((1, [box("cat", 10), box("dog", 60)]), (2, [box("cat", 11)]), (3, [box("dog", 13)]))
    stored.add((1, []), (2, []))
    stored.add((1, [box("cat", 10)]), (2, []))
    stored.add((1, [box("dog", 40)]))
    rows = lines(stored)
    found = [[(one["rectanglelabels"], round(one["x"], 6)) for one in row["answers"]["things"]] for row in rows]
    assert found == [[(["cat"], 11)], [], [(["cat"], 10)], [(["dog"], 40)]]
    assert [row["status"] for row in rows] == ["disputed", "ok", "tie", "ok"]


@pytest.mark.parametrize("dissenter", range(3))
def test_an_answer_about_a_region_goes_by_the_majority(tmp_path, dissenter):
    asked = '<Choices name="pose" toName="photo" perRegion="true"><Choice value="sit"/><Choice value="run"/></Choices>'
    stored = BallotBox(tmp_path / "data", BOXES.replace("</View>", f"{asked}</View>"))
    poses = [item("pose", "choices", ["run" if who == dissenter else "sit"]) for who in range(3)]
    stored.add(*((who, [box("cat", 10 + who), pose | {"id": f"at-{10 + who}"}]) for who, pose in enumerate(poses)))
    stored.add(*((who, [box(label, 10)]) for who, label in enumerate(["cat", "dog", "cat", "dog"])))
    majority, even = lines(stored)
    assert (majority["answers"]["pose"][0]["choices"], majority["status"], even["status"]) == (
        ["sit"],
        "disputed",
        "tie",
    )


def test_no_test_text_is_in_train_and_the_model_labels_no_test_task(trained):
    trained.add((1, "Refunds"), (2, "Account"), text="Held out", lane="audit", suggested="Refunds")
    trained.add((1, "Refunds"), text="held  OUT")
    trained.add(text="Not served yet", lane="audit", suggested="Refunds")
    trained.add(text="not served yet", lane="uncertain", suggested="Refunds")
    trained.add(text="Where is my parcel now", lane="uncertain", suggested="Refunds")
    trained.add((1, "Account"), text="money back please", lane="canary", suggested="Account")
    said = run("export", "--project", 1, "--out", "out.csv")
    assert [(row["text"], row["split"], row["status"]) for row in written_rows()[2:]] == [("Held out", "test", "tie")]
    for words in ("2 train and 1 test", "3 tasks that nobody", "1 task with the same text", "1 task with no answer"):
        assert words in said
    said = run("export", "--project", 1, "--out", "out.csv", "--model-labels")
    added = [(row["topic"], row["source"], row["split"]) for row in written_rows()[3:]]
    assert added == [("Delivery", "model-labelled", "train"), ("Refunds", "model-labelled", "train")]
    assert "2 tasks set aside for the test set" in said
    assert [list(task)[-1] for task in lines(trained, "json", model_labels=True)[2:4]] == ["annotations", "predictions"]


def test_an_answer_carries_its_guidelines_and_an_old_mirror_is_named(stored):
    before, after = stored.add((1, "Refunds")), stored.add((1, "Refunds"))
    for task, text in ((before, "First"), (after, "Second")):
        record_version(
            stored.engine, structs.replace(stored.project, expert_instruction=text), task.created_at.timestamp()
        )
    assert [row["guideline_version"] for row in lines(stored)] == [1, 2]
    save_state(stored.engine, 1, structs.replace(stored.desk.stored.state, synced_at=1000))
    assert "last read 3 hours ago. Later answers are missing" in DataSet(stored.desk).notes(1000 + 3 * 3600)[-1]


def test_a_table_keeps_every_field_and_runs_no_formula(stored):
    first, second = stored.task([(1, "Refunds")]), stored.task([(1, "Account")])
    data = {"text": '=1+1,"\n', "topic": "own", "Source": {"a": 1}, "labelproof_votes": "x"}
    stored.put(structs.replace(first, data=data), structs.replace(second, data={"text": "b", "@late": -1}))
    table = list(csv.reader(io.StringIO(b"".join(export_bytes(DataSet(stored.desk), "csv")).decode(), newline="")))
    assert [row[1:7] for row in table] == [
        ["text", "data.topic", "data.Source", "'@late", "topic", "source"],
        ["'=1+1,\"\n", "own", '{"a":1}', "", "Refunds", "single"],
        ["b", "", "", "-1", "Account", "single"],
    ]


def test_a_failed_export_leaves_the_earlier_file(tmp_path):
    def pieces():
        yield b"half"
        raise OSError(28, "No space left on device")

    write("out.csv", "earlier")
    with pytest.raises(InputError, match="No space"):
        write_whole(Path("out.csv"), pieces())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("export --out out.xlsx", "--format"),
        ("export --out absent/out.csv", "can't be written"),
        ("export --out out.csv --model-labels", "no trained model"),
        ("predict new.csv --out new.csv", "overwritten"),
    ],
)
def test_bad_input_is_named(stored, command, message):
    stored.add((1, "Refunds"))
    with pytest.raises(InputError, match=message):
        run(*command.split(), "--project", 1)


def test_new_items_get_the_same_labels_from_any_file_and_nothing_is_recorded(trained):
    texts = ["my parcel, where", "money back"]
    files = {
        "a.csv": 'id,text\n1,"my parcel, where"\n2,money back\n',
        "b.csv": "New mail\n\nNr;Message;Day\n1;my parcel, where;Mon\n;;\n2;money back;Tue\n",
        "c.txt": "\n".join(texts),
        "d.json": json.dumps([{"data": {"text": text}} for text in texts], indent=2),
        "e.jsonl": "\n".join(json.dumps({"Text": text}) for text in texts),
    }
    found = set()
    for name, content in files.items():
        write(name, content)
        run("predict", name, "--project", 1, "--out", "out.csv")
        found.add(tuple((row["label"], row["confidence"], row["source"]) for row in written_rows()))
    [rows] = found
    assert [(label, source) for label, _, source in rows] == [
        (one, "model-labelled") for one in ("Delivery", "Refunds")
    ]
    with trained.engine.connect() as connection:
        assert connection.scalar(select(func.count()).select_from(ledger)) == 0

    write("gap.csv", "id,text\n1,\n2,money back\n")
    printed = run("predict", "gap.csv", "--project", 1, "--format", "jsonl")
    assert [json.loads(line)["label"] for line in printed.splitlines()] == [None, "Refunds"]
    write("other.csv", "id,subject\n1,money back\n")
    with pytest.raises(InputError, match="--text-column"):
        run("predict", "other.csv", "--project", 1)
    assert "Refunds" in run("predict", "other.csv", "--project", 1, "--text-column", "Subject")
