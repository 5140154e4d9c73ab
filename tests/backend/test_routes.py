"""The ML-backend protocol, on a real store and encoder."""

import json

import pytest
from sqlalchemy import select

from active_learning.encoders import find_encoder
from active_learning.lanes import Lane, content_of, lane_of
from backend.data_folder import DataFolder
from backend.jobs import Job, Jobs, Wish
from backend.settings import Settings
from backend.store.database import open_store
from backend.store.schema import ledger
from backend.web.access import access_for
from backend.web.app import create_app
from backend.web.predictor import Predictor

CONFIG = """<View><Text name="body" value="$msg"/><Choices name="topic" toName="body">
<Choice value="Refund of money" alias="ref"/><Choice value="Parcel delivery" alias="del"/></Choices></View>"""


def text_in(lane, stem):
    texts = (f"{stem} {number}" for number in range(1000))
    return next(text for text in texts if lane_of(content_of(text), audit_share=0.1, random_share=0.1) is lane)


REFUND = text_in(Lane.UNCERTAIN, "I want my money back for order")
PARCEL = text_in(Lane.UNCERTAIN, "The courier never brought parcel")


class Routes:
    def __init__(self, path, **settings):
        self.settings = Settings(**settings)
        self.folder = DataFolder(path).create()
        self.engine = open_store(self.folder)
        self.jobs = Jobs(self.folder)
        self.access = access_for(self.settings, self.folder)
        predictor = Predictor(self.engine, self.settings, find_encoder(self.settings.encoder))
        self.web = create_app(self.engine, self.jobs, predictor, self.access).test_client()

    def predict(self, *data, config=CONFIG, project="1.1700000000"):
        tasks = [{"id": number, "data": fields} for number, fields in enumerate(data, start=1)]
        reply = self.web.post("/predict", json={"tasks": tasks, "project": project, "label_config": config})
        assert reply.status_code == 200, reply.text
        return reply.json["results"]

    def queued(self):
        return [task.args for task in self.jobs.huey.pending()]

    def ledger(self):
        with self.engine.connect() as connection:
            return connection.execute(select(ledger).order_by(ledger.c.task)).all()


@pytest.fixture
def routes(tmp_path):
    return Routes(tmp_path / "data")


def labels(results):
    return [row["result"][0]["value"]["choices"] if row["result"] else None for row in results]


def test_three_tasks_get_three_entries_in_order_though_one_has_no_text(routes):
    assert labels(routes.predict({"msg": PARCEL}, {"other": "field"}, {"msg": REFUND})) == [["del"], None, ["ref"]]


def test_names_and_aliases_come_from_the_config(routes):
    [row] = routes.predict({"msg": REFUND})
    [item] = row["result"]
    assert (item["from_name"], item["to_name"], item["type"]) == ("topic", "body", "choices")
    assert row["model_version"] == routes.web.post("/setup", json={"project": "1.1"}).json["model_version"]


def test_each_suggestion_is_in_the_ledger_under_its_result_id(routes):
    [row] = routes.predict({"msg": REFUND})
    [entry] = routes.ledger()
    assert (entry.key, entry.result, entry.lane) == (row["result"][0]["id"], row["result"], "uncertain")
    assert entry.probabilities["ref"] > 0.5


def test_an_audit_task_is_blind_and_the_ledger_keeps_what_was_withheld(routes):
    text = text_in(Lane.AUDIT, "I want my money back for order")
    assert labels(routes.predict({"msg": text}, {"msg": f"  {text.upper()}"})) == [None, None]
    assert [(entry.withheld, entry.result[0]["value"]) for entry in routes.ledger()] == [
        (True, {"choices": ["ref"]})
    ] * 2


def test_a_changed_config_never_gets_an_old_label(routes):
    routes.predict({"msg": REFUND})
    assert labels(routes.predict({"msg": REFUND}, config=CONFIG.replace('"ref"', '"cash"'))) == [["cash"]]


