"""Who is labelling, and how fast."""

from dataclasses import dataclass

from sqlalchemy import Engine, func, select

from backend.store.schema import answers, sightings

LOCK_SECONDS = 24 * 3600  # how long Label Studio keeps a task for someone who opened it and left
_BURST_SECONDS = 10
_SHORTEST_SPAN = 300


@dataclass(frozen=True, slots=True)
class Team:
    active: frozenset[int]
    possible_locks: int
    """How many people worked recently enough to hold a task still."""
    pace: float
    """Answers a second, since the active people began."""
    burst: float
    """Answers a second, just now."""
    last_minute: float = 0
    """Answers a second."""


def observe_team(engine: Engine, project_id: int, *, now: float, active_seconds: float) -> Team:
    def since(seconds: float) -> list[tuple[int, int, float]]:
        query = (
            select(answers.c.annotator, func.count(), func.min(answers.c.time))
            .where(answers.c.project == project_id, answers.c.time > now - seconds, answers.c.is_at_work)
            .group_by(answers.c.annotator)
        )
        with engine.connect() as connection:
            return [(annotator, number, first) for annotator, number, first in connection.execute(query)]

    def rate(seconds: float) -> float:
        return sum(number for _, number, _ in since(seconds)) / seconds

    lately = select(func.count()).where(sightings.c.project == project_id, sightings.c.time > now - LOCK_SECONDS)
    with engine.connect() as connection:
        possible_locks = connection.scalars(lately).one()
    active = since(active_seconds)
    span = max([_SHORTEST_SPAN, *(now - first for *_, first in active)])
    return Team(
        active=frozenset(annotator for annotator, *_ in active),
        possible_locks=possible_locks,
        pace=sum(number for _, number, _ in active) / span,
        burst=rate(_BURST_SECONDS),
        last_minute=rate(60),
    )
