"""Posting a project's panel, with the sections that only the backend knows."""

import logging
import time

from msgspec import structs

from agreement.report import Figure, Section
from agreement.sidecar import publish
from backend.edit_rates import advice, edit_rates
from backend.rounds import Workplace
from backend.status import project_problems
from backend.store.mirror import Mirror
from backend.store.models import model_facts
from backend.store.projects import ReportState, StoredProject, load_project, save_report
from backend.store.schema import tasks
from backend.store.votes import ballots
from ls_bridge.errors import LabelproofError

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 600  # brings back a deleted panel, and new names


def is_report_due(stored: StoredProject, now: float) -> bool:
    if not (stored.state.connected and stored.state.position.is_whole):
        return False
    return stored.report.revision != stored.revision or now - stored.report.time > _REFRESH_SECONDS


def post_report(place: Workplace, project_id: int) -> None:
    stored = load_project(place.engine, project_id)
    project = stored.state.project
    if project is None or not is_report_due(stored, time.time()):
        return
    settings = place.settings.of_project(project_id)
    shared_tasks = [
        ballot.task for ballot in ballots(Mirror(place.engine, project, None, settings), tasks.c.answered_by >= 2)
    ]
    try:
        published = publish(
            place.client, project, shared_tasks, sections=_sections(place, stored), show_names=settings.show_names
        )
        report = ReportState(
            revision=stored.revision,
            time=time.time(),
            url=published.url,
            summary=published.summary,
            names={user.id: user.name for user in place.client.users()},
            pseudonyms=dict(published.pseudonyms),
        )
    except LabelproofError as error:
        report = structs.replace(stored.report, failure=f"The panel could not be posted. {error}")
        if report != stored.report:
            log.warning("Project %d: %s", project_id, report.failure)
    save_report(place.engine, project_id, report)


def _sections(place: Workplace, stored: StoredProject) -> list[Section]:
    # The team's rate only: everyone can read the companion project.
    team, _ = edit_rates(place.engine, stored.id)
    trend = [Figure(f"{period.end:%d %b %H:%M}", period.edit_rate, percent=True) for period in team.over_time]
    paragraphs = [advice(team)]
    if len(trend) > 1:
        paragraphs.append("Each point of the chart covers equally many suggestions, up to the time under it (UTC).")
    if facts := model_facts(place.engine, stored.id):
        source = f"{facts.tasks:,} labelled tasks" if facts.tasks else "the names of the labels alone, so far"
        paragraphs.append(f"The model has learnt from {source}.")
    sections = [
        Section(
            "Suggestions",
            paragraphs=tuple(paragraphs),
            figures=(Figure("Team edit rate", team.edit_rate, percent=True),),
            trend=tuple(trend) if len(trend) > 1 else (),
        )
    ]
    if problems := project_problems(stored.state):
        sections.append(Section("Needs your attention", paragraphs=tuple(problems)))
    return sections
