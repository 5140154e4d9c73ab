"""labelproof as a `LabelStudioMLBase` model, for teams that deploy with label-studio-ml.

That package's pins clash with ours, so this file runs in its environment, imports nothing else of labelproof, and
passes each request to the `labelproof serve` at LABELPROOF_SERVICE_URL.
It holds no secret: the caller's login goes along.
"""

import os
from typing import Any

import flask
import requests
from label_studio_ml.api import _server
from label_studio_ml.model import LabelStudioMLBase

_SECONDS = {"setup": 2.5, "webhook": 0.9, "predict": 95}  # a little under Label Studio's own limits


class Labelproof(LabelStudioMLBase):  # type: ignore[misc]
    def predict(self, tasks: list[dict[str, Any]], *args: Any, **kwargs: Any) -> list[Any]:
        reply = _passed_on("predict")
        reply.raise_for_status()
        results: list[Any] = reply.json()["results"]
        return results


@_server.before_request  # type: ignore[untyped-decorator]
def _pass_on_events() -> flask.Response | None:
    """Not through `fit`: 1.0.9 would start a process for each Submit, and 2.x fails on an event without its data."""
    return _as_reply("webhook") if flask.request.path == "/webhook" else None


@_server.after_request  # type: ignore[untyped-decorator]
def _report_our_version(response: flask.Response) -> flask.Response:
    """Label Studio ranks and pre-fills only under our version's name, and 1.0.9 lets no model choose its own."""
    return _as_reply("setup") if flask.request.path == "/setup" and response.status_code == 200 else response


def _as_reply(route: str) -> flask.Response:
    try:
        reply = _passed_on(route)
    except requests.RequestException:
        return flask.Response("{}", "502 labelproof serve can't be reached from its adapter")
    return flask.Response(reply.content, f"{reply.status_code} {reply.reason}", mimetype="application/json")


def _passed_on(route: str) -> requests.Response:
    service = os.environ.get("LABELPROOF_SERVICE_URL", "http://127.0.0.1:9090").rstrip("/")
    headers = {
        name: flask.request.headers[name] for name in ("Authorization", "Origin") if name in flask.request.headers
    }
    with requests.Session() as session:
        session.trust_env = False
        return session.post(
            f"{service}/{route}",
            data=flask.request.get_data(),
            headers=headers | {"Via": "1.1 labelproof-adapter"},
            timeout=_SECONDS[route],
        )
