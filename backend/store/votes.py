"""The answers that a model may learn from."""

from typing import NamedTuple

from sqlalchemy import Engine, and_, select

from active_learning.lanes import Lane
from backend.store.schema import answers, tasks


class Vote(NamedTuple):
    task: int
    annotation: int
    annotator: int | None
    content: int
    label: str
    weight: float
    """Below 1 for an answer that is discounted."""


def training_votes(engine: Engine, project_id: int) -> list[Vote]:
    query = (
        select(
            answers.c.task, answers.c.annotation, answers.c.annotator, tasks.c.content, answers.c.label, tasks.c.lane
        )
        .join(tasks, and_(tasks.c.project == answers.c.project, tasks.c.id == answers.c.task))
        .where(answers.c.project == project_id, answers.c.label.is_not(None), tasks.c.content.is_not(None))
    )
    with engine.connect() as connection:
        rows = connection.execute(query).all()
    # A copy of an answered audit task would leak the test set just as the task would.
    set_aside = {row.content for row in rows if row.lane == Lane.AUDIT}
    return [
        Vote(task, annotation, annotator, content, label, 1.0)
        for task, annotation, annotator, content, label, _ in rows
        if content not in set_aside
    ]
