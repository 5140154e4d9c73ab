"""The dashboard's routes."""

import hmac
import time
from functools import cache
from http import HTTPStatus
from typing import get_args

from flask import Blueprint, Flask, Response, abort, flash, get_flashed_messages, redirect, request, url_for
from flask.typing import ResponseReturnValue
from jinja2 import ChoiceLoader, Environment, PackageLoader
from sqlalchemy import Engine
from werkzeug.exceptions import HTTPException

from agreement.report import html
from agreement.wording import ago
from backend.dashboard import charts, errands
from backend.dashboard.actions import ACTIONS
from backend.dashboard.page import Page
from backend.data_folder import DataFolder
from backend.desk import Desk
from backend.jobs import Job, Jobs, Wish
from backend.settings import Settings
from backend.status import project_problems, service_problems
from backend.store.projects import StoredProject, load_projects
from backend.store.snapshots import load_snapshot
from backend.workflow.export import Format
from ls_bridge.errors import LabelproofError

NAME = "dashboard"
_PROJECT = "/projects/<int(max=1000000000000000000):project_id>"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def dashboard_password(settings: Settings) -> str:
    """Not the backend's password, which every user of Label Studio can learn."""
    folder = DataFolder.of(settings)
    return settings.dashboard_password or folder.secret(folder.dashboard_password.name)


def add_dashboard(app: Flask, engine: Engine, jobs: Jobs, settings: Settings) -> None:
    pages = Blueprint(NAME, __name__, url_prefix=f"/{NAME}")
    password = dashboard_password(settings)
    app.secret_key = DataFolder.of(settings).secret("dashboard-secret")
    # The cookie only carries the sentence that follows an action.
    app.config.update(SESSION_COOKIE_NAME="labelproof", SESSION_COOKIE_PATH=f"/{NAME}", SESSION_COOKIE_SAMESITE="Lax")
    # A browser sends the password by itself, also with another site's form. That site can't know this.
    form_token = hmac.new(app.secret_key.encode(), b"form", "sha256").hexdigest()

    def render(name: str, status: int = HTTPStatus.OK, **values: object) -> Response:
        shared = {"url_for": url_for, "form_token": form_token, "messages": get_flashed_messages()}
        return Response(_templates().get_template(name).render(**shared, **values), status, mimetype="text/html")

    @pages.before_request
    def guard() -> Response | None:
        given = request.authorization.password if request.authorization else None
        if not hmac.compare_digest((given or "").encode(), password.encode()):
            message = "Give any user name, and the password in the file dashboard-password in labelproof's data folder."
            refusal = Response(message, HTTPStatus.UNAUTHORIZED, mimetype="text/plain")
            refusal.headers["WWW-Authenticate"] = 'Basic realm="labelproof dashboard", charset="UTF-8"'
            return refusal
        if request.method == "POST" and not hmac.compare_digest(
            request.form.get("token", "").encode(), form_token.encode()
        ):
            abort(HTTPStatus.FORBIDDEN, "This form did not come from the dashboard. Load the page again.")
        return None

    @pages.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @pages.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return render("refusal.html", error.code or HTTPStatus.BAD_REQUEST, reason=error.description)

    @pages.errorhandler(LabelproofError)
    def explain(error: LabelproofError) -> Response:
        return render("refusal.html", HTTPStatus.BAD_REQUEST, reason=str(error))

    @pages.get("/")
    def projects() -> Response:
        known = [stored for stored in load_projects(engine) if stored.state.project]
        rows = [(stored, load_snapshot(engine, stored.id, Page), _problems(stored)) for stored in known]
        return render("projects.html", rows=rows)

    @pages.get(_PROJECT)
    def project(project_id: int) -> Response:
        desk = Desk.open(engine, settings, project_id)
        return render(
            "project.html", desk=desk, page=load_snapshot(engine, project_id, Page), problems=_problems(desk.stored)
        )

    @pages.get(f"{_PROJECT}/export")
    def export(project_id: int) -> Response:
        kind = next((kind for kind in get_args(Format) if kind == request.args.get("format", "csv")), None)
        if kind is None:
            abort(HTTPStatus.BAD_REQUEST, "The format must be csv, jsonl or json.")
        download = {"Content-Disposition": f"attachment; filename=labels-{project_id}.{kind}"}
        body = errands.download(Desk.open(engine, settings, project_id), kind)
        return Response(body, headers=download, mimetype="application/octet-stream")

    @pages.post(f"{_PROJECT}/<action>")
    def act(project_id: int, action: str) -> ResponseReturnValue:
        if action not in ACTIONS:
            abort(HTTPStatus.NOT_FOUND)
        try:
            flash(errands.act(Desk.open(engine, settings, project_id), action, request.form))
        except LabelproofError as error:
            # The text comes back with the refusal, so that no writing is lost.
            return render("refusal.html", HTTPStatus.BAD_REQUEST, reason=str(error), text=request.form.get("text"))
        jobs.request(Job.ROUND, project_id, Wish.CHECK)
        jobs.request(Job.REPORT, project_id)
        return redirect(url_for(".project", project_id=project_id), HTTPStatus.SEE_OTHER)

    app.register_blueprint(pages)


def _problems(stored: StoredProject) -> list[str]:
    return [*service_problems(stored, time.time()), *project_problems(stored.state)]


def _age(moment: float) -> str:
    return ago(time.time() - moment)


@cache
def _templates() -> Environment:
    loader = ChoiceLoader([PackageLoader("backend.dashboard"), PackageLoader("agreement.report")])
    templates = html.templates().overlay(loader=loader)
    templates.globals = templates.globals | {"age": _age, "people_charts": charts}
    return templates
