"""Label Studio's exports, from a real server and written by hand."""

import json
import random

import pytest

from agreement import krippendorff_alpha
from ls_bridge.exposure import RECHECK_SCORE, pilot_score

CONFIG = """<View><Text name="body" value="$text"/>
<Choices name="topic" toName="body">
  <Choice value="Refunds" alias="ref"/><Choice value="bill"/><Choice value="ship"/></Choices>
<Choices name="tags" toName="body" choice="multiple"><Choice value="a"/><Choice value="b"/><Choice value="c"/></Choices>
<Choices name="nested" toName="body" allowNested="true" choice="multiple">
  <Choice value="animal"><Choice value="cat"/><Choice value="dog"/></Choice><Choice value="plant"/></Choices>
<Taxonomy name="kind" toName="body">
  <Choice value="animal"><Choice value="cat"/><Choice value="dog"/></Choice><Choice value="plant"/></Taxonomy>
<Rating name="stars" toName="body"/><Number name="count" toName="body"/><TextArea name="gist" toName="body"/>
<Text name="left" value="$text"/><Text name="right" value="$source"/><Pairwise name="better" toName="left,right"/>
<Labels name="spans" toName="body"><Label value="place"/></Labels></View>"""
PATHS = [[["animal", "cat"]], [["animal", "dog"]], [["plant"]], [["plant"], ["animal", "cat"]]]
# For each control: its type, the key of its value, its scale, and what may be answered.
CONTROLS = {
    "topic": ("choices", "choices", "nominal", [["ref"], ["bill"], ["ship"]]),
    "tags": ("choices", "choices", "masi", [["a"], ["a", "b"], ["b", "a"], ["c"], []]),
    "nested": ("choices", "choices", "tree", PATHS),
    "kind": ("taxonomy", "taxonomy", "tree", PATHS),
    "stars": ("rating", "rating", "ordinal", [1, 2, 5]),
    "count": ("number", "number", "interval", [0, 1.5, 12]),
    "gist": ("textarea", "text", "edit", [["Wants money back"], ["Wants the money back"], ["Late, again"]]),
    "better": ("pairwise", "selected", "nominal", ["left", "right"]),
}


def result(control, value, **more):
    kind, key, *_ = CONTROLS[control]
    to_name = "better" if control == "better" else "body"
    return {"from_name": control, "to_name": to_name, "type": kind, "value": {key: value}, **more}


def vote(person, label, **fields):
    return {"completed_by": person, "result": [result("topic", [label])] if label else [], **fields}


def task(number, *votes, **fields):
    return {"id": number, "data": {"text": f"Mail {number}"}, "annotations": list(votes), **fields}


@pytest.fixture(scope="module")
def every_control(client, account):
    """A real project in which three simulated annotators answered every kind of control, and what they answered."""
    draw = random.Random(1)
    people = [account(number).get("/api/current-user/whoami").json()["id"] for number in (1, 2, 3)]
    answers = {name: [] for name in CONTROLS}
    for name, (*_, options) in CONTROLS.items():
        for _ in range(30):
            usual = draw.choice(options)
            answers[name].append([usual if draw.random() < 0.7 else draw.choice(options) for _ in people])
    span = {
        "from_name": "spans",
        "to_name": "body",
        "type": "labels",
        "value": {"start": 0, "end": 4, "labels": ["place"]},
    }
    tasks = [
        {
            "data": {"text": f'Mail {row}, with "quotes"\nand a second line', "source": "web" if row % 2 else "app"},
            "annotations": [
                {
                    "completed_by": person,
                    "result": [span]
                    + [result(name, given[row][place]) for name, given in answers.items() if given[row][place] != []],
                }
                for place, person in enumerate(people)
            ],
        }
        for row in range(30)
    ]
    project = client.create_project("Every control", CONFIG)
    client.import_tasks(project.id, [*tasks, {"data": {"text": "Nobody has answered this", "source": "web"}}])
    return project, answers


def check_alphas(controls, answers, but=()):
    assert controls.keys() == {*CONTROLS, "spans"}
    for name in CONTROLS.keys() - set(but):
        scale = CONTROLS[name][2]
        table = [[given[0] for given in row] for row in answers[name]] if name in ("topic", "gist") else answers[name]
        expected = krippendorff_alpha(table, scale=scale)
        found = controls[name]["estimates"]["krippendorff_alpha"]
        assert (name, controls[name]["scale"], found["value"], found["n"]) == (
            name,
            scale,
            pytest.approx(expected.value),
            30,
        )


@pytest.mark.parametrize("with_config", [True, False])
@pytest.mark.parametrize("kind", ["JSON", "JSON_MIN", "CSV", "TSV"])
def test_every_format_gives_the_same_for_every_control(labelproof, saved, lead, every_control, kind, with_config):
    project, answers = every_control
    export = lead.get(f"/api/projects/{project.id}/export", params={"exportType": kind, "download_all_tasks": True})
    name = saved(f"export.{kind.lower().removesuffix('_min')}", export.raise_for_status().content)
    options = ["--config", saved("config.xml", CONFIG)] if with_config else []
    report = json.loads(labelproof("agree", name, *options, "--json").out)
    # The flat formats write a short typed line just as they write a choice.
    unknowable = [] if with_config or kind == "JSON" else ["gist"]
    check_alphas({control["name"]: control for control in report["controls"]}, answers, but=unknowable)
    (spans,) = (control for control in report["controls"] if control["name"] == "spans")
    assert (spans["geometry"], spans["found"]["value"], report["unscored"]) == ("span", 1, [])


