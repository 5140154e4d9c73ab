"""The columns that tell a reader of Label Studio's own export which annotations not to count."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import or_, select

from active_learning.lanes import Lane
from backend.columns import Cells
from backend.store.calls import is_outdated
from backend.store.mirror import Mirror
from backend.store.rows import Role
from backend.store.schema import answers, tasks
from ls_bridge.columns import CANARY, NOT_VOTES, id_list
from ls_bridge.records import Task


def marks(mirror: Mirror) -> Iterator[tuple[Task, Cells]]:
    project = mirror.project
    is_out = or_(answers.c.role.in_([Role.MISSED, Role.VERDICT]), is_outdated(project))
    query = select(answers.c.task, answers.c.annotation, answers.c.role, answers.c.lane, is_out.label("is_out")).where(
        answers.c.project == project.id, answers.c.role != Role.SKIP, is_out | (answers.c.lane == Lane.CANARY)
    )
    ruled_out: dict[int, list[int]] = defaultdict(list)
    canary: dict[int, str] = {}
    with mirror.engine.connect() as connection:
        for row in connection.execute(query):
            ruled_out[row.task] += [row.annotation] if row.is_out else []
            if row.lane == Lane.CANARY and canary.get(row.task) != "missed":
                canary[row.task] = "missed" if row.role == Role.MISSED else "caught"
    # An answer that has been corrected since loses its mark.
    for page in mirror.pages(tasks.c.id.in_(query.with_only_columns(answers.c.task)) | tasks.c.is_marked):
        for task in page:
            # While a caught canary is open for a second person, the mark would warn them.
            state = canary.get(task.id, "")
            hidden = state == "caught" and not task.is_labeled
            yield task, {CANARY: "" if hidden else state, NOT_VOTES: id_list(ruled_out[task.id])}
