"""Whether one annotator drifts from the rest: a test that stays valid however often it is read.

A person is only compared with others in the same spot: with the other voters on a task, or else with whoever else
shared tasks with the same partner at about the same time. Given how many of the compared answers are at odds, chance
alone decides whose they are, whatever the difficulty of the tasks and however the partner behaves. The likelihood
ratios of those comparisons multiply to a supermartingale, so Ville's inequality bounds the chance of ever alarming.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from agreement.coding import Floats

FALSE_ALARM = 0.01
"""The highest chance that a person who is in step with the rest is ever named."""
TOLERATED = 1.1
"""In step means odds of disagreeing up to this many times the others'."""

_TEAM_FALSE_ALARM = 0.05  # shared out in a large team
_DRIFTS = np.array([3.0, 6.0, 15.0])  # the odds ratios that a drifter might have, equally likely
_FROM_THE_START, _HALF_OF_THE_REST = 0.25, 100  # the prior of the onset, in comparisons that tell something
_RECENT = 8  # how many of a partner's tasks count as the same time
_RECOVERY_ODDS, _CALM = 20, 40


class Shared(NamedTuple):
    """A task that two people or more answered independently."""

    answers: Mapping[int, Hashable]
    """By annotator."""
    rules: Hashable = None
    """Names the guidelines in force. An alert ends when they change."""
    batch: Hashable = None
    """Tasks are compared only under the same rules and in the same batch."""


class Comparison(NamedTuple):
    """How many of a person's answers, and of the answers set against them, were at odds."""

    place: int
    own: int
    own_at_odds: int
    others: int
    others_at_odds: int


@dataclass(frozen=True, slots=True)
class Spell:
    """A run of drift. `start` and `raised` are places among the tasks; the counts run from `start` to its end."""

    annotator: int
    start: int
    raised: int
    ongoing: bool
    own: int
    own_at_odds: int
    others: int
    others_at_odds: int


def comparisons(tasks: Sequence[Shared]) -> dict[int, list[Comparison]]:
    """For each person who can be compared with others. `tasks` are in the order of their last answers.

    Which tasks are set against which depends on who answered when, never on the answers, and none is used twice for
    one person. The test rests on both.
    """
    found = defaultdict(list)
    recent: dict[Hashable, deque[int]] = defaultdict(lambda: deque(maxlen=_RECENT))
    used: dict[int, set[int]] = defaultdict(set)
    at_odds = [len(set(task.answers.values())) > 1 for task in tasks]
    for place, task in enumerate(tasks):
        if len(task.answers) > 2:
            for person, comparison in _within(task, place):
                found[person].append(comparison)
            continue
        first, second = task.answers
        for person, partner in ((first, second), (second, first)):
            partners = recent[partner, task.rules, task.batch]
            partners.append(place)
            fresh = [other for other in partners if other not in used[person]]
            own = [at_odds[other] for other in fresh if person in tasks[other].answers]
            if others := [at_odds[other] for other in fresh if person not in tasks[other].answers]:
                found[person].append(Comparison(place, len(own), sum(own), len(others), sum(others)))
                used[person].update(fresh)
    return dict(found)


def spells(tasks: Sequence[Shared], compared: Mapping[int, Sequence[Comparison]]) -> list[Spell]:
    """Every run of drift that has raised an alert, given `comparisons(tasks)`."""
    needed = max(1 / FALSE_ALARM, len(compared) / _TEAM_FALSE_ALARM)
    found = []
    for person, own in compared.items():
        while alarm := _alarm(own, needed):
            start, raised = alarm
            rules = tasks[own[raised].place].rules
            stop = raised + 1 + _lasts(own[raised + 1 :], tasks, rules)
            counts = map(sum, zip(*(comparison[1:] for comparison in own[start:stop]), strict=True))
            ongoing = stop == len(own) and tasks[-1].rules == rules
            found.append(Spell(person, own[start].place, own[raised].place, ongoing, *counts))
            own = own[stop:]
    return found


def _within(task: Shared, place: int) -> Iterator[tuple[int, Comparison]]:
    """With three votes or more, those that differ from the commonest are at odds. A tie singles nobody out."""
    (commonest, most), *rest = Counter(task.answers.values()).most_common(2)
    is_tied = bool(rest) and rest[0][1] == most
    size = len(task.answers)
    for person, answer in task.answers.items():
        own = int(answer != commonest and not is_tied)
        yield person, Comparison(place, 1, own, size - 1, 0 if is_tied else size - most - own)


@cache
def _log_ratios(own: int, own_at_odds: int, others: int, others_at_odds: int) -> Floats:
    """How much likelier each kind of drifter makes a table than someone in step, by Fisher's noncentral law."""
    at_odds = own_at_odds + others_at_odds
    odds = np.r_[TOLERATED, _DRIFTS]
    ways = sum(math.comb(own, k) * math.comb(others, at_odds - k) * odds**k for k in range(min(own, at_odds) + 1))
    likelihood = own_at_odds * np.log(odds) - np.log(ways)
    ratios: Floats = likelihood[1:] - likelihood[0]
    return ratios


def _alarm(compared: Sequence[Comparison], needed: float) -> tuple[int, int] | None:
    """The likeliest onset and the first alarm, by the likelihood ratio averaged over onsets and kinds of drift."""
    telling = [
        place for place, one in enumerate(compared) if 0 < one.own_at_odds + one.others_at_odds < one.own + one.others
    ]
    if not telling:
        return None
    evidence = np.array([_log_ratios(*compared[place][1:]) for place in telling])
    step = np.arange(len(telling)) + _HALF_OF_THE_REST
    onset = (1 - _FROM_THE_START) * _HALF_OF_THE_REST / (step * (step + 1.0))
    onset[0] += _FROM_THE_START
    total = np.cumsum(evidence, axis=0)
    by_onset = np.log(onset / len(_DRIFTS))[:, None] - (total - evidence)
    odds = np.logaddexp.reduce(total + np.logaddexp.accumulate(by_onset), axis=1)
    alarms = np.flatnonzero(odds >= np.log(needed))
    if not len(alarms):
        return None
    raised = int(alarms[0])
    # The prior would pull the onset to the very start, so the likelihood alone dates it.
    since = total[raised] - (total - evidence)[: raised + 1]
    return telling[int(since.max(axis=1).argmax())], telling[raised]


def _lasts(after: Sequence[Comparison], tasks: Sequence[Shared], rules: Hashable) -> int:
    """For how many comparisons an alert stands: until the person is back in step, or the rules change."""
    recovery, calm = 0.0, 0
    for count, comparison in enumerate(after):
        recovery = max(0.0, recovery - _log_ratios(*comparison[1:])[0])
        calm = 0 if comparison.own_at_odds else calm + comparison.own
        if recovery >= math.log(_RECOVERY_ODDS) or calm >= _CALM or tasks[comparison.place].rules != rules:
            return count
    return len(after)