def test_the_command_reads_a_project_and_posts_with_no_backend(labelproof, monkeypatch, ls_url, token, every_control):
    project, answers = every_control
    monkeypatch.setenv("LABEL_STUDIO_URL", ls_url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token)
    report = json.loads(labelproof("agree", "--project", project.id, "--post", "--json").out)
    check_alphas({control["name"]: control for control in report["controls"]}, answers)
    assert report["url"].startswith(f"{ls_url}/projects/")
    assert "Refunds" in [label["label"] for label in report["controls"][0]["labels"]]
    alias = next(alias for alias, name in report["pseudonyms"].items() if name == "simulated-2@example.com")
    assert f"{alias} is simulated-2@example.com" in labelproof("agree", "--project", project.id).out


def test_watching_reports_each_change_once_and_joins_copies(labelproof, monkeypatch, client, ls_url, token, account):
    project = client.create_project("Watched", CONFIG)
    first, copy = (client.create_task(project.id, {"text": "Mail", "source": "web"}) for _ in range(2))
    waits = iter([1, 2, None])

    def meanwhile(_):
        person = next(waits, "stop")
        if person == "stop":
            raise KeyboardInterrupt
        if person:
            number = first if person == 1 else copy
            account(person).post(f"/api/tasks/{number}/annotations/", json={"result": [result("topic", ["ref"])]})

    monkeypatch.setenv("LABEL_STUDIO_URL", ls_url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token)
    monkeypatch.setattr("backend.cli.agree.sleep", meanwhile)
    lines = labelproof("agree", "--project", project.id, "--watch", "--post", "--json").out.splitlines()
    assert [json.loads(line)["controls"][0]["items"] for line in lines] == [0, 1]


def test_a_file_from_each_persons_own_server(agree, shared):
    control = agree(*sorted((shared / "cases/per-annotator").glob("*.csv")))["choice"]
    assert (control["items"], control["annotators"]) == (6, 2)
    assert control["estimates"]["cohen_kappa"]["value"] == pytest.approx(1 / 3)


def test_json_files_are_joined_on_data_whatever_its_key_and_upload_prefix(agree, saved):
    def export(key, folder, first_id, labels):
        return [
            task(first_id + place, vote(1, label), data={key: f"/data/upload/{folder}{place}-photo_{place}.jpg"})
            for place, label in enumerate(labels)
        ]

    ana = saved("ana.json", export("image", "3/0a1b2c3", 1, "AABB"))
    ben = saved("ben.json", export("$undefined$", "1/9f8e7d6", 3, "ABBB")[::-1])
    assert agree(ana, ben)["topic"]["estimates"]["cohen_kappa"]["value"] == pytest.approx(0.5)


def test_a_csv_export_with_tasks_imported_twice_and_edited_by_hand(agree, saved):
    rows = [f"{row},{row // 4 + 1},{row},Mail {row % 4},web,{label}" for row, label in enumerate("AABBAbBB")]
    export = "\n".join(["Annotation ID,Annotator,ID,text,source,topic", *rows, ",,9,Unanswered,web,", "Total,8"])
    controls = agree(saved("export.csv", export))
    assert list(controls) == ["topic"]
    assert controls["topic"]["estimates"]["cohen_kappa"]["value"] == pytest.approx(0.5)


def test_a_single_task_is_an_export_too(agree, saved):
    assert agree(saved("task.json", json.dumps(task(1, vote(1, "A"), vote(2, "B")), indent=2)))["topic"]["items"] == 1


def test_two_exports_of_one_persons_work_do_not_agree_with_each_other(agree, saved):
    tasks = [
        task(number, vote(1, "AB"[number % 2], id=number, created_at="2026-03-02T10:00:00.123456Z"))
        for number in range(4)
    ]
    assert agree(saved("monday.json", tasks[:3]), saved("friday.json", tasks))["topic"]["items"] == 0


def test_only_independent_latest_answers_are_votes(agree, saved):
    ana = {"id": 1, "email": "simulated-1@example.com"}
    late, early = {"updated_at": "2026-03-02T11:00:00Z"}, {"updated_at": "2026-03-02T10:00:00Z"}
    tasks = [
        task(1, vote(ana, "A", ground_truth=True), vote(2, "A"), vote(3, "B", was_cancelled=True), predictions=[7]),
        task(2, vote(1, "A", **late), vote(1, "B", **early), vote(2, "B"), vote(3, "B", parent_annotation=5)),
        task(3, vote(1, "B"), vote(2, "B"), vote(3, None)),
        task(4, vote(1, "B")),
        task(5, vote(2, "B"), data={"text": "Mail 4", "labelproof_votes": "B"}),
    ]
    control = agree(saved("export.json", tasks))["topic"]
    assert (control["items"], control["annotators"]) == (4, 2)
    assert control["estimates"]["cohen_kappa"]["value"] == pytest.approx(0.5)
    assert control["pairs"][0]["second"] == "simulated-1@example.com"


