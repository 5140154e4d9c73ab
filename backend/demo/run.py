"""`labelproof demo`, step by step."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from filelock import Timeout
from msgspec import structs
from rich.console import Console
from rich.progress import Progress

from backend.choices import save_choices
from backend.connecting import connect
from backend.data_folder import DataFolder
from backend.demo.accounts import log_in, personal_access_token, sign_up
from backend.demo.annotators import SimulatedAnnotator, stamper, work_together
from backend.demo.boxes import box_panel
from backend.demo.label_studio import LEAD, PASSWORD, free_port, installation, label_studio
from backend.demo.mails import TEAMS, Example, generate_mails
from backend.demo.own_data import read_examples
from backend.demo.project import labelling_config, simulated_team, take_up_project, text_tasks
from backend.queue import scores
from backend.service import running_backend
from backend.settings import ProjectSettings, Settings
from backend.status import Status, read_status
from backend.store.database import open_store
from backend.store.mirror import Mirror
from backend.store.projects import load_project
from backend.store.schema import tasks
from ls_bridge.client import Client
from ls_bridge.errors import InputError, LabelproofError
from ls_bridge.records import Project

_MAILS = 1000
_ANNOTATORS = 4
_SLIP_RATE = 0.03
_READING_SECONDS = 1
_STAMPING_SECONDS = 0.2
_MOST_CLOSING_TURNS = 8
_PATIENCE_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Material:
    title: str
    description: str
    config: str
    examples: Sequence[Example]


@dataclass(frozen=True, slots=True)
class Demo:
    settings: Settings
    project: Project
    status: Status
    boxes: str
    """The address of the box project's panel."""


def material(data: Path | None) -> Material:
    simulated = "The annotators named simulated-… are simulated."
    if data is None:
        config = labelling_config(TEAMS, "Which team should get this mail?")
        return Material(
            "Support mail (generated)", f"The mails are generated. {simulated}", config, generate_mails(_MAILS)
        )
    examples = read_examples(data)
    config = labelling_config(sorted({label for example in examples for label in example.labels}), "Which label fits?")
    # The digest tells a later run whether this very data has a project already.
    digest = hashlib.sha256(ascii(examples).encode()).hexdigest()[:8]
    return Material(f"Demo: {data.name}"[:40], f"{simulated} Data {digest}.", config, examples)


@contextmanager
def running_demo(
    texts: Material, path: Path, *, port: int, encoder: str, answers: int, console: Console
) -> Iterator[Demo]:
    """Start everything, and stop it in order on leaving. A folder from an earlier run is taken up where it was."""
    folder = DataFolder(path).create()
    with ExitStack() as stack:
        try:
            stack.enter_context(folder.lock("demo").acquire(timeout=0))
        except Timeout:
            raise InputError(f"A demo is running in {path} already. Stop it, or give another --data-dir.") from None
        with _step(console, "Installing Label Studio. The first time, this takes a few minutes."):
            installation()
        with _step(console, "Starting Label Studio."):
            url = stack.enter_context(label_studio(path / "label-studio", free_port(port)))
            token = folder.secret("token", lambda: personal_access_token(log_in(url, LEAD)))
            client = Client(url, token)
            project = take_up_project(client, texts.title, texts.description, texts.config, text_tasks(texts.examples))
        # Before the backend writes: on SQLite, an import that meets another write loses its annotations.
        with _step(console, "Adding a project of boxes."):
            sessions = _simulated_accounts(client)
            boxes = box_panel(client, [user.id for user in client.users() if user.email.startswith("simulated-")][:3])
        with _step(console, "Starting the backend."):
            settings = Settings(
                label_studio_url=url,
                api_key=token,
                data_dir=str(path),
                encoder=encoder,
                dashboard_password=PASSWORD,
                port=free_port(Settings().port),
            )
            settings = structs.replace(settings, backend_url=stack.enter_context(running_backend(settings)))
            connect(client, settings, project.id)
            mirror = Mirror(open_store(folder), project, None, settings.defaults)
            status = _wait_until(
                mirror, lambda status: status.queue.ranking or (status.queue.tasks and not status.queue.open)
            )
        if not status.annotators:
            team = simulated_team(sessions, project, texts.examples, slip_rate=_SLIP_RATE, pause=_READING_SECONDS)
            team[-1].judge, team[-1].pause = stamper(team[-1].control, team[-1].judge), _STAMPING_SECONDS
            _simulate(team, mirror, min(answers, len(texts.examples) // 2), console)
        with _step(console, "Posting the panel."):
            _wait_for_a_round(mirror)
            status = _wait_until(mirror, lambda status: status.panel_is_current)
        yield Demo(settings, project, status, boxes)


def _step(console: Console, doing: str) -> AbstractContextManager[object]:
    if not console.is_terminal:  # where a spinner shows nothing
        console.print(doing)
    return console.status(doing)


def _simulated_accounts(client: Client) -> list[httpx.Client]:
    existing = {user.email for user in client.users()}
    emails = [f"simulated-{number}@example.com" for number in range(1, _ANNOTATORS + 1)]
    return [(log_in if email in existing else sign_up)(client.url, email) for email in emails]


def _simulate(team: Sequence[SimulatedAnnotator], mirror: Mirror, answers: int, console: Console) -> None:
    console.print(f"Simulated annotators are giving {answers:,} answers.")
    with Progress(console=console, transient=True) as progress:
        bar = progress.add_task("", total=answers)
        save_choices(mirror.engine, mirror.project, {"canary_rate": "10%"})
        try:
            work_together(team, answers, lambda: progress.advance(bar))
        finally:  # or after Ctrl-C, the next start would show the user wrong suggestions
            save_choices(mirror.engine, mirror.project, {"canary_rate": "0"})
        # The careful ones finish the blind tasks that are due, so that the user's first task is pre-labelled.
        for _ in range(_MOST_CLOSING_TURNS):
            _wait_for_a_round(mirror)
            if not (due := mirror.count(tasks.c.is_open, tasks.c.score < scores.AHEAD_END)):
                break
            work_together(team[:-1], max(due, len(team) - 1))


def _wait_for_a_round(mirror: Mirror) -> None:
    now = time.time()
    _wait_until(mirror, lambda status: status.synced_at and status.synced_at.timestamp() > now + 1)


def _wait_until(mirror: Mirror, condition: Callable[[Status], object]) -> Status:
    deadline, problems = time.monotonic() + _PATIENCE_SECONDS, list[str]()
    while time.monotonic() < deadline:
        if load_project(mirror.engine, mirror.project.id).state.project:  # stored just after `connect` returns
            status = read_status(mirror.engine, mirror.project.id, ProjectSettings(), time.time())
            if condition(status):
                return status
            problems = status.problems
        time.sleep(0.5)
    raise LabelproofError(f"The demo is stuck. {' '.join(problems)}")
