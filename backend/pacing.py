"""How often we call on Label Studio. Its built-in server is one process, so annotators wait for what we ask of it."""

from backend.queue.team import Team

NEXT_TASK_SECONDS = 0.5
"""Whoever has just submitted is now asking for their next task, so the round that they cause holds back."""
SHORTEST_GAP = 1.0
_LONGEST_GAP = 4
_MOST_UNSEEN_ANSWERS = 5
_SHORTEST_POSTING_GAP = 8
_LONGEST_POSTING_GAP = 60
_SHORTEST_VERIFYING_GAP = 10
_TASKS_COUNTED_IN_A_SECOND = 5000


def strain(team: Team) -> float:
    """How much our requests would be felt: 0 when nobody is at work, and 1 from an answer a second on."""
    return min(1, team.last_minute) if team.burst else 0


def round_gap(team: Team) -> float:
    """Seconds from the start of a round to the next. The answers in between share one sync."""
    gap = SHORTEST_GAP + (_LONGEST_GAP - SHORTEST_GAP) * strain(team)
    return max(SHORTEST_GAP, min(gap, _MOST_UNSEEN_ANSWERS / team.burst)) if team.burst else SHORTEST_GAP


def posting_gap(strain: float) -> float:
    """Seconds between renewals of the panel, each of which takes half a dozen requests."""
    return _SHORTEST_POSTING_GAP + (_LONGEST_POSTING_GAP - _SHORTEST_POSTING_GAP) * strain


def verifying_gap(tasks: int) -> float:
    """Seconds between comparisons of the totals, for which Label Studio goes through every task."""
    return max(_SHORTEST_VERIFYING_GAP, tasks / _TASKS_COUNTED_IN_A_SECOND)
