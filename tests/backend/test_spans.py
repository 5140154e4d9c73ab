"""A project of spans in text, on a real store with no server."""

import json
import re
from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest
from msgspec.structs import replace

from active_learning.encoders import NGRAMS
from active_learning.lanes import Lane
from active_learning.text import NgramEncoder
from backend.learning.finding import find_question
from backend.learning.learner import Learner
from backend.learning.suggest import suggest
from backend.oversight.canaries import Canaries
from backend.store import ledger
from backend.store.models import load_model
from backend.store.projects import save_state
from backend.store.votes import training_votes
from ls_bridge.exposure import VERSION
from ls_bridge.records import Annotation, Prediction
from tests.active_learning.commands import report, run, write
from tests.backend.span_notes import CONFIG, item, note, notes, spans
from tests.backend.stored import START, StoredProject
from tests.backend.test_dashboard import Dashboard

LATER = START + timedelta(days=1)
NEW_TEXT, ITS_SPANS = note("We met {} near {} at gate 999.", ("Ada Byrne", "PER"), ("New York", "Place"))


class Notes(StoredProject):
    def __init__(self, folder, config=CONFIG, **choices):
        super().__init__(folder, config, **choices)
        self._annotations = count(1)
        save_state(self.engine, 1, replace(self.desk.stored.state, encoder=NGRAMS))

    def annotation(self, result, who=1):
        number = next(self._annotations)
        return Annotation(id=number, created_at=LATER, updated_at=LATER, completed_by=who, lead_time=9, result=result)

    def answer_all(self, answers):
        self.put(*(replace(self.task(text=text), annotations=(self.annotation(result),)) for text, result in answers))

    def learner(self):
        question, _ = find_question(self.project.label_config)
        learner = Learner(self.desk.mirror, question, self.settings.defaults, NgramEncoder(), "ngrams")
        learner.encode_some(60)
        return learner

    def proposals(self, *texts):
        self.put(*(tasks := [self.task(text=text) for text in texts]))
        learner = self.learner()
        learner.current_model()
        stored = load_model(self.engine, 1, learner.question.basis("ngrams"))
        return learner.proposals(stored, [reading.content for reading in learner.read(tasks)])


@pytest.fixture
def project(tmp_path):
    return Notes(tmp_path / "labelproof")


def test_offsets_count_code_points_from_the_very_start_of_the_text(project):
    project.answer_all(notes(20).items())
    opening = " \r\n\U0001f469\u200d\U0001f680 e\u0301 "
    text, right = note(opening + "We met {} near {} at gate 99.", ("Zoe\u0308 Marsh", "PER"), ("Oslo", "Place"))
    [proposal] = project.proposals(text)
    assert [one["value"] for one in proposal.result] == [one["value"] for one in right]


def test_text_without_spaces(project):
    people, places = ["王伟", "李小龙", "田中さん", "สมชาย"], ["北京", "乌鲁木齐", "ロンドン"]
    sentences = [
        note(pattern, (person, "PER"), (place, "Place"))
        for pattern in ("昨天{}去了{}开会。", "听说{}住在{}附近")
        for person in people
        for place in places
    ]
    text, right = note("我想{}去了{}开会。", ("李小龙", "PER"), ("乌鲁木齐", "Place"))
    project.answer_all(sentences)
    assert spans(project.proposals(text)[0].result) == spans(right)


def test_a_long_document_is_learnt_from_and_tagged_to_its_end(project):
    def document(first, size):
        text, items = "", []
        for line, own in notes(size, first=first).items():
            start, text = len(text), f"{text}{line} Nothing else happened. "
            items += [item(text, start + begin, start + end, label) for begin, end, label in spans(own)]
        return text, items

    project.answer_all([document(0, 60), document(100, 60)])
    text, right = document(1000, 400)
    assert spans(project.proposals(text)[0].result) == spans(right)


def test_nothing_is_suggested_until_that_saves_work_but_the_queue_is_steered(project):
    words = [f"w{chr(97 + number % 26)}{chr(97 + number // 26)}" for number in range(400)]
    lines = [" ".join(words[start : start + 20]) for start in range(0, 400, 20)]
    # No model could foresee these spans.
    project.answer_all((line, [item(line, 4 * place, 4 * place + 3, "PER")]) for place, line in enumerate(lines))
    [proposal] = project.proposals(NEW_TEXT)
    learner = project.learner()
    assert (proposal.result, proposal.guesses) == (learner.question.blank, {})
    assert learner.current_model().heads.of["names"].steers


def test_an_annotation_without_spans_teaches_that_there_are_none(project):
    project.answer_all(notes(20).items())
    quoted = "Subject: Omar at Oslo, copy {}"
    assert project.proposals(quoted.format(0))[0].guesses["names"].items
    project.answer_all((quoted.format(number), []) for number in range(1, 30))
    [proposal] = project.proposals(quoted.format(0))
    assert not proposal.guesses["names"].items
    assert proposal.confidence > 0.8


