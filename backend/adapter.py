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
        if reply.status_code != 200:
            flask.after_this_request(lambda _: reply)  # the package would turn an exception into a traceback
            return []
        results: list[Any] = reply.get_json()["results"]
        return results


@_server.before_request  # type: ignore[untyped-decorator]
def _pass_on_events() -> flask.Response | None:
    """Not through `fit`: 1.0.9 would start a process for each Submit, and 2.x fails on an event without its data."""
    return _passed_on("webhook") if flask.request.path == "/webhook" else None


@_server.after_request  # type: ignore[untyped-decorator]
def _report_our_version(response: flask.Response) -> flask.Response:
    """Label Studio ranks and pre-fills only under our version's name, and 1.0.9 lets no model choose its own."""
    return _passed_on("setup") if flask.request.path == "/setup" and response.status_code == 200 else response


def _passed_on(route: str) -> flask.Response:
    service, asked = os.environ.get("LABELPROOF_SERVICE_URL", "http://127.0.0.1:9090").rstrip("/"), flask.request
    headers = {name: asked.headers[name] for name in ("Authorization", "Origin") if name in asked.headers}
    with requests.Session() as session:
        session.trust_env = False
        session.headers.update(headers | {"Via": "1.1 labelproof-adapter"})
        try:
            reply = session.post(f"{service}/{route}", data=asked.get_data(), timeout=_SECONDS[route])
        except requests.RequestException:
            return flask.Response("{}", "502 labelproof serve can't be reached from its adapter")
    return flask.Response(reply.content, f"{reply.status_code} {reply.reason}", mimetype="application/json")
