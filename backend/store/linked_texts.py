"""The texts that tasks link to. A link's content is kept for good, and its text while the cache has room."""

import time
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, Engine, delete, func, select, update

from backend.learning.fields import Fetched
from backend.store.schema import linked_texts
from backend.store.upsert import upsert

_kept = linked_texts.c


def load_texts(connection: Connection, project_id: int, links: Collection[str]) -> dict[str, Fetched]:
    if not links:
        return {}
    query = select(_kept.link, _kept.content, _kept.text).where(_kept.project == project_id, _kept.link.in_(links))
    return {row.link: Fetched(row.content, row.text) for row in connection.execute(query)}


def save_texts(engine: Engine, project_id: int, fetched: Mapping[str, Fetched]) -> None:
    rows = [
        {"project": project_id, "link": link, "size": len(found.text or ""), "time": time.time(), **found._asdict()}
        for link, found in fetched.items()
    ]
    with engine.begin() as connection:
        upsert(connection, linked_texts, rows)


def forget_texts(connection: Connection, project_id: int, links: Collection[str]) -> None:
    connection.execute(delete(linked_texts).where(_kept.project == project_id, _kept.link.in_(links)))


def cached_characters(engine: Engine, project_id: int) -> int:
    with engine.connect() as connection:
        return connection.scalar(select(func.sum(_kept.size)).where(_kept.project == project_id, _kept.size > 0)) or 0


def drop_older_half(engine: Engine, project_id: int) -> None:
    cached = (_kept.project == project_id) & (_kept.size > 0)
    with engine.begin() as connection:
        times = connection.scalars(select(_kept.time).where(cached).order_by(_kept.time)).all()
        older = update(linked_texts).where(cached, _kept.time <= times[len(times) // 2])
        connection.execute(older.values(text=None, size=0))
