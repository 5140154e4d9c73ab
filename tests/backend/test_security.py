"""Who gets in, what a failure gives away, and who can read the data folder."""

import hmac
import os

import pytest
from sqlalchemy import text

from backend.dashboard.actions import ACTIONS
from backend.dashboard.routes import add_dashboard, dashboard_password
from backend.weak.llm_cache import LlmCache
from backend.web.predictor import Predictor
from tests.backend.test_routes import CONFIG, Routes

OPEN = {("GET", "/"), ("GET", "/health"), ("GET", "/probe/health")}
PRIVATE = "Dear bank, my account is 4711"
PREDICT = {"project": "1.1", "label_config": CONFIG, "tasks": [{"id": 1, "data": {"msg": PRIVATE}}]}


class Whole(Routes):
    """The protocol and the dashboard, as served off loopback. Nothing listens."""

    def __init__(self, path):
        super().__init__(path, host="0.0.0.0", data_dir=str(path), encoder="ngrams")
        add_dashboard(self.web.application, self.engine, self.jobs, self.settings)
        self.backend_login = ("anyone", self.access.password)
        self.lead_login = ("anyone", dashboard_password(self.settings))

    def requests(self):
        """Every method of every route, with its blanks filled."""
        for rule in self.web.application.url_map.iter_rules():
            for action in ACTIONS if "action" in rule.arguments else [None]:
                path = rule.build({name: action if name == "action" else 1 for name in rule.arguments})[1]
                yield from ((method, path) for method in sorted(rule.methods))


@pytest.fixture
def whole(tmp_path):
    return Whole(tmp_path / "data")


def test_off_loopback_no_route_is_open_but_the_health_check(whole):
    requests = set(whole.requests())
    assert requests >= OPEN | {("POST", "/predict"), ("GET", "/dashboard/projects/1/export")}
    for method, path in requests:
        is_dashboard = path.startswith("/dashboard")
        own, other = (whole.lead_login, whole.backend_login)[:: 1 if is_dashboard else -1]
        strangers = [{}, {"auth": ("anyone", "")}, {"auth": other}, {"headers": {"Authorization": "Bearer x"}}]
        if path != "/webhook":
            strangers.append({"headers": {"Authorization": whole.access.webhook_authorization(1)}})
        answers = {whole.web.open(path, method=method, **login).status_code for login in strangers}
        assert answers == ({200} if ("GET", path) in OPEN else {401}), (method, path)
        assert whole.web.open(path, method=method, auth=own).status_code != 401, (method, path)
    assert {frozenset(whole.web.get(path).json) for _, path in OPEN} == {frozenset({"status", "model_class"})}


def test_no_other_site_can_make_a_logged_in_browser_change_anything(whole):
    for method, path in whole.requests():
        if method not in ("GET", "HEAD", "OPTIONS"):
            login = whole.lead_login if path.startswith("/dashboard") else whole.backend_login
            origin = {"Origin": "https://example.com"}
            reply = whole.web.open(path, method=method, auth=login, headers=origin, data={"token": "guess"})
            assert reply.status_code == 403, (method, path)
    assert whole.queued() == []


def test_every_secret_is_compared_in_constant_time(whole, monkeypatch):
    def statuses():
        webhook = {"Authorization": whole.access.webhook_authorization(1)}
        return [
            whole.web.get("/versions", auth=whole.backend_login).status_code,
            whole.web.get("/dashboard/", auth=whole.lead_login).status_code,
            whole.web.post("/webhook", json={"action": "ANNOTATION_CREATED"}, headers=webhook).status_code,
        ]

    assert statuses() == [200] * 3
    monkeypatch.setattr(hmac, "compare_digest", lambda *_: False)
    assert statuses() == [401] * 3


def test_a_failure_tells_the_caller_nothing(whole, monkeypatch):
    monkeypatch.setattr(Predictor, "predict", lambda *_: {}[PRIVATE])
    monkeypatch.setattr("backend.dashboard.routes.load_projects", lambda *_: {}[PRIVATE])
    replies = (
        whole.web.post("/predict", json=PREDICT, auth=whole.backend_login),
        whole.web.get("/dashboard/", auth=whole.lead_login),
    )
    for reply in replies:
        assert reply.status_code == 500
        assert not [word for word in ("4711", "Traceback", "KeyError", ".py") if word in reply.text]


def test_a_failing_statement_does_not_quote_its_values(whole):
    with whole.engine.connect() as connection, pytest.raises(Exception, match="absent") as failure:
        connection.execute(text("INSERT INTO absent VALUES (:text)"), {"text": PRIVATE})
    assert "4711" not in str(failure.value)


@pytest.mark.parametrize("path", ["/setup", "/predict", "/webhook", "/dashboard/projects/1/publish"])
def test_a_request_over_the_limit_is_refused_unread(whole, path):
    login = whole.lead_login if path.startswith("/dashboard") else whole.backend_login
    size = {"CONTENT_LENGTH": str(256 * 2**20 + 1)}
    assert whole.web.post(path, data={"text": "x"}, auth=login, environ_overrides=size).status_code == 413


def test_in_a_folder_open_to_others_each_file_with_a_secret_or_a_text_is_closed(tmp_path):
    usual = os.umask(0)
    try:
        (tmp_path / "data").mkdir()
        (tmp_path / "data" / "labelproof.db").touch()
        (tmp_path / "data" / "password").write_text("restored")
        whole, replies = Whole(tmp_path / "data"), LlmCache(tmp_path / "data", cap=1)
        replies.keep(b"key", None)
        assert whole.web.post("/predict", json=PREDICT, auth=whole.backend_login).status_code == 200
    finally:
        os.umask(usual)
    files = [file for file in whole.folder.path.rglob("*") if file.is_file() and file.stat().st_size]
    closed = {file.name for file in files if file.stat().st_mode & 0o077 == 0}
    assert closed >= {"labelproof.db", "labelproof.db-wal", "llm.db", "llm.db-wal", "password", "dashboard-password"}
    # Jobs are a kind and a project's number.
    assert {file.name for file in files} - closed <= {"jobs.db", "jobs.db-wal", "jobs.db-shm"}
