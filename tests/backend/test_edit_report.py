"""`labelproof edits`."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from typer.testing import CliRunner

from backend.cli import app
from backend.editing import report as edit_report
from ls_bridge.errors import InputError

START = datetime(2027, 1, 1, microsecond=1, tzinfo=UTC)


def choice(label, **fields):
    return {
        "id": "c",
        "from_name": "topic",
        "to_name": "text",
        "type": "choices",
        "value": {"choices": [label]},
    } | fields


def box(key, x):
    value = {"x": x, "y": 0, "width": 9, "height": 9, "rectanglelabels": ["cat"]}
    return {"id": key, "from_name": "box", "to_name": "img", "type": "rectanglelabels", "value": value}


def task(number, answered, suggested=None, *, user=2, by_id=False, data=None, row=None, **fields):
    time = (START + timedelta(minutes=number)).isoformat()
    prediction = {"id": number, "result": [choice("pos")] if suggested is None else suggested, "score": 0.75}
    annotation = {"id": number, "completed_by": user, "updated_by": user, "parent_prediction": number, "lead_time": 4}
    annotation |= {"result": answered, "created_at": time, "updated_at": time, "prediction": {}} | fields
    return {
        "id": number,
        "data": {"text": f"mail {number}"} | (data or {}),
        "annotations": [annotation],
        "predictions": [number if by_id else prediction | (row or {})],
    }


def run(*exports, options=()):
    paths = [Path(f"export-{number}.json") for number in range(len(exports))]
    for path, tasks in zip(paths, exports, strict=True):
        path.write_text(json.dumps(tasks))
    return CliRunner().invoke(app, ["edits", *map(str, paths), *options], catch_exceptions=False).stdout


def report(*exports, options=()):
    return json.loads(run(*exports, options=["--json", *options]))


def tally(found):
    return tuple(found["team"][key] for key in ("suggestions", "edited", "approximate"))


def team_with_a_stamper():
    """Users 2 and 3 change two suggestions in five, and user 4 changes none."""
    edits = [number % 3 != 2 and number % 5 < 2 for number in range(450)]
    return [
        task(number + 1, [choice("neg" if edited else "pos")], user=2 + number % 3, lead_time=9 if edited else 4)
        for number, edited in enumerate(edits)
    ]


def test_rates_times_and_flags_for_each_annotator():
    found = report(team_with_a_stamper())
    people = [
        (each["id"], each["suggestions"], each["edit_rate"]["value"], each["flagged"]) for each in found["annotators"]
    ]
    assert people == [(2, 150, 0.4, False), (3, 150, 0.4, False), (4, 150, 0, True)]
    assert found["team"]["seconds"] == {"all": 4, "accepted": 4, "edited": 9}
    [topic] = found["team"]["controls"]
    assert (topic["name"], topic["counts"]["kept"], topic["counts"]["changed"]) == ("topic", 330, 120)
    assert not found["notes"]
    text = run(team_with_a_stamper())
    assert "user 4: FLAGGED. Changed 0 of 150 suggestions" in text
    assert "40 40 40 40 40 40" in text


def test_names_cannot_steer_the_terminal():
    text = run([task(1, [choice("pos")], user={"id": 2, "email": "\x1b[2J[red]ana"})])
    assert "\x1b" not in text
    assert "[red]ana" in text


def test_skips_copies_bulk_annotations_canaries_and_blind_answers_are_left_out():
    accepted, own = [choice("pos")], [choice("pos", id="own", origin="manual")]
    found = report(
        [
            task(1, [choice("neg")], data={"labelproof_canary": ""}),
            task(2, accepted, was_cancelled=True),
            task(3, accepted, parent_annotation=1),
            task(4, accepted, updated_by=None, lead_time=None),
            task(5, accepted, data={"labelproof_canary": "missed"}),
            task(6, own, []),
            task(7, own, parent_prediction=None),
        ]
    )
    assert tally(found) == (1, 1, 0)
    assert [note.split()[4:6] for note in found["notes"]] == [["on", "canaries,"], ["made", "from"], ["on", "tasks"]]


def test_numbers_may_be_text():
    found = report([task(1, [choice("pos")], updated_by=None, lead_time="2.5")])
    assert found["team"]["seconds"]["accepted"] == 2.5


def test_a_file_made_by_a_script_is_not_taken_for_bulk_work():
    made = {"completed_by": "ana", "result": [choice("neg")], "parent_prediction": 1}
    found = report([task(1, []) | {"annotations": [made]}])
    assert tally(found) == (1, 1, 0)
    assert (found["annotators"][0]["id"], found["annotators"][0]["name"], found["team"]["over_time"]) == (
        None,
        "ana",
        [],
    )


@pytest.mark.parametrize(
    ("snapshot", "parent", "expected"), [(1, 1, (1, 0, 0)), (1, None, (1, 0, 0)), (9, 1, (1, 1, 1))]
)
def test_a_snapshot_serves_only_if_it_was_on_screen(snapshot, parent, expected):
    changed_back = [choice("pos", origin="prediction-changed")]
    copy = {"id": snapshot, "result": [choice("pos", id=None)]}
    assert tally(report([task(1, changed_back, by_id=True, prediction=copy, parent_prediction=parent)])) == expected


def test_a_rate_from_the_editors_marks_says_so():
    origins = ["prediction", "prediction-changed", "manual"]
    tasks = [task(number, [choice("pos", origin=origin)], by_id=True) for number, origin in enumerate(origins, 1)]
    assert tally(report(tasks)) == (2, 1, 2)
    text = run(tasks)
    assert all(words in text for words in ("~50%", "Approximate", "Left out: 1 annotation", "only_id"))
    with pytest.raises(InputError, match=r"by id only.*only_id"):
        run(tasks[2:])


def test_someone_who_only_deletes_is_not_flagged_for_lack_of_marks():
    kept, moved = box("a", 0) | {"origin": "prediction"}, box("a", 1) | {"origin": "prediction-changed"}
    tasks = [
        task(number, [moved if number % 4 == 1 else kept], user=2 + number % 2, by_id=True) for number in range(400)
    ]
    found = report(tasks)
    assert [(each["flagged"], each["judged"]) for each in found["annotators"]] == [(False, False)] * 2
    assert "deleted region" in found["notes"][0]


def test_our_scores_are_no_confidences(monkeypatch):
    seen = []
    monkeypatch.setattr(edit_report, "judge", lambda observations: seen.extend(observations) or {})
    rows = [{"model_version": "theirs"}, {"model_version": "labelproof"}, {"score": 87}]
    run([task(number, [choice("pos")], row=row) for number, row in enumerate(rows, 1)])
    assert [each.confidence for each in seen] == [0.75, None, None]


def test_an_annotation_in_two_exports_counts_once_in_its_latest_state():
    earlier = [task(1, [choice("pos")]), task(2, [choice("pos")], user=3)]
    later = [task(1, [choice("neg")], updated_at="2027-02-01T00:00:00Z"), earlier[1], task(3, [choice("pos")])]
    assert tally(report(earlier, later)) == tally(report(later, earlier)) == (3, 1, 0)


def test_files_from_separate_servers_are_separate_annotators():
    found = report([task(1, [choice("pos")], user=1)], [task(2, [choice("neg")], user=1)])
    assert [(each["name"], each["edited"]) for each in found["annotators"]] == [("export-0", 0), ("export-1", 1)]


def test_a_config_shows_what_no_annotation_kept():
    tasks = [task(1, [choice("pos")], [choice("pos"), box("a", 0)])]
    assert "'box'" in report(tasks)["notes"][0]
    Path("config.xml").write_text(
        '<View><Choices name="topic" toName="text"/><RectangleLabels name="box" toName="img"/></View>'
    )
    assert tally(report(tasks, options=["--config", "config.xml"])) == (1, 1, 0)


def test_a_control_that_may_have_been_hidden_is_named():
    why = choice("rude", id="w", from_name="why")
    tasks = [task(1, [choice("pos")], [choice("pos"), why]), task(2, [choice("neg"), why], [choice("neg"), why])]
    assert "visibleWhen" in report(tasks)["notes"][0]


def test_a_format_without_suggestions_is_refused_with_the_way_to_export():
    with pytest.raises(InputError, match="choose JSON"):
        run([{"id": 1, "text": "mail", "topic": "pos", "annotator": 2, "annotation_id": 1}])


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("label-studio/payloads/export_task.json", (1, 0, 1)),
        ("label-studio/payloads/export_task_with_snapshot.json", (2, 0, 0)),
        ("data/label-studio-exports/prediction-changed.json", (2, 2, 0)),
        ("data/label-studio-exports/boxes-two-annotators.json", (0, 0, 0)),
    ],
)
def test_real_exports(shared, path, expected):
    assert tally(report(json.loads((shared / path).read_text()))) == expected
