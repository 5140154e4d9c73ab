"""A project's answers, read from the store for the flag."""

from collections.abc import Iterable
from itertools import starmap

import msgspec
from sqlalchemy import Connection, Engine, case, select

from active_learning.lanes import Lane
from agreement.tasks import region_controls
from backend.oversight.observations import Observation
from backend.store.projects import known_project
from backend.store.rows import config_of
from backend.store.schema import answers, ledger, tasks
from backend.store.votes import OF_TASK
from ls_bridge.records import Project, ResultItem
from ls_bridge.regions import has_place

_STORED = ("annotator", "task", "time", "differs", "shown", "lane", "confidence", "model", "seconds")
"""The first fields of `Observation`."""


def observations(engine: Engine, project_id: int) -> list[Observation]:
    """In order of time."""
    project, given, other = known_project(engine, project_id), answers.c, answers.alias("other").c
    # If someone with no suggestion on screen gave a canary's answer, it may be right after all, and proves nothing.
    is_upheld = select(other.task).where(other.project == given.project, other.task == given.task, other.upholds)
    # Only the lanes that are compared need it, and it costs a visit to the task.
    content = case(
        (given.lane.in_([Lane.RANDOM, Lane.AUDIT]), select(tasks.c.content).where(OF_TASK).scalar_subquery())
    )
    query = (
        select(*(given[name] for name in _STORED), content)
        .where(given.project == project_id, given.differs.is_not(None), given.annotator.is_not(None))
        .where(given.lane.is_distinct_from(Lane.CANARY) | ~is_upheld.exists())
        .order_by(given.time, given.task)
    )
    with engine.connect() as connection:
        found = list(starmap(Observation, connection.execute(query).all()))
        if not region_controls(config_of(project)):
            return found
        fewer = _with_fewer_regions(connection, project)
    return [
        msgspec.structs.replace(seen, may_be_oversight=True) if (seen.task, seen.annotator) in fewer else seen
        for seen in found
    ]


def _with_fewer_regions(connection: Connection, project: Project) -> set[tuple[int, int]]:
    """The task and annotator of each blind answer that has fewer regions than the suggestion that was withheld."""
    query = (
        select(answers.c.task, answers.c.annotator, answers.c.result, ledger.c.result)
        .join(ledger, (ledger.c.project_uid == project.uid) & (ledger.c.task == answers.c.task) & ledger.c.withheld)
        .where(answers.c.project == project.id, ~answers.c.shown, answers.c.differs, answers.c.result.is_not(None))
        .order_by(ledger.c.time)
    )
    by_latest = {
        (task, annotator): _regions(msgspec.json.decode(answered)) < _regions(suggested)
        for task, annotator, answered, suggested in connection.execute(query)
    }
    return {answer for answer, has_fewer in by_latest.items() if has_fewer}


def _regions(items: Iterable[ResultItem]) -> int:
    return sum(isinstance(value := item.get("value"), dict) and has_place(value) for item in items)
