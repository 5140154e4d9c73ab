"""The columns that tell a reader of Label Studio's own export which annotations not to count."""

from collections import defaultdict

from sqlalchemy import or_, select, union

from active_learning.lanes import Lane
from backend.data_manager.columns import Cells
from backend.store.calls import is_outdated
from backend.store.mirror import Mirror
from backend.store.rows import Role
from backend.store.schema import answers, calls, tasks
from backend.store.votes import OF_TASK
from ls_bridge.columns import CANARY, NOT_VOTES, OLD_VOTES, id_list


def marks(mirror: Mirror) -> dict[int, Cells]:
    """The filled cells, by task."""
    project = mirror.project
    is_out = or_(answers.c.role.in_([Role.MISSED, Role.VERDICT]), is_outdated(project))
    other = answers.alias("other").c
    concerned = union(  # an index finds each part
        select(other.task).where(other.project == project.id, other.role.in_([Role.MISSED, Role.VERDICT])),
        select(other.task).where(other.project == project.id, other.lane == Lane.CANARY),
        select(calls.c.task).where(calls.c.project_uid == project.uid, calls.c.void_before > 0),
    )
    query = (
        select(
            answers.c.task,
            answers.c.annotation,
            answers.c.role,
            answers.c.lane,
            tasks.c.is_open,
            tasks.c.lane.in_([Lane.AUDIT, Lane.PILOT]).label("is_for_several"),
            is_out.label("is_out"),
        )
        .join_from(answers, tasks, OF_TASK)
        .where(answers.c.project == project.id, answers.c.role != Role.SKIP, is_out | (answers.c.lane == Lane.CANARY))
        .where(answers.c.task.in_(concerned))
    )
    ruled_out: dict[int, list[int]] = defaultdict(list)
    old_votes: dict[int, list[int]] = defaultdict(list)
    for_several = set()
    cells: dict[int, dict[str, str]] = defaultdict(dict)
    with mirror.engine.connect() as connection:
        for row in connection.execute(query):
            if row.is_out:
                ruled_out[row.task].append(row.annotation)
            if row.is_out and row.role == Role.VOTE:
                old_votes[row.task].append(row.annotation)
                if row.is_for_several or len(old_votes[row.task]) > 1:
                    for_several.add(row.task)
            if row.role == Role.MISSED:
                cells[row.task][CANARY] = "missed"
            # While a caught canary is open for a second person, the mark would warn them.
            elif row.lane == Lane.CANARY and not row.is_open:
                cells[row.task].setdefault(CANARY, "caught")
    for task, annotations in ruled_out.items():
        cells[task][NOT_VOTES] = id_list(annotations)
    for task in for_several:
        cells[task][OLD_VOTES] = id_list(old_votes[task])
    return dict(cells)