def test_awkward_spans_never_stop_learning(project):
    def spoilt(text, items):
        (start, end, label), other = spans(items)
        values = [None, [], {}, "text", {"labels": ["PER"]}, {"start": "/p[1]", "end": "/p[1]", "labels": ["PER"]}]
        values += [{"start": 0, "end": 2, "labels": names} for names in (None, 7, [], [["PER"]], ["Removed"])]
        places = [(-3, 2), (5, 5), (9, 2), (len(text) + 5, len(text) + 9), (0, 10**30), ("nan", None)]
        values += [{"start": first, "end": last, "labels": ["PER"]} for first, last in places]
        with_space, nested = item(text, other[0] - 1, other[1] + 1, other[2]), item(text, start, start + 1, "Parcel")
        return text, [item(text, start, end, label), with_space, nested, *(nested | {"value": one} for one in values)]

    project.answer_all(spoilt(*answer) for answer in notes(20).items())
    assert spans(project.proposals(NEW_TEXT)[0].result) == spans(ITS_SPANS)


def test_what_is_no_answer_and_what_we_would_no_longer_suggest():
    question, _ = find_question(CONFIG.replace('"Parcel"', '"Unclear"'))
    for label in ("Parcel", "Unclear"):
        assert question.answers_in([item("Omar", 0, 4, label)]) == {}
        assert not question.fits([item("Omar", 0, 4, label)])
    assert question.answers_in([]) == question.answers_in(question.blank) == {"names": ()}
    assert question.fits([item("Omar", 0, 4, "PER")])
    assert question.fits(question.blank)
    assert "lists no labels" in find_question(re.sub("<Label .*?>", "", CONFIG))[1][0]


def test_several_controls_on_one_text_and_several_labels_on_one_span(tmp_path):
    second = '<Labels name="more" toName="note" choice="multiple"><Label value="Number"/><Label value="Day"/></Labels>'
    project = Notes(tmp_path / "labelproof", CONFIG.replace("</View>", f"{second}</View>"))

    def with_number(text, items):
        return text, [*items, item(text, text.rindex(" ") + 1, len(text) - 1, "Day", "Number", control="more")]

    project.answer_all(with_number(*answer) for answer in notes(20).items())
    [proposal], (_, right) = project.proposals(NEW_TEXT), with_number(NEW_TEXT, ITS_SPANS)
    assert [one | {"id": ""} for one in right] == proposal.result


def test_a_canary_is_served_and_is_kept_out_of_training_unless_it_is_caught(project):
    project.answer_all(notes(60).items())
    truth = notes(12, first=100)
    project.put(*(waiting := [project.task(text=text) for text in truth]))
    learner = project.learner()
    model = learner.current_model()
    assert set(Canaries(project.desk.mirror, learner)._sure_task(model)) < {task.id for task in waiting}

    served, faults = {}, set()
    for task, reading in zip(waiting, learner.read(waiting), strict=True):
        about = {"project_uid": project.project.uid, "task": task.id, "score": 0.5, "as_canary": True}
        canary = suggest(learner.question, model, learner.vector(reading.content), reading, **about)
        if canary.lane is Lane.CANARY and reading.lane is Lane.UNCERTAIN:
            right = truth[task.data["text"]]
            assert spans(canary.honest[0]) == spans(right)
            assert len(set(spans(right)) - set(spans(canary.result))) == 1
            faults.add((len(canary.result), {span[2] for span in spans(canary.result)} == {"PER", "Place"}))
            ledger.record(project.engine, [canary])
            row = Prediction(id=task.id, created_at=START, result=canary.result, model_version=VERSION, score=0.5)
            served[task.id] = is_caught = len(served) % 2 == 1
            answer = project.annotation(right if is_caught else canary.result, who=3 if is_caught else 2)
            project.put(replace(task, predictions=(row,), annotations=(replace(answer, parent_prediction=row.id),)))
    assert len(faults) > 1

    learnt = {vote.task for vote in training_votes(project.engine, 1)}
    assert {task: task in learnt for task in served} == served
    people = {person["id"]: person["catch_rate"]["value"] for person in report("status", "--project", 1)["annotators"]}
    assert (people[2], people[3]) == (0, 1)


def test_status_dashboard_export_and_predict(tmp_path):
    dashboard, project = Dashboard(tmp_path / "labelproof"), Notes(tmp_path / "labelproof")
    project.answer_all(notes(20).items())
    [proposal] = project.proposals(NEW_TEXT)
    status = report("status", "--project", 1)
    assert (status["model"]["labelled_tasks"], status["problems"]) == (20, [])
    dashboard.prepare()
    assert "KαLOS" in dashboard.read()
    run("export", "--project", 1, "--out", "out.json", "--model-labels")
    [guess] = json.loads(Path("out.json").read_bytes())[-1]["predictions"]
    assert (spans(guess["result"]), guess["score"]) == (spans(ITS_SPANS), round(proposal.confidence, 4))
    run("export", "--project", 1, "--out", "out.jsonl", "--model-labels")
    last = json.loads(Path("out.jsonl").read_bytes().splitlines()[-1])
    assert last["answers"]["names"] == [one["value"] for one in ITS_SPANS]

    write("new.json", json.dumps([{"text": NEW_TEXT}, {"text": "  " + NEW_TEXT}]))
    rows = map(json.loads, run("predict", "new.json", "--project", 1, "--format", "jsonl").splitlines())
    found = [[row["data"]["text"][span["start"] : span["end"]] for span in row["label"]] for row in rows]
    assert found == [["Ada Byrne", "New York"]] * 2
