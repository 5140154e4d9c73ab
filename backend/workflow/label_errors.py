"""Likely label errors: the answers that a model which never saw them most firmly disagrees with."""

from msgspec import Struct, structs
from sqlalchemy import ColumnElement, select

from backend.desk import Desk
from backend.store.calls import Reason, called_for, has_verdict
from backend.store.schema import tasks
from backend.store.snapshots import load_snapshot


class Suspect(Struct, frozen=True, gc=False):
    task: int
    given: str
    proposed: str
    confidence: float
    """How sure the model is that `given` is wrong."""
    is_test: bool


class LabelErrors(Struct, frozen=True):
    suspects: tuple[Suspect, ...] = ()
    """Test-set items first, then the most confident."""
    checked: int = 0
    """How many answered tasks the model has looked at."""


def review(desk: Desk) -> LabelErrors:
    """The latest snapshot, less the tasks that have been settled or sent back since."""
    saved = load_snapshot(desk.engine, desk.project.id, LabelErrors)
    found = saved.body if saved else LabelErrors()
    with desk.engine.connect() as connection:
        done = set(connection.scalars(select(tasks.c.id).where(desk.mirror.in_project, _is_dealt_with(desk))))
    return structs.replace(found, suspects=tuple(one for one in found.suspects if one.task not in done))


def _is_dealt_with(desk: Desk) -> ColumnElement[bool]:
    return has_verdict(desk.project) | called_for(desk.project, Reason.SUSPECT)
