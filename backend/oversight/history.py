"""A project's answers, read from the store for the flag."""

from sqlalchemy import Engine, select

from active_learning.lanes import Lane
from backend.oversight.observations import Observation
from backend.store.schema import answers, tasks
from backend.store.votes import OF_TASK


def observations(engine: Engine, project_id: int) -> list[Observation]:
    """In order of time."""
    given, other = answers.c, answers.alias("other").c
    # If someone with no suggestion on screen gave a canary's answer, it may be right after all, and proves nothing.
    is_upheld = select(other.task).where(other.project == given.project, other.task == given.task, other.upholds)
    columns = [tasks.c.content if name == "content" else given[name] for name in Observation.__struct_fields__]
    query = (
        select(*columns)
        .join(tasks, OF_TASK)
        .where(given.project == project_id, given.differs.is_not(None), given.annotator.is_not(None))
        .where(given.lane.is_distinct_from(Lane.CANARY) | ~is_upheld.exists())
        .order_by(given.time, given.task)
    )
    with engine.connect() as connection:
        return [Observation(**row) for row in connection.execute(query).mappings()]
