"""The report job: a project's page for the dashboard, and its panel in Label Studio."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec import structs
from sqlalchemy import select

from agreement.report import Figure, Link, Section, build_report, html
from agreement.report.advice import sentence
from agreement.sidecar import publish, study_of_project
from agreement.tasks import shared_tasks
from backend.dashboard.page import Page
from backend.data_manager.marks import marks
from backend.desk import Desk
from backend.editing.rates import advice
from backend.pacing import posting_gap
from backend.status import Status, project_problems, read_status
from backend.store.guidelines import load_versions
from backend.store.projects import ReportState, StoredProject, load_project, save_report
from backend.store.schema import answers
from backend.store.snapshots import save_snapshot
from backend.store.votes import IS_STAMPED, ballots, may_be_shared
from backend.workflow.guideline_text import draft
from backend.workflow.next_step import Step, next_step
from backend.workflow.next_step import section as step_section
from backend.workflow.overview import Overview
from backend.workplace import Workplace
from ls_bridge.client import Client
from ls_bridge.errors import LabelproofError
from ls_bridge.records import Task

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 600  # brings back a deleted panel, and new names
_REST_FACTOR = 4
_LINKS_FOR_EACH_PERSON = 8


def is_report_due(stored: StoredProject, now: float) -> bool:
    report = stored.report
    if not (stored.state.connected and stored.state.position.is_whole):
        return False
    if now - report.prepared_at < _REST_FACTOR * report.effort:
        return False
    return report.prepared != stored.revision or _is_panel_due(stored, now)


def post_report(place: Workplace, project_id: int) -> None:
    stored = load_project(place.engine, project_id)
    if stored.state.project is None or not is_report_due(stored, time.time()):
        return
    started, report, is_posting = time.thread_time(), stored.report, _is_panel_due(stored, time.time())
    if is_posting:
        with suppress(LabelproofError):  # posting the panel will fail too, and say why
            report = structs.replace(report, names={user.id: user.name for user in place.client.users()})
            save_report(place.engine, project_id, report)
    desk = Desk.open(place.engine, place.settings, project_id)
    shared, sections, step = prepare_page(desk)
    if is_posting:
        report = _post_panel(place.client, desk, shared, sections)
    done = {"prepared": desk.stored.revision, "prepared_at": time.time(), "effort": time.thread_time() - started}
    save_report(
        place.engine, project_id, structs.replace(report, next_step=f"{sentence(step.action)} {step.why}", **done)
    )


def _is_panel_due(stored: StoredProject, now: float) -> bool:
    report = stored.report
    return now - report.time > (
        posting_gap(stored.state.strain) if report.revision != stored.revision or report.failure else _REFRESH_SECONDS
    )


def _post_panel(client: Client, desk: Desk, shared: list[Task], sections: list[Section]) -> ReportState:
    report = desk.stored.report
    try:
        published = publish(client, desk.project, shared, sections=sections, show_names=desk.settings.show_names)
    except LabelproofError as error:
        failure = f"The panel could not be posted. {error}"
        if failure != report.failure:
            log.warning("Project %d: %s", desk.project.id, failure)
        return structs.replace(report, time=time.time(), failure=failure)
    return structs.replace(
        report,
        revision=desk.stored.revision,
        time=time.time(),
        url=desk.server + published.url.removeprefix(client.url),
        summary=published.summary,
        pseudonyms=dict(published.pseudonyms),
        failure=None,
    )


def prepare_page(desk: Desk) -> tuple[list[Task], list[Section], Step]:
    """Store the dashboard's page. Gives the tasks and sections of the panel, and the next step."""
    shared = shared_tasks(_as_exported(desk))
    status = read_status(desk.engine, desk.project.id, desk.settings, time.time())
    names = desk.names({vote.completed_by for task in shared for vote in task.annotations})
    agreement = build_report(study_of_project(desk.project, shared, names, desk.server))
    overview = Overview.of(desk, status, agreement)
    versions = load_versions(desk.engine, desk.project)
    page = Page(
        revision=desk.stored.revision,
        status=structs.replace(status, agreement=agreement.summary),
        next_step=next_step(overview, private=True),
        guidelines=versions[-1].text if overview.guidelines.has_guidelines else draft(desk),
        guidelines_version=len(versions),
        steps=overview.steps(private=True),
        accepted=_accepted_in_doubt(desk),
        panel=html.panel(agreement),
    )
    save_snapshot(desk.engine, desk.project.id, page)
    return shared, _public_sections(desk, status, overview), page.next_step


def _as_exported(desk: Desk) -> Iterator[Task]:
    """With the columns that tell answers under an old rule, whether or not Label Studio has them yet."""
    cells = marks(desk.mirror)
    for ballot in ballots(desk.mirror, may_be_shared(desk.project), with_outdated=True):
        yield structs.replace(ballot.task, data={**ballot.task.data, **cells.get(ballot.task.id, {})})


def _accepted_in_doubt(desk: Desk) -> dict[int, list[Link]]:
    query = select(answers.c.annotator, answers.c.task).where(answers.c.project == desk.project.id, IS_STAMPED)
    links: dict[int, list[Link]] = {}
    with desk.engine.connect() as connection:
        for annotator, task in connection.execute(query.order_by(answers.c.confidence.nulls_first())):
            if len(own := links.setdefault(annotator, [])) < _LINKS_FOR_EACH_PERSON:
                own.append(Link(str(task), desk.task_url(task)))
    return links


def _public_sections(desk: Desk, status: Status, overview: Overview) -> list[Section]:
    """Nothing here judges a person, since everyone can read the companion project."""
    team = status.team
    trend = [Figure(f"{period.end:%d %b %H:%M}", period.edit_rate, percent=True) for period in team.over_time]
    paragraphs = [advice(team)]
    if len(trend) > 1:
        paragraphs.append("Each point of the chart covers equally many suggestions, up to the time under it (UTC).")
    if status.model and desk.question and not desk.question.upstream:
        learnt = status.model.labelled_tasks
        source = f"{learnt:,} labelled tasks" if learnt else "no answers, so far"
        paragraphs.append(f"The model has learnt from {source}.")
    if status.anchoring.pull.value is not None:
        paragraphs.append(status.anchoring.sentence)
    suggestions = Section(
        "Suggestions",
        paragraphs=tuple(paragraphs),
        figures=(Figure("Team edit rate", team.edit_rate, percent=True),),
        trend=tuple(trend) if len(trend) > 1 else (),
    )
    problems = project_problems(desk.stored.state)
    attention = [Section("Needs your attention", paragraphs=tuple(problems))] if problems else []
    steps = [
        section if name == "pilot" and overview.pilots.rounds else structs.replace(section, place="end")
        for name, section in overview.steps(private=False).items()
    ]
    return [step_section(next_step(overview, private=False), desk.project.id), *attention, *steps, suggestions]
