"""How much ranked work is waiting, and whether that is enough to rank safely.

Under uncertainty sampling, Label Studio says "no more tasks" when every ranked task is held by someone else, however
many unranked ones remain. So we keep a reserve, and fall back on uniform sampling before it runs out.
"""

from dataclasses import dataclass

from backend.queue.team import Team
from backend.store.mirror import Mirror

_UNSEEN_LOCKS = 10  # people can hold a task without ever having submitted one
_REACTION_SECONDS = 10
_RESTART_MARGIN = 30
_SLOWEST_PACE = 1 / 20
LARGEST_RESERVE = 5000


@dataclass(frozen=True, slots=True)
class Stock:
    waiting: int
    """Ranked tasks that anyone could be served."""
    unranked: int

    def is_short(self, team: Team) -> bool:
        """Whether filling the queue matters more than sparing Label Studio."""
        return self.unranked > 0 and self.waiting < 2 * safe_level(team, is_ranking=False)


def take_stock(mirror: Mirror) -> Stock:
    tally = mirror.tally
    return Stock(tally.waiting, tally.unranked)


def safe_level(team: Team, *, is_ranking: bool) -> int:
    """The fewest waiting tasks under which to rank. It is higher while ranking is off, so that it doesn't flap."""
    lowest = _UNSEEN_LOCKS + team.possible_locks + round(team.burst * _REACTION_SECONDS)
    return lowest if is_ranking else lowest + _RESTART_MARGIN


def reserve_target(team: Team, minutes: float) -> int:
    work = round(max(team.pace, _SLOWEST_PACE) * minutes * 60)
    return max(min(work, LARGEST_RESERVE), 2 * safe_level(team, is_ranking=False))
