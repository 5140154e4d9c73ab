"""The project's guidelines: their history, and publishing a new version as Label Studio's instructions."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct
from sqlalchemy import select

from agreement.report.records import Link, Section
from agreement.wording import counted, listed
from backend.desk import Desk
from backend.store.guidelines import Origin, Version, load_versions, rule_changes
from backend.store.rows import Role
from backend.store.schema import answers
from backend.workflow.guideline_text import audit_tasks_quoted, with_examples
from backend.workflow.old_rule import Reopened, still_open
from backend.workflow.versions import read_project
from ls_bridge.errors import InputError
from ls_bridge.records import Project

if TYPE_CHECKING:
    from ls_bridge.client import Client

_MOST_LINKS = 10
_HOW = {Origin.LABEL_STUDIO: "Written in Label Studio", Origin.FILE: "Published", Origin.EXAMPLES: "Examples added"}


class Era(Struct, frozen=True):
    version: int
    since: datetime
    origin: Origin
    labels: int
    """The votes and verdicts that were last saved under it."""
    earliest: datetime | None
    """Set where it came while the backend was down, at some time between this and `since`."""
    in_doubt: int
    """The labels of that span, which count under the version before."""


class History(Struct, frozen=True):
    versions: tuple[Era, ...]
    labels_before: int
    """Made before the first version that we know."""
    has_guidelines: bool
    is_shown: bool
    """Whether Label Studio shows them before labelling."""
    reopened: Reopened


class Published(Struct, frozen=True):
    version: int | None
    """None if the instructions were like this already."""
    examples: int
    examples_dropped: bool
    """Whether examples that were added since the last file are gone with it."""


def review(desk: Desk) -> History:
    versions = load_versions(desk.engine, desk.project)
    query = select(answers.c.updated).where(answers.c.project == desk.project.id, answers.c.role != Role.SKIP)
    with desk.engine.connect() as connection:
        times = np.sort(connection.scalars(query).all())
    before = np.searchsorted(times, [*(version.time for version in versions), np.inf]).tolist()
    eras = []
    for place, version in enumerate(versions):
        since = datetime.fromtimestamp(version.time, UTC)
        earliest = since - timedelta(seconds=version.unwatched) if version.unwatched else None
        in_doubt = before[place] - int(np.searchsorted(times, version.time - version.unwatched))
        eras.append(Era(version.number, since, version.origin, before[place + 1] - before[place], earliest, in_doubt))
    has_guidelines = bool(versions and versions[-1].text.strip())
    return History(tuple(eras), before[0], has_guidelines, desk.project.show_instruction, still_open(desk))


def section(found: History, desk: Desk, *, private: bool) -> Section:
    command = f"labelproof guidelines --project {desk.project.id}"
    paragraphs = []
    if not found.has_guidelines:
        paragraphs.append(f"The project has no guidelines. Start with `{command} --draft guidelines.md`.")
    else:
        latest = found.versions[-1]
        paragraphs.append(
            f"Version {latest.version} is in force, with {counted(latest.labels, 'label')} made under it."
        )
        if not found.is_shown:
            paragraphs.append('Annotators may miss it. Tick "Show before labeling" under Settings → Annotation.')
    paragraphs += [
        f"Version {era.version} came while labelproof was not running, after {era.earliest:%d %b %H:%M} UTC. "
        f"To be safe, labels from then until it was seen ({era.in_doubt:,}) count as older."
        for era in found.versions
        if era.in_doubt
    ]
    change = max((era.version for era in found.versions if era.origin is not Origin.EXAMPLES), default=0)
    older = found.labels_before + sum(era.labels for era in found.versions if era.version < change)
    if found.reopened.tasks:
        paragraphs += reopened_in_words(found.reopened)
    elif private and older and found.has_guidelines:
        paragraphs.append(
            f"If version {change} changed a rule, list the labels that it touches: `{command} --old LABEL`."
        )
    rows = [
        (str(era.version), f"{era.since:%Y-%m-%d %H:%M}", _HOW[era.origin], f"{era.labels:,}") for era in found.versions
    ]
    if rows and found.labels_before:
        rows.insert(0, ("none", "", "Before the first known version", f"{found.labels_before:,}"))
    return Section(
        "Guidelines",
        tuple(paragraphs),
        header=("Version", "Since (UTC)", "How", "Labels") if rows else (),
        rows=tuple(reversed(rows)),
        links=tuple(
            Link(f"Task {task}", desk.task_url(task)) for task in found.reopened.stuck[:_MOST_LINKS] if private
        ),
    )


def reopened_in_words(found: Reopened) -> list[str]:
    told = [f"Waiting for answers under the new rule: {counted(found.tasks, 'reopened task')}."]
    if len(found.stuck) < found.tasks:
        told[0] += " Label All Tasks serves them, with no suggestion, to people who have not answered them."
    if found.stuck:
        told.append(
            f"For {len(found.stuck):,} of them too few such people are left, and Label Studio never serves a task "
            "to the same person twice. Ask their annotators to open them and update their own annotations, have a "
            "reviewer give a verdict, or bring in someone new. To confirm an answer as it is, change it, change it "
            "back and press Update."
        )
    return told


def text_of(desk: Desk, number: int) -> str:
    versions = load_versions(desk.engine, desk.project)
    if not 1 <= number <= len(versions):
        raise InputError(f"There is no version {number}. The project has {counted(len(versions), 'version')}.")
    return versions[number - 1].text


def publish(
    desk: Desk, client: "Client", instructions: str | None, *, add_examples: bool = False, replace: bool = False
) -> Published:
    """Make this HTML the project's instructions; with None, keep those it has. Words that someone wrote in Label
    Studio are replaced only with `replace`."""
    if instructions is not None:
        _check_text(desk, instructions)
    with desk.folder.project_lock(desk.project.id):
        if client.project(desk.project.id).uid != desk.project.uid:
            raise InputError(
                f"Project {desk.project.id} at {client.url} is not the one that we know. Check LABEL_STUDIO_URL."
            )
        project, _ = read_project(client, desk.engine, desk.project.id)
        versions = load_versions(desk.engine, project)
        text = _basis(project, versions, instructions, replace=replace)
        text, examples = with_examples(desk, text) if add_examples else (text, 0)
        if instructions is None and not examples:
            return Published(None, 0, False)
        client.update_project(project.id, expert_instruction=text, show_instruction=True)
        _, version = read_project(client, desk.engine, project.id, Origin.FILE if instructions else Origin.EXAMPLES)
    dropped = bool(version and versions and versions[-1].origin is Origin.EXAMPLES and not add_examples)
    return Published(version.number if version else None, examples, dropped)


def _check_text(desk: Desk, instructions: str) -> None:
    if not instructions.strip():
        raise InputError("The guidelines are empty, so nothing was published.")
    if quoted := audit_tasks_quoted(desk, instructions):
        raise InputError(
            f"The guidelines quote {counted(len(quoted), 'audit task')} ({listed([str(task) for task in quoted])}). "
            "Audit tasks are the test set, so annotators must not be told their answers. Reword or remove them."
        )


def _basis(project: Project, versions: list[Version], instructions: str | None, *, replace: bool) -> str:
    current = project.expert_instruction or ""
    if instructions is None:
        if not current.strip():
            raise InputError("The project has no guidelines to add examples to. Start with --draft guidelines.md.")
        return current
    if current.strip() and not replace and rule_changes(versions)[-1].origin is Origin.LABEL_STUDIO:
        raise InputError(
            f"The project has instructions that were written in Label Studio. Read them with --show {len(versions)}, "
            "and add --replace to publish over them. They stay in the history."
        )
    return instructions
