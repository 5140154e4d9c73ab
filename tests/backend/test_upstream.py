"""Another backend's faults, caused by a scripted server, against a real store."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from flask import Flask, request
from msgspec import structs
from werkzeug.serving import make_server

from active_learning.lanes import Lane
from active_learning.text import NgramEncoder
from backend.learning.learner import Learner
from backend.learning.suggest import suggest
from backend.means import Means
from backend.settings import ProjectSettings
from backend.store.projects import load_project, save_state
from backend.upstream.asking import Asking
from backend.upstream.checking import check
from backend.upstream.choosing import Chooser
from backend.upstream.client import Upstream
from backend.upstream.telling import Telling
from ls_bridge.config import parse_config
from ls_bridge.sync import Position
from tests.backend.rig import wait_for
from tests.backend.stored import START, StoredProject
from tests.backend.test_routes import Routes

CONFIG = """<View><Text name="t" value="$text"/><Choices name="c" toName="t"><Choice value="Yes" alias="y"/>
<Choice value="No"/></Choices><Image name="i" value="$image"/><Rectangle name="r" toName="i"/>
<Labels name="l" toName="i"><Label value="Cat"/></Labels></View>"""
CONTROLS = {control.name: control for control in parse_config(CONFIG).controls}
BOX = {"x": 10, "y": 10, "width": 20, "height": 20}
THROUGH_ADAPTER = {"Via": "1.1 labelproof-adapter"}


def choice(label):
    return {"from_name": "c", "to_name": "t", "type": "choices", "value": {"choices": [label]}}


def box(key, label="Cat", **place):
    about = {"id": key, "to_name": "i"}
    return [
        about | {"from_name": "r", "type": "rectangle", "value": BOX | place},
        about | {"from_name": "l", "type": "labels", "value": BOX | place | {"labels": [label]}},
    ]


class Scripted:
    def __init__(self):
        self.asked, self.events, self.version = [], [], "1"
        self.answer = lambda task: {"result": [choice("y")], "score": task["id"] / 1000}
        app = Flask(__name__)
        app.add_url_rule("/setup", "setup", lambda: {"model_version": self.version}, methods=["POST"])
        app.add_url_rule("/webhook", "webhook", lambda: self.events.append(request.json) or {}, methods=["POST"])
        app.add_url_rule("/predict", "predict", self._predict, methods=["POST"])
        self.server = make_server("127.0.0.1", 0, app, threaded=True)
        self.url = f"http://127.0.0.1:{self.server.port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def _predict(self):
        self.asked += [task["id"] for task in request.json["tasks"]]
        return {"results": [self.answer(task) for task in request.json["tasks"]]}


@pytest.fixture
def upstream():
    scripted = Scripted()
    yield scripted
    scripted.server.shutdown()
    scripted.server.server_close()


@pytest.fixture
def stored(tmp_path):
    stored = StoredProject(tmp_path, CONFIG)
    state = load_project(stored.engine, 1).state
    later = Position(START + timedelta(days=9), ())
    save_state(stored.engine, 1, structs.replace(state, means=Means(upstream="upstream:1"), position=later))
    return stored


def asked_out(stored, upstream, earlier=None, **settings):
    desk = stored.desk
    own = structs.replace(desk.settings, **settings)
    learner = Learner(desk.mirror, desk.question, own, NgramEncoder(), "ngrams")
    asking, learner = earlier or (
        Asking(desk.mirror, learner, Upstream(upstream.url), Chooser(desk.mirror, learner, own)),
        learner,
    )
    while asking.work(60):
        pass
    return asking, learner


@pytest.mark.parametrize(
    ("result", "kept", "fault"),
    [
        ([choice("YES")], [choice("y")], None),
        ([choice("Maybe"), *box("a")], box("a"), 'the label "Maybe"'),
        ([choice("y") | {"from_name": "gone"}], [], 'the control "gone"'),
        ([choice("y") | {"to_name": "i"}], [], "to_name"),
        ([choice("y") | {"value": None}, 7], [], "no `value`"),
        ([*box("a", x=None), *box("b")], box("b"), "place can't be read"),
        ([*box("a", "Dog"), *box("b"), {"type": "relation", "from_id": "a", "to_id": "b"}], box("b"), '"Dog"'),
        ([choice("\ud83d")], [], "Unicode"),
        ([choice("y") | {"meta": "a\0b"}], [], "NUL"),
        ("yes", [], "not a prediction"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_the_editor_could_not_show_is_left_out_and_named(result, kept, fault):
    checked = check({"result": result}, CONTROLS)
    assert checked.items == kept
    assert fault in checked.fault if fault else checked.fault is None


def test_the_score_is_the_predictions_or_else_the_mean_of_its_regions():
    scored = [box("a")[0] | {"score": 0.2}, box("b")[0] | {"score": 0.4}]
    assert check([{"result": scored, "score": 0.9}], CONTROLS).score == 0.9
    assert check({"result": scored, "score": "high"}, CONTROLS).score == pytest.approx(0.3)


def test_the_lowest_scores_come_first_and_requests_follow_the_answers(stored, upstream):
    page = [stored.task() for _ in range(150)]
    stored.put(*page)
    asking, learner = asked_out(stored, upstream, upstream_tasks=100, random_share=0)
    assert len(upstream.asked) == len(set(upstream.asked)) == 100
    assert asking.problems == []

    seen = [task for task in page if task.id in upstream.asked]
    readings = learner.read(seen)
    assert 5 <= sum(reading.lane is Lane.AUDIT for reading in readings) <= 11
    contents = [reading.content for reading in readings]
    assert learner.most_useful(learner.current_model(), contents, [False] * 100, [], 5) == [0, 1, 2, 3, 4]

    served, imported = ([stored.task([(1, "y")], lane=lane, suggested="y") for _ in "12"] for lane in ("random", None))
    stored.put(*served, *imported)
    asked_out(stored, upstream, upstream_tasks=100)
    assert len(upstream.asked) == len(set(upstream.asked)) == 110


def test_a_task_that_breaks_the_upstream_costs_no_other_its_suggestion(stored, upstream):
    page = [stored.task() for _ in range(30)]
    stored.put(*page)
    upstream.answer = lambda task: {"result": [choice("y")], "score": float("nan") + 1 / (task["id"] - 7)}
    asking, learner = asked_out(stored, upstream)
    assert [task.id for task, reading in zip(page, learner.read(page), strict=True) if reading is None] == [7]
    assert "for task 7 the upstream backend answers /predict with HTTP status 500" in asking.problems[0]
    assert "no `score`" in asking.problems[1]


def test_a_new_version_renews_the_suggestions_and_a_canary_keeps_regions_whole(stored, upstream):
    task = stored.task()
    stored.put(task)
    earlier = asked_out(stored, upstream, audit_share=0)
    link = {"type": "relation", "from_id": "a", "to_id": "b"}
    upstream.version, upstream.answer = "2", lambda _: {"result": [link, *box("a"), *box("b", x=60)], "score": 0.99}
    stored.put(stored.task())
    _, learner = asked_out(stored, upstream, earlier)

    [reading], model = learner.read([task]), learner.current_model()
    about = (learner.question, model, learner.vector(reading.content), reading)
    honest, canary = (suggest(*about, project_uid="1", task=1, score=0.5, as_canary=flag) for flag in (False, True))
    key = honest.key
    assert [item["id"] for item in honest.result[:4]] == [key, key, f"{key}2", f"{key}2"]
    assert (honest.result[4]["from_id"], honest.result[4]["to_id"]) == (key, f"{key}2")
    assert learner.question.fits(honest.result)
    assert canary.lane == Lane.CANARY
    assert [item.get("value") for item in canary.result] != [item.get("value") for item in honest.result]


def test_events_wait_for_the_upstream_come_once_and_leave_out_what_must_not_teach(stored, upstream):
    state = load_project(stored.engine, 1).state
    save_state(stored.engine, 1, structs.replace(state, position=Position(START, ())))
    Telling(stored.desk.mirror, Upstream(upstream.url)).work("1")
    save_state(stored.engine, 1, state)
    plain, last = stored.task([(1, "y")]), stored.task([(2, "No")])
    stored.put(
        plain, stored.task([(1, "y")], lane="audit"), stored.task([(1, "y")], lane="canary", suggested="y"), last
    )

    telling = Telling(stored.desk.mirror, Upstream(upstream.url))
    telling.start_training()
    wait_for(lambda: not telling.work("1"))
    told = [(event["action"], event.get("annotation", {}).get("task")) for event in upstream.events]
    assert told == [("ANNOTATION_CREATED", plain.id), ("ANNOTATION_CREATED", last.id), ("START_TRAINING", None)]

    restarted = Telling(stored.desk.mirror, Upstream(upstream.url))
    restarted.start_training()
    wait_for(lambda: not restarted.work("1"))
    assert upstream.events[3]["action"] == "START_TRAINING"


def test_a_hanging_upstream_takes_half_of_the_threads_at_most_and_none_for_an_ordinary_task(upstream, tmp_path):
    freed = threading.Event()
    upstream.answer = lambda _: freed.wait() and {"result": [choice("No")]}
    routes = Routes(tmp_path, encoder="ngrams", defaults=ProjectSettings(upstream=upstream.url))
    body = {"tasks": [{"id": 1, "data": {}}], "project": "1.1", "label_config": CONFIG, "params": {"context": {}}}
    with ThreadPoolExecutor(4) as threads:
        try:
            waiting = [threads.submit(routes.web.application.test_client().post, "/predict", json=body) for _ in "1234"]
            wait_for(lambda: len(upstream.asked) == 4)
            assert routes.web.post("/predict", json=body).status == "502 The upstream backend is busy"
            assert routes.predict({"text": "Hello"}, config=CONFIG) == [[]]
        finally:
            freed.set()
    assert [one.result().json for one in waiting] == [{"results": [{"result": [choice("No")]}]}] * 4


def test_an_adapter_cannot_open_a_backend_that_has_no_password(tmp_path):
    reply = Routes(tmp_path, encoder="ngrams").web.post("/setup", json={"project": "1.1"}, headers=THROUGH_ADAPTER)
    assert reply.status == "401 Set LABELPROOF_PASSWORD for labelproof serve"
