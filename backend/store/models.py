"""Each project's latest model, and the vectors of its texts."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Engine, delete, insert, select

from active_learning.features import Packed
from active_learning.heads import Heads
from backend.store.projects import raise_revision
from backend.store.schema import models, vectors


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
        connection.execute(delete(models).where(models.c.project == project_id))
        connection.execute(insert(models).values(project=project_id, time=time.time(), **values))
        raise_revision(connection, project_id)
    return Model(number, heads)


def load_vectors(
    engine: Engine, project_id: int, encoder: str, contents: Sequence[int] | None = None
) -> Iterator[tuple[int, Packed]]:
    """The stored vectors of these contents, or all of the project's."""
    query = select(vectors.c.content, vectors.c.vector).where(
        vectors.c.project == project_id, vectors.c.encoder == encoder
    )
    with engine.connect() as connection:
        for row in connection.execute(query if contents is None else query.where(vectors.c.content.in_(contents))):
            yield row.content, row.vector


def save_vectors(engine: Engine, project_id: int, encoder: str, items: Mapping[int, Packed]) -> None:
    rows = [{"content": content, "vector": item} for content, item in items.items()]
    same = (vectors.c.project == project_id, vectors.c.encoder == encoder, vectors.c.content.in_(items))
    with engine.begin() as connection:
        connection.execute(delete(vectors).where(*same))
        connection.execute(insert(vectors).values(project=project_id, encoder=encoder), rows)
