"""Label Studio's ML-backend protocol. No route waits for learning or for Label Studio.

The address and token that /setup is sent are never read: we talk to the configured server alone.
"""

from http import HTTPStatus
from typing import Annotated, Any, TypeVar

import msgspec
from flask import Flask, Response, abort, redirect, request
from flask.typing import ResponseReturnValue
from msgspec import Meta, Struct
from sqlalchemy import Engine
from werkzeug.exceptions import HTTPException

from backend.jobs import Job, Jobs, Wish
from backend.store.projects import load_project
from backend.upstream.client import UpstreamError
from backend.web.access import PROBE_PATH, PROBE_REACHED, Access
from backend.web.predictor import Predictor
from ls_bridge.exposure import VERSION
from ls_bridge.records import Task

T = TypeVar("T")

MAX_REQUEST_BYTES = 256 * 2**20
_ORDINARY_EVENTS = ("ANNOTATION_CREATED", "ANNOTATIONS_CREATED", "ANNOTATION_UPDATED")


class _ProjectRequest(Struct):
    project: Annotated[str, Meta(pattern=r"^[0-9]{1,18}(\.[0-9]{1,18})?$")]
    """The id, a dot, and when the project was made."""

    @property
    def project_id(self) -> int:
        return int(self.project.partition(".")[0])


class _Setup(_ProjectRequest):
    schema: str | None = None


class _AskedTask(Task, frozen=True, kw_only=True):
    id: Annotated[int, Meta(ge=0, lt=10**18)] = 0
    created_at: Any = None


class _Params(Struct):
    context: Any = None
    """What a person has just drawn with a smart tool."""


class _Predict(_ProjectRequest):
    tasks: list[_AskedTask]
    label_config: str
    params: _Params | None = None


class _EventProject(Struct):
    id: Annotated[int, Meta(ge=0, lt=10**18)]


class _Event(Struct):
    action: str
    project: _EventProject | None = None


def create_app(engine: Engine, jobs: Jobs, predictor: Predictor, access: Access) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES

    def webhook_project() -> int | None:
        return access.webhook_project(request.headers.get("Authorization", ""))

    @app.before_request
    def guard() -> Response | None:
        if request.endpoint in ("health", "front") or request.blueprint:  # the dashboard has a guard of its own
            return None
        # Browsers name the page behind each POST. Label Studio calls from its server, so this is some other site.
        if "Origin" in request.headers:
            abort(HTTPStatus.FORBIDDEN, "Requests from web pages are refused.")
        if "labelproof-adapter" in request.headers.get("Via", "") and access.password is None:
            # label-studio-ml listens on every address, and would open our loopback to them all.
            return _json({"error": "A password is needed."}, "401 Set LABELPROOF_PASSWORD for labelproof serve")
        password = request.authorization.password if request.authorization else None
        if access.accepts(password) or (request.endpoint == "webhook" and webhook_project() is not None):
            return None
        # Label Studio shows the status line alone.
        refusal = _json(
            {"error": "A password is needed."}, "401 Choose Basic Authentication and give labelproof's password"
        )
        refusal.headers["WWW-Authenticate"] = 'Basic realm="labelproof"'
        return refusal

    @app.get("/")
    def front() -> ResponseReturnValue:
        is_browser = "text/html" in request.headers.get("Accept", "")
        return redirect("dashboard/") if is_browser else health()

    @app.get("/health")
    @app.get(f"{PROBE_PATH}/health")
    def health() -> Response:
        return _json({"status": "UP", "model_class": VERSION})

    @app.post("/setup")
    def setup() -> Response:
        asked = _body(_Setup)
        state = load_project(engine, asked.project_id).state
        known = state.project if state.connected else None
        if known is None or (known.uid, known.label_config) != (asked.project, asked.schema):
            jobs.request(Job.ROUND, asked.project_id, Wish.CHECK)
        return _json({"model_version": VERSION})

    @app.post(f"{PROBE_PATH}/setup")
    def probe() -> Response:
        """Fails on purpose, so that `doctor` can have Label Studio call us and store nothing."""
        return _json({}, f"409 {PROBE_REACHED}")

    @app.post("/predict")
    def predict() -> Response:
        asked = _body(_Predict)
        if asked.params and asked.params.context is not None:
            try:
                return _json(predictor.interact(asked.project_id, request.get_data()))
            except UpstreamError as error:
                return _json({"error": f"The upstream backend {error}."}, f"502 The upstream backend {error}")
        return _json({"results": predictor.predict(asked.project_id, asked.project, asked.label_config, asked.tasks)})

    @app.post("/webhook")
    def webhook() -> Response:
        event = _body(_Event)
        project_id = webhook_project() or (event.project.id if event.project else None)
        if project_id is None:
            abort(HTTPStatus.BAD_REQUEST, "The event names no project.")
        wishes = [Wish.HOLD_BACK if event.action in _ORDINARY_EVENTS else Wish.CHECK]
        if event.action == "START_TRAINING":
            wishes.append(Wish.RETRAIN)
        jobs.request(Job.ROUND, project_id, *wishes)
        return _json({"status": "queued"})

    @app.route("/versions", methods=["GET", "POST"])
    def versions() -> Response:
        return _json({"versions": [VERSION]})

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return _json({"error": error.description}, error.code)

    return app


def _body(shape: type[T]) -> T:
    try:
        return msgspec.json.decode(request.get_data(), type=shape)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        abort(HTTPStatus.BAD_REQUEST, f"The request is not what Label Studio sends: {error}")


def _json(body: object, status: int | str | None = HTTPStatus.OK) -> Response:
    return Response(msgspec.json.encode(body), status, mimetype="application/json")
