"""Faults between us and a real Label Studio, caused by a proxy."""

import threading

import pytest
from werkzeug.middleware.http_proxy import ProxyMiddleware
from werkzeug.serving import make_server
from werkzeug.utils import redirect
from werkzeug.wrappers import Response

from backend.demo.project import simulated_team
from ls_bridge.client import Client
from ls_bridge.errors import ServerError
from tests.backend.rig import Backend, add_in_settings, is_ranking, mail_project


class Proxy:
    def __init__(self, target):
        self.faults = {}
        self.paths = []
        self._forward = ProxyMiddleware(Response(status=404), {"/api": {"target": target}}, timeout=60)
        self.server = make_server("127.0.0.1", 0, self, threaded=True)
        self.url = f"http://127.0.0.1:{self.server.port}"

    def __call__(self, environ, start_response):
        self.paths.append(environ["PATH_INFO"])
        return self.faults.get(environ["PATH_INFO"], self._forward)(environ, start_response)


@pytest.fixture
def proxy(ls_url):
    running = Proxy(ls_url)
    threading.Thread(target=running.server.serve_forever, daemon=True).start()
    yield running
    running.server.shutdown()


def test_the_token_does_not_follow_a_redirect(proxy, token):
    proxy.faults["/api/token/refresh/"] = redirect(f"{proxy.url}/elsewhere", 307)
    with pytest.raises(ServerError, match=r"redirects to .*LABEL_STUDIO_URL"):
        Client(proxy.url, token).project(1)
    assert proxy.paths == ["/api/token/refresh/"]


def test_ranking_stops_while_syncing_fails_and_polling_covers_lost_webhooks(proxy, client, token, account, tmp_path):
    project, mails = mail_project(client, 20)
    [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)
    with Backend(tmp_path / "backend", proxy.url, token) as backend:
        add_in_settings(client, project, backend)
        backend.wait_until(project, is_ranking)

        proxy.faults["/api/tasks/"] = Response("Bad gateway", 502)
        annotator.take_turn()
        status = backend.wait_until(project, lambda status: not is_ranking(status))
        assert "502" in status.problems[0]
        assert client.project(project.id).sampling == "Uniform sampling"

        client.update_webhook(client.webhooks(project.id)[0].id, is_active=False)
        assert any(annotator.take_turn().suggested for _ in range(10))  # in random order, some are audit tasks
        proxy.faults.clear()
        status = backend.wait_until(project, lambda status: is_ranking(status) and not status.problems)
        assert status.team.suggestions == 2
