"""Calls for more answers on a task, given blind. They can't be rebuilt from Label Studio."""

import time
from collections.abc import Mapping
from enum import StrEnum

from more_itertools import sliced
from sqlalchemy import ColumnElement, Engine, Select, and_, exists, select, update

from backend.store.projects import raise_revision
from backend.store.rows import Role
from backend.store.schema import answers, calls, tasks
from backend.store.upsert import upsert
from ls_bridge.records import Project
from ls_bridge.sync import PAGE_SIZE


class Reason(StrEnum):
    """In order of urgency."""

    PILOT = "pilot"
    CANARY = "missed canary"
    SUSPECT = "likely error"
    THIRD_OPINION = "third opinion"
    OLD_RULE = "old rule"
    STAMPED = "stamped"


def calls_of(project: Project) -> ColumnElement[bool]:
    """Joins `calls` to `tasks`. The time tells a task from a later one that got its id."""
    return and_(
        calls.c.project_uid == project.uid,
        tasks.c.project == project.id,
        calls.c.task == tasks.c.id,
        calls.c.task_created == tasks.c.created,
    )


def is_outdated(project: Project) -> ColumnElement[bool]:
    """Whether a row of `answers` was given under a rule that the lead has replaced."""
    rule = calls.alias("rule")
    return exists().where(
        rule.c.project_uid == project.uid, rule.c.task == answers.c.task, rule.c.void_before > answers.c.updated
    )


def has_verdict(project: Project) -> ColumnElement[bool]:
    """A condition on `tasks`."""
    verdicts = select(answers.c.task).where(
        answers.c.project == project.id, answers.c.role == Role.VERDICT, ~is_outdated(project)
    )
    return tasks.c.id.in_(verdicts.correlate(None))


def unmet_calls(project: Project) -> Select[int, str, int, int | None]:
    """Task, reason, number of people wanted, and pilot round."""
    return (
        select(calls.c.task, calls.c.reason, calls.c.answers, calls.c.round)
        .join(tasks, calls_of(project))
        .where(~calls.c.closed, calls.c.answers > tasks.c.answered_by, ~has_verdict(project))
    )


def is_waiting(project: Project, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """A condition on `tasks`: it has an unmet call that meets the conditions."""
    return tasks.c.id.in_(unmet_calls(project).where(*conditions).with_only_columns(calls.c.task).correlate(None))


def record_calls(
    engine: Engine,
    project: Project,
    reason: Reason,
    wanted: Mapping[int, int],
    *,
    pilot_round: int | None = None,
    void_before: float | None = None,
) -> None:
    """`wanted` gives, for each task, how many people in all should have answered it.

    Answers last saved before `void_before` stop counting. A new call replaces one for the same task and reason.
    """
    ids = sorted(wanted)
    shared = {"project_uid": project.uid, "reason": reason, "round": pilot_round, "void_before": void_before}
    shared |= {"closed": False, "time": time.time()}
    with engine.begin() as connection:
        for page in sliced(ids, PAGE_SIZE):
            known = select(tasks.c.id, tasks.c.created).where(tasks.c.project == project.id, tasks.c.id.in_(page))
            rows = [
                shared | {"task": task, "task_created": created, "answers": wanted[task]}
                for task, created in connection.execute(known)
            ]
            upsert(connection, calls, rows)
        if ids:
            raise_revision(connection, project.id)


def called_for(project: Project, reason: Reason) -> ColumnElement[bool]:
    """Whether a row of `tasks` has ever had such a call."""
    return exists().where(calls_of(project), calls.c.reason == reason)


def close_calls(engine: Engine, project: Project, reason: Reason) -> None:
    """Stop waiting for the answers that have not come."""
    with engine.begin() as connection:
        connection.execute(update(calls).where(_with(project, reason)).values(closed=True))
        raise_revision(connection, project.id)


def _with(project: Project, reason: Reason) -> ColumnElement[bool]:
    return and_(calls.c.project_uid == project.uid, calls.c.reason == reason)
