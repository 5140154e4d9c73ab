"""Where a project stands, read from the store alone."""

from collections import Counter
from datetime import datetime

from msgspec import Struct
from sqlalchemy import Engine

from backend.choices import load_choices
from backend.editing.rates import EditRate, moment
from backend.learning.finding import find_question
from backend.learning.question import Question
from backend.oversight.anchoring import Anchoring
from backend.oversight.canaries import pause_reason
from backend.oversight.review import AnnotatorStatus, advice, review
from backend.queue.team import Team, observe_team
from backend.settings import ProjectSettings
from backend.store.calls import unmet_calls
from backend.store.changes import Changes, Setting
from backend.store.mirror import Mirror
from backend.store.models import model_facts
from backend.store.projects import ProjectState, StoredProject, known_project, load_project
from backend.store.schema import tasks
from ls_bridge.exposure import VERSION
from ls_bridge.records import UNCERTAINTY_SAMPLING

STALE_SECONDS = 120


class ModelStatus(Struct, frozen=True, kw_only=True):
    encoder: str | None
    number: int
    labelled_tasks: int
    trained_at: datetime


class QueueStatus(Struct, frozen=True, kw_only=True):
    ranking: bool
    tasks: int
    open: int
    waiting: int
    reserve_minutes: float | None
    """How long the ranked tasks would last at the team's pace; None while nobody works, or if all are ranked."""
    audit_served: int
    audit_complete: int
    rechecks: dict[str, int]
    """How many tasks wait for another blind answer, by reason."""


class CanaryStatus(Struct, frozen=True, kw_only=True):
    rate: float
    paused: str | None
    """Why none is served at present, though a rate is set."""
    answered: int
    missed: int

    @property
    def sentence(self) -> str:
        state = f"on, at {self.rate:.1%} of tasks" if self.rate else "off"
        if self.paused:
            state += f", but paused: {self.paused}"
        tally = f" Of {self.answered:,} answered, {self.missed:,} missed." if self.answered else ""
        return f"Canaries are {state}.{tally}"


class Status(Struct, frozen=True, kw_only=True):
    project: int
    title: str | None
    connected: bool
    synced_at: datetime | None
    problems: list[str]
    progress: list[str]
    """Long work that is under way."""
    next_step: str | None
    """As of the latest report."""
    model: ModelStatus | None
    queue: QueueStatus
    team: EditRate
    advice: str
    annotators: list[AnnotatorStatus]
    anchoring: Anchoring
    canaries: CanaryStatus
    agreement: str | None
    panel: str | None
    panel_is_current: bool
    changes: list[str]


def read_status(engine: Engine, project_id: int, settings: ProjectSettings, now: float) -> Status:
    stored = load_project(engine, project_id)
    state, report = stored.state, stored.report
    project = known_project(engine, project_id)
    facts = model_facts(engine, project_id)
    mirror = Mirror(engine, project, None, settings)
    team = observe_team(engine, project_id, now=now, active_seconds=settings.active_minutes * 60)
    people, choices = review(engine, project_id, report), load_choices(engine, project, settings)
    question, _ = find_question(project.label_config or "", choices.unclear_label, state.means)
    return Status(
        project=project_id,
        title=project.title,
        connected=state.connected,
        synced_at=moment(state.synced_at) if state.synced_at else None,
        problems=[*service_problems(stored, now), *project_problems(state)],
        progress=_progress(mirror, state, question) if state.connected else [],
        next_step=report.next_step,
        model=ModelStatus(
            encoder=state.encoder, number=facts.number, labelled_tasks=facts.tasks, trained_at=moment(facts.time)
        )
        if facts
        else None,
        queue=_queue(mirror, team),
        team=people.team,
        advice=advice(people),
        annotators=people.annotators,
        anchoring=people.anchoring,
        canaries=_canaries(mirror, team, choices.canary_rate, people.annotators),
        agreement=report.summary,
        panel=report.url,
        panel_is_current=report.revision == stored.revision,
        changes=describe_changes(Changes(engine, project.uid)),
    )


def project_problems(state: ProjectState) -> list[str]:
    """What keeps suggestions or ranking from working in full."""
    problems = [*filter(None, [state.standby]), *state.notes]
    if state.connected and state.project and not state.project.show_collab_predictions:
        problems.append("Pre-labelling is off under Settings → Annotation, so annotators see no suggestions.")
    return problems


def describe_changes(changes: Changes) -> list[str]:
    described = [f"Sampling was {before}." for before in changes.before(Setting.SAMPLING).values()]
    described += [
        f'The backend was renamed from "{before}" to "{VERSION}".'
        for before in changes.before(Setting.TITLE).values()
        if before != VERSION
    ]
    if changes.before(Setting.WEBHOOK):
        described.append("The webhook carries a token, and no task data.")
    if raised := len(changes.before(Setting.OVERLAP)):
        described.append(f"The overlap of {raised:,} tasks was raised.")
    return described


def service_problems(stored: StoredProject, now: float) -> list[str]:
    state = stored.state
    failures = list(dict.fromkeys(filter(None, [state.failure, stored.report.failure])))
    if not state.connected:
        return ["The project is disconnected. Run `labelproof connect` to attach it again.", *failures]
    if state.stopped:
        return ["The backend is stopped: labelling goes on without suggestions. Run `labelproof serve`."]
    if state.synced_at and now - state.synced_at > STALE_SECONDS and not state.failure:
        minutes = round((now - state.synced_at) / 60)
        return [f"Nothing has been synced for {minutes} minutes. Check that `labelproof serve` is running."]
    return failures


def _progress(mirror: Mirror, state: ProjectState, question: Question | None) -> list[str]:
    tally, stamps, lines = mirror.tally, mirror.stamps, []
    if not state.position.is_whole:
        lines.append(f"Reading tasks from Label Studio: {tally.tasks:,} so far.")
    if outdated := mirror.count(tasks.c.stamp < stamps.outdated):
        lines.append(f"Applying new settings: {tally.tasks - outdated:,} of {tally.tasks:,} tasks.")
    if question and question.has_links and tally.with_content < tally.tasks:
        lines.append(f"Fetching links: {tally.with_content:,} of {tally.tasks:,} tasks.")
    encoded = 0 if stamps.item_key is None else tally.by_item_key[stamps.item_key]
    if question and question.is_text and encoded < tally.with_content:
        lines.append(f"Encoding: {encoded:,} of {tally.with_content:,} tasks.")
    return lines


def _queue(mirror: Mirror, team: Team) -> QueueStatus:
    tally = mirror.tally
    with mirror.engine.connect() as connection:
        waiting = Counter(call.reason for call in connection.execute(unmet_calls(mirror.project)))
    return QueueStatus(
        ranking=(mirror.project.sampling, mirror.project.model_version) == (UNCERTAINTY_SAMPLING, VERSION),
        tasks=tally.tasks,
        open=tally.open,
        waiting=tally.waiting,
        reserve_minutes=round(tally.waiting / team.pace / 60, 1) if team.pace and tally.unranked else None,
        audit_served=tally.audit_served,
        audit_complete=tally.audit_complete,
        rechecks=dict(waiting),
    )


def _canaries(mirror: Mirror, team: Team, rate: float, annotators: list[AnnotatorStatus]) -> CanaryStatus:
    rates = [person.catch_rate for person in annotators]
    return CanaryStatus(
        rate=rate,
        paused=pause_reason(mirror, team) if rate else None,
        answered=sum(caught.n for caught in rates),
        missed=sum(round(caught.n * (1 - (caught.value or 0))) for caught in rates),
    )
