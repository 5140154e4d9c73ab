"""Results that the worker has worked out, kept so that the dashboard need not."""

import time
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec
from sqlalchemy import Engine, select

from backend.store.schema import snapshots
from backend.store.upsert import upsert

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Snapshot(Generic[T]):
    time: float
    body: T


def save_snapshot(engine: Engine, project_id: int, body: msgspec.Struct) -> None:
    """A project has one snapshot of each type."""
    name, stored = type(body).__name__, msgspec.json.encode(body)
    with engine.begin() as connection:
        upsert(connection, snapshots, [{"project": project_id, "name": name, "time": time.time(), "body": stored}])


def load_snapshot(engine: Engine, project_id: int, kind: type[T]) -> Snapshot[T] | None:
    query = select(snapshots).where(snapshots.c.project == project_id, snapshots.c.name == kind.__name__)
    with engine.connect() as connection:
        row = connection.execute(query).first()
    try:
        return Snapshot(row.time, msgspec.json.decode(row.body, type=kind)) if row else None
    except msgspec.ValidationError:  # another release's shape; the worker will make it anew
        return None
