"""Pilot rounds: the same random tasks, blind, for several people, ahead of all other work."""

import time
from typing import TYPE_CHECKING

from sqlalchemy import ColumnElement, exists, func, select, update

from active_learning.lanes import Lane
from backend.queue import scores
from backend.queue.posting import add_row
from backend.queue.stock import safe_level
from backend.queue.team import Team
from backend.store.calls import Reason, called_for, close_calls, is_waiting, record_calls, unmet_calls
from backend.store.mirror import Mirror
from backend.store.projects import load_project, raise_revision
from backend.store.schema import answers, calls, tasks
from backend.store.tallies import UNTOUCHED
from backend.workflow.reach import check_can_serve_blind
from ls_bridge.errors import InputError
from ls_bridge.exposure import MOST_PILOT_ROUNDS
from ls_bridge.records import UNCERTAINTY_SAMPLING, UNIFORM_SAMPLING

if TYPE_CHECKING:
    from ls_bridge.client import Client

_PADDING_SECONDS = 1


def start_round(mirror: Mirror, size: int, annotators: int) -> tuple[int, int]:
    """End any earlier round and ask for a new one, which the worker puts in place. Gives its number and size."""
    if not (1 <= size <= 5000 and 2 <= annotators <= 20):
        raise InputError("A pilot round has 1 to 5,000 tasks, each for 2 to 20 people.")
    project = mirror.project
    state = load_project(mirror.engine, project.id).state
    check_can_serve_blind(state, "A pilot")
    if state.has_ranked and project.sampling not in (UNCERTAINTY_SAMPLING, UNIFORM_SAMPLING):
        raise InputError("A pilot can't come first under sequential sampling. Choose Random under Settings → General.")
    if not state.position.is_whole:
        raise InputError("The project's tasks are still being read, so no fair sample can be drawn. Try again shortly.")
    with mirror.engine.connect() as connection:
        number = (connection.scalar(select(func.max(calls.c.round)).where(calls.c.project_uid == project.uid)) or 0) + 1
        number = max(number, (connection.scalar(select(func.max(tasks.c.pilot)).where(mirror.in_project)) or 0) + 1)
    if number > MOST_PILOT_ROUNDS:
        raise InputError(f"A project can have {MOST_PILOT_ROUNDS} pilot rounds at most.")
    # Audit tasks stay out, because a pilot's hard cases end up in the guidelines.
    fresh = UNTOUCHED & tasks.c.lane.is_distinct_from(Lane.AUDIT) & ~tasks.c.shows_canary
    fresh &= tasks.c.pilot.is_(None) & ~called_for(project, Reason.PILOT)
    if mirror.tally.with_content:
        seen = tasks.alias("seen").c
        earlier = select(calls.c.task).where(calls.c.project_uid == project.uid, calls.c.reason == Reason.PILOT)
        is_copy = exists().where(
            seen.project == project.id, seen.content == tasks.c.content, seen.is_touched | seen.id.in_(earlier)
        )
        fresh &= tasks.c.content.is_not(None) & ~is_copy
    ids = _draw(mirror, fresh, size)
    if not ids:
        raise InputError("No task is left that nobody has answered. Import more tasks.")
    close_calls(mirror.engine, project, Reason.PILOT)
    record_calls(mirror.engine, project, Reason.PILOT, dict.fromkeys(ids, annotators), pilot_round=number)
    return number, len(ids)


def stop_round(mirror: Mirror) -> str:
    was_running = is_running(mirror)
    close_calls(mirror.engine, mirror.project, Reason.PILOT)
    if not was_running:
        return "No pilot round is under way."
    return "The pilot round has ended. Its tasks that nobody has answered will get one blind answer each."


def settle_for_skips(mirror: Mirror) -> None:
    """Stop waiting on tasks that enough people have answered or skipped: the pilot may have nobody else."""
    project = mirror.project
    had_it = select(func.count(answers.c.annotator.distinct())).where(
        answers.c.project == project.id, answers.c.task == calls.c.task
    )
    is_pilot = calls.c.reason == Reason.PILOT
    skipped = unmet_calls(project).where(is_pilot, had_it.correlate(calls).scalar_subquery() >= calls.c.answers)
    with mirror.engine.connect() as connection:
        ids = list(connection.scalars(skipped))
    if ids:
        theirs = (calls.c.project_uid == project.uid) & is_pilot & calls.c.task.in_(ids)
        with mirror.engine.begin() as connection:
            connection.execute(update(calls).where(theirs).values(closed=True))
            raise_revision(connection, project.id)


def is_running(mirror: Mirror) -> bool:
    return bool(mirror.count(_waiting(mirror)))


def unprepared(mirror: Mirror) -> int:
    """How many of the round's tasks the worker has yet to put in place."""
    unmet = unmet_calls(mirror.project).where(calls.c.reason == Reason.PILOT)
    lacking = unmet.where(tasks.c.pilot.is_(None) | (tasks.c.overlap < calls.c.answers))
    with mirror.engine.connect() as connection:
        return connection.scalars(select(func.count()).select_from(lacking.subquery())).one()


def pad_with_blank_rows(client: "Client", mirror: Mirror, team: Team) -> bool:
    """Where no model fills the queue, put some tasks behind the pilot's, so that nobody is told "no more tasks"."""
    deadline = time.monotonic() + _PADDING_SECONDS
    behind = mirror.count(UNTOUCHED, tasks.c.score >= scores.RESERVE)
    lacking = max(0, 2 * safe_level(team, is_ranking=False) - behind)
    drawn = mirror.sample(select(tasks.c.id).where(UNTOUCHED, tasks.c.score.is_(None), ~_waiting(mirror)), lacking)
    for task in mirror.find(tasks.c.id.in_([row.id for row in drawn])):
        if time.monotonic() > deadline:
            return True
        mirror.put(add_row(client, task, [], scores.RESERVE), None)
    return False


def _waiting(mirror: Mirror) -> ColumnElement[bool]:
    return is_waiting(mirror.project, calls.c.reason == Reason.PILOT)


def _draw(mirror: Mirror, condition: ColumnElement[bool], size: int) -> list[int]:
    """Random tasks, one for each text."""
    content = func.coalesce(tasks.c.content, -tasks.c.id)
    query = select(func.min(tasks.c.id)).where(mirror.in_project, condition).group_by(content)
    with mirror.engine.connect() as connection:
        return list(connection.scalars(query.order_by(func.random()).limit(size)))