@pytest.mark.parametrize("kind", ["json", "csv", "two files"])
def test_answers_under_an_old_rule_count_for_agreement_and_not_for_the_label(labelproof, agree, saved, tmp_path, kind):
    marks = {"labelproof_not_votes": "#3 #4", "labelproof_old_votes": "#3 #4"}
    tasks = [
        task(1, vote(1, "A", id=1), vote(2, "A", id=2)),
        task(2, vote(1, "A", id=3), vote(2, "B", id=4), vote(3, "C", id=5), data={"text": "Mail 2", **marks}),
    ]
    files = {
        "json": [saved("all.json", tasks)],
        "two files": [saved("first.json", tasks[:1]), saved("second.json", tasks[1:])],
        "csv": [tmp_path / "all.csv"],
    }[kind]
    (tmp_path / "all.csv").write_text(
        "id,text,annotator,annotation_id,topic,labelproof_not_votes,labelproof_old_votes\n"
        "1,Mail 1,1,1,A,,\n1,Mail 1,2,2,A,,\n"
        "2,Mail 2,1,3,A,#3 #4,#3 #4\n2,Mail 2,2,4,B,#3 #4,#3 #4\n2,Mail 2,3,5,C,#3 #4,#3 #4\n"
    )
    raw = agree(*files)["topic"]["estimates"]["raw_agreement"]
    assert (raw["value"], raw["n"]) == (0.5, 2)
    labelproof("consensus", *files, "--out", tmp_path / "labels.csv")
    assert [line.split(",")[1] for line in (tmp_path / "labels.csv").read_text().splitlines()[1:]] == ["A", "C"]


@pytest.mark.parametrize(("version", "is_told"), [("labelproof", True), ("another model", False)])
def test_an_export_of_the_backends_project_says_that_its_lanes_are_pooled(labelproof, saved, version, is_told):
    row = {"id": 7, "model_version": version, "result": []}
    tasks = [task(1, vote(1, "A", id=1, prediction=row), vote(2, "B", id=2), predictions=[7])]
    assert ("pooled" in labelproof("agree", saved("export.json", tasks), "--json").out) == is_told


def test_a_pilot_round_with_no_answers_does_not_displace_the_last(agree, saved):
    first, second = ([{"model_version": "labelproof", "result": [], "score": pilot_score(n)}] for n in (1, 2))
    tasks = [task(1, vote(1, "A"), vote(2, "B"), predictions=first), task(2, predictions=second)]
    assert agree(saved("export.json", tasks))["topic"]["basis"] == "pilot"


def test_an_answer_asked_for_in_a_dispute_counts_for_no_control(agree, saved):
    def drawn(person, hour, x):
        value = {"x": x, "y": 0, "width": 10, "height": 10, "rectanglelabels": ["car"]}
        box = {"from_name": "box", "to_name": "photo", "type": "rectanglelabels", "value": value}
        return {
            "completed_by": person,
            "created_at": f"2026-03-02T{hour}:00:00Z",
            "result": [box, result("gist", [""])],
        }

    recheck = {"model_version": "labelproof", "score": RECHECK_SCORE, "created_at": "2026-03-02T12:00:00Z"}
    tasks = [task(1, drawn(1, 10, 0), drawn(2, 11, 0), drawn(3, 13, 50), predictions=[recheck])]
    controls = agree(saved("export.json", tasks))
    assert (controls["box"]["annotators"], controls["box"]["found"]["value"], controls["gist"]["items"]) == (2, 1, 0)


def test_ticking_nothing_is_an_answer_where_several_choices_are_allowed(agree, saved):
    both = {"completed_by": 1, "result": [result("tags", ["a", "b"])]}
    tasks = [task(1, both, vote(2, None)), task(2, both, vote(2, None, was_cancelled=True))]
    raw = agree(saved("export.json", tasks))["tags"]["estimates"]["raw_agreement"]
    assert (raw["value"], raw["n"]) == (0, 1)


def test_different_uploads_of_one_name_are_not_guessed_at(labelproof, saved):
    tasks = [
        task(number, vote(1, "A"), data={"image": f"/data/upload/1/0000000{number}-scan.jpg"}) for number in (1, 2)
    ]
    assert (
        "2 different uploads are named scan.jpg"
        in labelproof("agree", saved("a.json", tasks), saved("b.json", tasks)).err
    )


def test_real_exports_of_regions_are_read_whole(labelproof, shared):
    files = sorted((shared / "data/label-studio-exports").glob("*.json"))
    assert files
    for path in files:
        report = json.loads(labelproof("agree", path, "--json").out)
        assert any("kalos_mean" in control["estimates"] for control in report["controls"])
        assert "can't be read" not in json.dumps(report)
