"""Labels that were made before a change of the guidelines: listing them, and having them made again."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from difflib import get_close_matches

from msgspec import Struct
from sqlalchemy import ColumnElement, Engine, case, func, select, update

from active_learning.lanes import Lane
from agreement.report.records import Link, Section
from agreement.wording import counted, listed
from backend.desk import Desk
from backend.store.calls import Reason, calls_of, has_verdict, record_calls
from backend.store.guidelines import Version, load_versions, rule_changes, version_at
from backend.store.rows import AUDIT_ANSWERS, Role
from backend.store.schema import answers, calls, tasks
from backend.store.votes import ballots
from backend.workflow.answer_labels import labels_of
from backend.workflow.reach import check_can_serve_blind, recent_team
from ls_bridge.errors import InputError
from ls_bridge.records import Project

EVERY_LABEL = "*"


class OldLabel(Struct, frozen=True):
    task: int
    label: str
    annotator: int | None
    name: str
    time: datetime
    version: int | None
    is_verdict: bool
    url: str


class OldLabels(Struct, frozen=True):
    before: int
    """The version that brought the new rule."""
    labels: tuple[OldLabel, ...]


class Reopened(Struct, frozen=True):
    """The reopened tasks that still lack answers."""

    tasks: int = 0
    stuck: tuple[int, ...] = ()
    """Label Studio has too few people left to serve these to."""


def old_labels(desk: Desk, chosen: Sequence[str], before: int | None = None) -> OldLabels:
    """The answers with any of these labels that still count, from before a version: by default, the latest new rule.

    Where a task has a verdict, that alone is its label.
    """
    versions = load_versions(desk.engine, desk.project)
    change = _change(versions, before)
    older = select(answers.c.task).where(answers.c.project == desk.project.id, answers.c.updated < change.time)
    old = [
        (
            used := labels_of(answer),
            OldLabel(
                ballot.task.id,
                ", ".join(used),
                answer.completed_by,
                desk.name_of(answer.completed_by),
                answer.updated_at.astimezone(UTC),
                version_at(versions, answer.updated_at.timestamp()),
                answer is ballot.verdict,
                desk.task_url(ballot.task.id),
            ),
        )
        for ballot in ballots(desk.mirror, tasks.c.id.in_(older))
        for answer in ([ballot.verdict] if ballot.verdict else ballot.task.annotations)
        if answer.updated_at.timestamp() < change.time
    ]
    wanted = None if EVERY_LABEL in chosen else _resolve(desk, chosen, {label for own, _ in old for label in own})
    return OldLabels(change.number, tuple(one for own, one in old if wanted is None or wanted.intersection(own)))


def reopen(desk: Desk, chosen: Sequence[str], before: int | None = None) -> OldLabels:
    """Call for new answers on the tasks of `old_labels`. All their answers from before the change stop counting."""
    check_can_serve_blind(desk.stored.state, "An answer under the new rule")
    found = old_labels(desk, chosen, before)
    change = _change(load_versions(desk.engine, desk.project), found.before)
    wanted = dict.fromkeys((label.task for label in found.labels), 0)
    record_calls(desk.engine, desk.project, Reason.OLD_RULE, wanted, void_before=change.time)
    ask_for_what_is_lacking(desk.engine, desk.project)
    return found


def ask_for_what_is_lacking(engine: Engine, project: Project) -> None:
    """Set how many people each reopened task needs. It falls when someone updates an old answer."""
    people = select(tasks.c.answered_by + _lacking(project)).where(calls_of(project))
    wanted = func.coalesce(people.correlate(calls).scalar_subquery(), 0)
    ours = (calls.c.project_uid == project.uid) & (calls.c.reason == Reason.OLD_RULE)
    with engine.begin() as connection:
        connection.execute(update(calls).where(ours, calls.c.answers != wanted).values(answers=wanted))


def still_open(desk: Desk) -> Reopened:
    project = desk.project
    lacking = (
        select(calls.c.task, _lacking(project))
        .join(tasks, calls_of(project))
        .where(calls.c.reason == Reason.OLD_RULE, ~calls.c.closed, _lacking(project) > 0, ~has_verdict(project))
        .order_by(calls.c.task)
    )
    with desk.engine.connect() as connection:
        if not (waiting := connection.execute(lacking).all()):
            return Reopened()
        team = recent_team(desk)
        theirs = select(answers.c.task, answers.c.annotator).where(
            answers.c.project == project.id,
            answers.c.task.in_(lacking.with_only_columns(calls.c.task).order_by(None).correlate(None)),
            answers.c.annotator.in_(team),
        )
        had_it = Counter(connection.scalars(theirs.distinct()))
    return Reopened(len(waiting), tuple(task for task, lack in waiting if team and lack > len(team) - had_it[task]))


def section(found: OldLabels, *, is_reopened: bool) -> Section:
    title = f"Labels from before version {found.before}"
    if not found.labels:
        return Section(title, ("No such label still counts, so there is nothing to reopen.",))
    size = f"{counted(len(found.labels), 'label')} on {counted(len({one.task for one in found.labels}), 'task')}"
    told = (
        f"Reopened: {size}. Old answers there stay in Label Studio, but no longer count or train the model."
        if is_reopened
        else f"{size}. Add --reopen to have them made again, and to stop them from training the model."
    )
    rows = tuple(
        (
            Link(str(one.task), one.url),
            one.label + " (verdict)" * one.is_verdict,
            one.name,
            f"{one.time:%Y-%m-%d %H:%M}",
            str(one.version or "none"),
        )
        for one in found.labels
    )
    return Section(title, (told,), header=("Task", "Label", "By", "When (UTC)", "Version"), rows=rows)


def _lacking(project: Project) -> ColumnElement[int]:
    """How many answers under the new rule a row of `calls` and its task still need."""
    since_the_change = select(func.count()).where(
        answers.c.project == project.id,
        answers.c.task == calls.c.task,
        answers.c.role == Role.VOTE,
        answers.c.updated >= calls.c.void_before,
    )
    fresh = since_the_change.correlate(calls).scalar_subquery()
    needed = case((tasks.c.lane == Lane.AUDIT, AUDIT_ANSWERS), else_=1)
    return case((needed > fresh, needed - fresh), else_=0)


def _change(versions: Sequence[Version], number: int | None) -> Version:
    if not versions:
        raise InputError("The project has no guidelines yet, so no rule has changed. Publish the new rule first.")
    if number is not None and not 1 <= number <= len(versions):
        raise InputError(f"There is no version {number}. The latest is {len(versions)}.")
    return versions[number - 1] if number else (rule_changes(versions) or versions)[-1]


def _resolve(desk: Desk, typed: Sequence[str], used: set[str]) -> set[str]:
    """Labels by their value or caption, in any letter case. Those that the config has lost can be named too."""
    if not typed:
        raise InputError(f"Name the labels that the new rule touches, or {EVERY_LABEL} for all.")
    choices = [choice for control in desk.mirror.rows.config.controls for choice in control.choices]
    names = {(choice.caption, choice.label) for choice in choices}
    names |= {(label, label) for label in used | {choice.label for choice in choices}}
    wanted = set()
    for name in typed:
        exact = {label for known, label in names if known == name}
        alike = {label for known, label in names if known.casefold() == name.strip().casefold()}
        if not alike and not exact:
            known = sorted({known for known, _ in names})
            near = get_close_matches(name, known) or known or [EVERY_LABEL]
            raise InputError(f"The project has no label {name!r}. It has {listed([repr(one) for one in near])}.")
        wanted |= exact or alike
    return wanted
