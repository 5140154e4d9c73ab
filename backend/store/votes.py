"""Which answers count, and for how much."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec import structs
from sqlalchemy import ColumnElement, Engine, and_, case, exists, func, select, union

from active_learning.lanes import Lane
from backend.store.calls import is_outdated
from backend.store.mirror import Mirror
from backend.store.projects import known_project
from backend.store.rows import Role
from backend.store.schema import answers, suspicions, tasks
from ls_bridge.columns import own_data
from ls_bridge.records import Annotation, Project, Task

DISCOUNT = 0.1

OF_TASK = and_(tasks.c.project == answers.c.project, tasks.c.id == answers.c.task)
"""Joins `answers` to `tasks`."""
IS_STAMPED = and_(
    answers.c.role == Role.VOTE,
    answers.c.shown,
    ~answers.c.differs,
    exists().where(
        suspicions.c.project == answers.c.project,
        suspicions.c.annotator == answers.c.annotator,
        answers.c.time.between(suspicions.c.start, suspicions.c.end),
    ),
)
"""A suggestion accepted by someone who was rubber-stamping at the time."""
_WEIGHT = case((IS_STAMPED, DISCOUNT), else_=1.0)
_LANES = {lane.value: lane for lane in Lane}


class Vote(NamedTuple):
    task: int
    annotation: int
    annotator: int | None
    content: int
    result: bytes
    """JSON of its items for the controls that we suggest for."""
    weight: float
    """Below 1 for an answer that is discounted."""


@dataclass(frozen=True, slots=True)
class Ballot:
    task: Task
    """With its votes as its only annotations, and without our columns."""
    weights: Mapping[int, float]
    """By annotation id."""
    assisted: frozenset[int]
    """The votes that had a suggestion on screen."""
    verdict: Annotation | None
    lane: Lane | None


def counts(project: Project, *, with_outdated: bool = False) -> ColumnElement[bool]:
    """The project's votes and verdicts, less those under an old rule."""
    given = and_(answers.c.project == project.id, answers.c.role.in_([Role.VOTE, Role.VERDICT]))
    return given if with_outdated else given & ~is_outdated(project)


def answered_by_at_least(people: int) -> ColumnElement[bool]:
    """A condition on `tasks`, so worded that an index finds them."""
    return tasks.c.is_open.in_([True, False]) & (tasks.c.answered_by >= people)


def may_be_shared(project: Project) -> ColumnElement[bool]:
    """A condition on `tasks`: two people answered it, or it is one of several touched tasks with one content."""
    own = tasks.c.project == project.id
    touched = own & tasks.c.is_touched
    repeated = select(tasks.c.content).where(touched).group_by(tasks.c.content).having(func.count() > 1)
    copies = select(tasks.c.id).where(touched, tasks.c.content.in_(repeated.correlate(None)))
    by_two = select(tasks.c.id).where(own, answered_by_at_least(2))
    return tasks.c.id.in_(union(by_two.correlate(None), copies.correlate(None)))


def training_votes(engine: Engine, project_id: int, *conditions: ColumnElement[bool]) -> list[Vote]:
    """Of the tasks that meet the conditions. A verdict stands alone for its task."""
    project = known_project(engine, project_id)
    columns = (answers.c.task, answers.c.annotation, answers.c.annotator, tasks.c.content, answers.c.result, _WEIGHT)
    query = (
        select(*columns, answers.c.role)
        .join(tasks, OF_TASK)
        .where(counts(project), answers.c.result.is_not(None), tasks.c.content.is_not(None), *conditions)
        .order_by(answers.c.updated)
    )
    audited = select(tasks.c.content).where(
        tasks.c.project == project.id, tasks.c.lane == Lane.AUDIT, tasks.c.is_touched, tasks.c.answered_by > 0
    )
    with engine.connect() as connection:
        rows = connection.execute(query).all()
        # A copy of an answered audit task would leak the test set just as the task would.
        set_aside = set(connection.scalars(audited))
    verdict = {row.task: row.annotation for row in rows if row.role == Role.VERDICT}
    return [
        Vote._make(row[:-1])
        for row in rows
        if row.content not in set_aside and verdict.get(row.task, row.annotation) == row.annotation
    ]


def ballots(mirror: Mirror, *conditions: ColumnElement[bool], with_outdated: bool = False) -> Iterator[Ballot]:
    """The tasks that meet conditions on the `tasks` table, by id, each with the answers that count."""
    for page in mirror.pages(*conditions):
        ids = [task.id for task in page]
        query = (
            select(answers.c.task, answers.c.annotation, answers.c.role == Role.VERDICT, answers.c.shown, _WEIGHT)
            .where(counts(mirror.project, with_outdated=with_outdated), answers.c.task.in_(ids))
            .order_by(answers.c.updated)
        )
        lanes = select(tasks.c.id, tasks.c.lane).where(mirror.in_project, tasks.c.id.in_(ids))
        found = defaultdict(list)
        with mirror.engine.connect() as connection:
            lane_of = {task_id: _LANES.get(lane) for task_id, lane in connection.execute(lanes).all()}
            for task_id, *row in connection.execute(query).all():
                found[task_id].append(row)
        for task in page:
            yield _ballot(task, found[task.id], lane_of.get(task.id))


def _ballot(task: Task, rows: Iterable[Sequence[Any]], lane: Lane | None) -> Ballot:
    given = {annotation.id: annotation for annotation in task.annotations}
    weights, assisted, verdict = {}, [], None
    for number, is_verdict, shown, weight in rows:
        if number not in given:  # the worker may have synced meanwhile
            continue
        if is_verdict:
            verdict = given[number]
        else:
            weights[number] = weight
        if shown:
            assisted.append(number)
    voted = structs.replace(task, data=own_data(task), annotations=tuple(map(given.__getitem__, weights)))
    return Ballot(voted, weights, frozenset(assisted), verdict, lane)
