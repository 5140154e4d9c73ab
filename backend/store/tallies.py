"""Counts of a project's tasks. Each write keeps them right, so that no round has to count."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Engine, func, select

from active_learning.lanes import Lane
from backend.queue import scores
from backend.store.rows import AUDIT_ANSWERS
from backend.store.schema import NO_CONTENT, mirrors, tallies, tasks
from backend.store.upsert import insert_into

UNTOUCHED = tasks.c.is_open & ~tasks.c.is_touched
_RANKED = tasks.c.score.is_not(None)
IN_PLAY = (tasks.c.lane == Lane.AUDIT) & (tasks.c.is_touched | (tasks.c.score < scores.AHEAD_END))
"""Audit tasks that have been served, or are about to be."""

_COUNTED: dict[str, ColumnElement[Any]] = {
    "tasks": func.count(),
    "annotations": func.sum(tasks.c.total_annotations),
    "predictions": func.sum(tasks.c.total_predictions),
    "prediction_rows": func.sum(tasks.c.prediction_rows),
    "answers": func.sum(tasks.c.answered_by),
    "answered": func.count().filter(tasks.c.answered_by > 0),
    "touched": func.count().filter(tasks.c.is_touched),
    "served": func.count().filter(tasks.c.is_touched, _RANKED),
    "open": func.count().filter(tasks.c.is_open),
    "untouched": func.count().filter(UNTOUCHED),
    "untouched_assisted": func.count().filter(UNTOUCHED, tasks.c.lane != Lane.AUDIT),
    "waiting": func.count().filter(UNTOUCHED, _RANKED),
    "unranked": func.count().filter(tasks.c.is_open, ~_RANKED),
    "open_in_pilot": func.count().filter(tasks.c.is_open, tasks.c.pilot.is_not(None)),
    "audit_in_play": func.count().filter(IN_PLAY),
    "audit_served": func.count().filter(IN_PLAY, tasks.c.answered_by > 0),
    "audit_complete": func.count().filter(IN_PLAY, tasks.c.answered_by >= AUDIT_ANSWERS),
}
_COUNT = select(tasks.c.item_key, *_COUNTED.values()).group_by(tasks.c.item_key)


@dataclass(frozen=True, slots=True)
class Tally:
    """`_COUNTED` defines the numbers."""

    tasks: int
    annotations: int
    predictions: int
    prediction_rows: int
    answers: int
    answered: int
    touched: int
    served: int
    open: int
    untouched: int
    untouched_assisted: int
    waiting: int
    unranked: int
    open_in_pilot: int
    audit_in_play: int
    audit_served: int
    audit_complete: int
    by_item_key: Counter[int]
    """Tasks."""
    items: Counter[int]
    """By item key. Copies of a task share one, and it outlives them."""

    @property
    def with_content(self) -> int:
        return self.tasks - self.by_item_key[NO_CONTENT]


class Stamps(NamedTuple):
    """A project's row of `mirrors`."""

    latest: int = 0
    outdated: int = 0
    dropped: int = 0
    replaced: int = 0
    item_key: int | None = None


def load_tally(engine: Engine, project_id: int) -> Tally:
    query = select(tallies.c.name, tallies.c.item_key, tallies.c.number).where(tallies.c.project == project_id)
    found = {name: Counter[int]() for name in (*_COUNTED, "items")}
    with engine.connect() as connection:
        for name, item_key, number in connection.execute(query):
            found[name][item_key] = number
    totals = {name: found[name].total() for name in _COUNTED}
    return Tally(**totals, by_item_key=+found["tasks"], items=+found["items"])


def load_stamps(engine: Engine, project_id: int) -> Stamps:
    query = select(*(mirrors.c[name] for name in Stamps._fields)).where(mirrors.c.project == project_id)
    with engine.connect() as connection:
        return Stamps(*connection.execute(query).first() or ())


def take_turn(connection: Connection, project_id: int, *marks: str) -> int:
    """Keep a project's other writers waiting until this transaction ends, and give a stamp later than all of theirs.

    `marks` name more fields of `Stamps` to set to it.
    """
    first = Stamps()._asdict() | dict.fromkeys(("latest", *marks), 1)
    later = dict.fromkeys(("latest", *marks), mirrors.c.latest + 1)
    query = insert_into(connection, mirrors).values(project=project_id, **first)
    stamp: int = connection.scalars(
        query.on_conflict_do_update(index_elements=mirrors.primary_key, set_=later).returning(mirrors.c.latest)
    ).one()
    return stamp


@contextmanager
def recounting(connection: Connection, project_id: int, which: ColumnElement[bool]) -> Iterator[None]:
    """Around a change to the tasks that `which` picks both before and after. The caller has taken its turn."""

    def count() -> Counter[tuple[str, int]]:
        rows = connection.execute(_COUNT.where(tasks.c.project == project_id, which))
        return Counter({(name, row[0]): number for row in rows for name, number in zip(_COUNTED, row[1:], strict=True)})

    before = count()
    yield
    change = count()
    change.subtract(before)
    add(connection, project_id, change)


def add(connection: Connection, project_id: int, change: Counter[tuple[str, int]]) -> None:
    """`change` is by name and item key."""
    if rows := [{"name": name, "item_key": key, "number": more} for (name, key), more in change.items() if more]:
        query = insert_into(connection, tallies).values(project=project_id)
        summed = {"number": tallies.c.number + query.excluded.number}
        connection.execute(query.on_conflict_do_update(index_elements=tallies.primary_key, set_=summed), rows)