@pytest.mark.parametrize(
    "config",
    [
        CONFIG.replace("<Choices ", '<Choices perRegion="true" '),
        CONFIG.replace("<Text ", "<Image "),
        CONFIG.replace("<Text ", '<Text valueType="url" '),
        "<View></View>",
        "<View",
    ],
)
def test_a_project_that_no_learner_fits_gets_no_suggestions(routes, config):
    assert routes.predict({"msg": REFUND}, config=config) == [[]]


def test_captured_requests_are_understood(routes, shared):
    for file in (shared / "label-studio" / "payloads").glob("*.json"):
        captured = json.loads(file.read_text())
        if file.name.startswith(("health", "setup", "predict", "webhook")):
            reply = routes.web.open(captured["path"], method=captured["method"], json=captured["body"])
            assert reply.status_code == 200, file.name
    assert routes.ledger()


def test_start_training_asks_for_a_retrain(routes):
    assert routes.web.post("/webhook", json={"action": "START_TRAINING", "project": {"id": 4}}).status_code == 200
    assert routes.queued() == [(Job.ROUND, 4)]
    assert routes.jobs.take(Wish.RETRAIN, 4)


def test_a_burst_of_webhooks_is_one_job_for_each_project(routes):
    for project in [1, 2] * 20:
        headers = {"Authorization": routes.access.webhook_authorization(project)}
        routes.web.post("/webhook", json={"action": "ANNOTATION_CREATED"}, headers=headers)
    assert routes.queued() == [(Job.ROUND, 1), (Job.ROUND, 2)]


@pytest.mark.parametrize("route", ["/setup", "/predict", "/webhook"])
@pytest.mark.parametrize("body", [b"", b"[]", b"{}", b"\xff", b'{"project": "one"}', b'{"x":' * 100_000])
def test_a_malformed_request_gets_a_message_and_no_traceback(routes, route, body):
    reply = routes.web.post(route, data=body)
    assert reply.status_code == 400
    assert "not what Label Studio sends" in reply.json["error"]


def test_a_web_page_cannot_use_a_backend_on_loopback(routes):
    assert (
        routes.web.post("/setup", json={"project": "1.1"}, headers={"Origin": "https://example.com"}).status_code == 403
    )
    assert routes.queued() == []


def test_off_loopback_every_route_but_health_needs_the_generated_password(tmp_path):
    routes = Routes(tmp_path / "data", host="0.0.0.0")
    password = routes.folder.password.read_text().strip()
    assert routes.folder.password.stat().st_mode & 0o077 == 0
    guarded = [rule.rule for rule in routes.web.application.url_map.iter_rules() if rule.endpoint != "health"]
    assert {"/setup", "/predict", "/webhook"} <= set(guarded)
    for route in guarded:
        assert routes.web.post(route, json={}).status_code == 401
        assert routes.web.post(route, json={}, auth=("anyone", "wröng")).status_code == 401
        assert routes.web.post(route, json={}, auth=("anyone", password)).status_code != 401
    assert routes.web.get("/health").status_code == 200


def test_a_webhook_token_wakes_its_own_project_and_opens_nothing_else(tmp_path):
    routes = Routes(tmp_path / "data", password="secret")
    genuine = {"Authorization": routes.access.webhook_authorization(1)}
    altered = {"Authorization": genuine["Authorization"].replace(".1.", ".2.")}
    event = {"action": "ANNOTATION_CREATED", "project": {"id": 2}}
    assert routes.web.post("/setup", json={"project": "1.1"}, headers=genuine).status_code == 401
    assert routes.web.post("/webhook", json=event, headers=altered).status_code == 401
    assert routes.web.post("/webhook", json=event, headers=genuine).status_code == 200
    assert routes.queued() == [(Job.ROUND, 1)]


def test_a_browser_is_led_to_the_dashboard_and_label_studio_is_not(routes):
    chromium = "text/html,application/xml;q=0.9,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7"
    assert routes.web.get("/", headers={"Accept": chromium}).location == "dashboard/"
    assert routes.web.get("/", headers={"Accept": "*/*"}).json["status"] == "UP"
