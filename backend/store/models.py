"""Each project's latest model, and the vectors of its texts."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Engine, select, update

from active_learning.features import Packed
from active_learning.heads import Heads
from backend.store.projects import raise_revision
from backend.store.rows import in_steps, item_key
from backend.store.schema import mirrors, models, tasks, vectors
from backend.store.tallies import add, recounting, take_turn
from backend.store.upsert import upsert


@dataclass(frozen=True, slots=True)
class ModelFacts:
    number: int
    basis: str
    tasks: int
    """How many labelled tasks it learnt from."""
    time: float


@dataclass(frozen=True, slots=True)
class Model:
    number: int
    """0 for a model made from the label names before the project was first trained."""
    heads: Heads


def model_facts(engine: Engine, project_id: int) -> ModelFacts | None:
    query = select(models.c.number, models.c.basis, models.c.tasks, models.c.time).where(models.c.project == project_id)
    with engine.connect() as connection:
        row = connection.execute(query).first()
    return ModelFacts(*row) if row else None


def load_model(engine: Engine, project_id: int, basis: str) -> Model | None:
    query = select(models.c.number, models.c.heads).where(models.c.project == project_id, models.c.basis == basis)
    with engine.connect() as connection:
        row = connection.execute(query).first()
    return Model(row.number, Heads.from_bytes(row.heads)) if row else None


def save_model(engine: Engine, project_id: int, basis: str, heads: Heads, tasks: int) -> Model:
    earlier = model_facts(engine, project_id)
    number = earlier.number + 1 if earlier else 1
    values = {"number": number, "basis": basis, "tasks": tasks, "heads": heads.to_bytes()}
    with engine.begin() as connection:
        upsert(connection, models, [{"project": project_id, "time": time.time(), **values}])
        raise_revision(connection, project_id)
    return Model(number, heads)


def load_vectors(
    engine: Engine, project_id: int, encoder: str, contents: Sequence[int]
) -> Iterator[tuple[int, Packed]]:
    """The stored items of these contents."""
    query = select(vectors.c.content, vectors.c.vector).where(
        vectors.c.project == project_id, vectors.c.encoder == encoder
    )
    for some in in_steps(sorted(contents)):
        with engine.connect() as connection:
            rows = connection.execute(query.where(vectors.c.content.in_(some))).all()
        yield from rows


def save_vectors(engine: Engine, project_id: int, encoder: str, items: Mapping[int, Packed]) -> None:
    """Any process may call this. An item replaces its content's earlier one, whichever encoder made that."""
    key = item_key(encoder)
    for contents in in_steps(list(items)):
        rows = [{"project": project_id, "content": one, "encoder": encoder, "vector": items[one]} for one in contents]
        stored = select(vectors).where(vectors.c.project == project_id, vectors.c.content.in_(contents))
        theirs = tasks.c.content.in_(contents)
        with engine.begin() as connection:
            take_turn(connection, project_id)
            earlier = connection.execute(stored).all()
            if any(row.vector != items[row.content] for row in earlier):
                take_turn(connection, project_id, "replaced")
            upsert(connection, vectors, rows)
            change = Counter({("items", key): len(rows)})
            change.subtract(("items", item_key(row.encoder)) for row in earlier)
            add(connection, project_id, change)
            with recounting(connection, project_id, theirs):
                connection.execute(update(tasks).where(tasks.c.project == project_id, theirs).values(item_key=key))
            connection.execute(update(mirrors).where(mirrors.c.project == project_id).values(item_key=key))
