"""Which tasks the team can still be served. Label Studio serves nobody a task that they have answered or skipped."""

from sqlalchemy import ColumnElement, func, select

from backend.desk import Desk
from backend.store.projects import ProjectState
from backend.store.rows import Role
from backend.store.schema import answers, tasks
from ls_bridge.errors import InputError

_TEAM_SECONDS = 14 * 24 * 3600  # whoever worked this close to the latest answer is on the team


def check_can_serve_blind(state: ProjectState, what: str) -> None:
    if not state.connected:
        raise InputError("The project is disconnected. Run `labelproof connect` first.")
    if state.standby:
        raise InputError(f"{what} must be blind, and labelproof can't hide other suggestions. {state.standby}")


def recent_team(desk: Desk) -> list[int]:
    at_work = (answers.c.project == desk.project.id) & answers.c.is_at_work & (answers.c.role == Role.VOTE)
    with desk.engine.connect() as connection:
        latest = connection.scalar(select(func.max(answers.c.time)).where(at_work)) or 0
        recent = select(answers.c.annotator).where(at_work, answers.c.time > latest - _TEAM_SECONDS).distinct()
        return list(connection.scalars(recent))


def within_reach(desk: Desk) -> ColumnElement[bool]:
    """A condition on `tasks`: someone on the team has not had the task yet."""
    team = recent_team(desk)
    seen_by_all = (
        select(answers.c.task)
        .where(answers.c.project == desk.project.id, answers.c.annotator.in_(team))
        .group_by(answers.c.task)
        .having(func.count(answers.c.annotator.distinct()) == len(team))
    )
    return tasks.c.id.not_in(seen_by_all.correlate(None))
