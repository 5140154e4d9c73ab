"""Who accepts suggestions without reading them. docs/methods.md gives the method."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from active_learning.lanes import Lane
from agreement.estimate import Estimate, proportion, wilson
from agreement.wording import counted
from backend.oversight.expectation import LEAST_SHARE, expect
from backend.oversight.observations import Floats, History, Mask, Observation, recent_sum, rows_of_each
from backend.oversight.sequential import Spell, could_tell, spells

_LEAST_CATCH_RATE = 0.5
_PLAINLY_EDITING = 10
_HASTE = 3  # times faster than answers that took thought
_HASTE_RUN = 20
_FEWEST_TIMES = 5
_PACE_RUN = 500


class Judgement(Struct, frozen=True, kw_only=True):
    flagged: bool
    judged: bool
    """False while even someone who accepted everything would not have been flagged, unless they plainly edit."""
    evidence: str
    advice: str
    suspect: tuple[tuple[float, float], ...]
    """The times of the first and last answer of each spell of stamping, past or ongoing."""
    catch_rate: Estimate
    median_seconds: float | None
    """On suggestions."""
    expected: tuple[float, ...]
    """The chance of a careful edit on each shown suggestion but canaries, oldest first. Rough unless `comparable`."""
    comparable: bool
    """Whether there are blind answers or colleagues enough to say what is expected."""


def judge(observations: Sequence[Observation]) -> dict[int, Judgement]:
    """A judgement of everyone who has answered, by annotator. The order of the observations does not matter."""
    if not observations:
        return {}
    history = History.of(observations)
    annotators, person = np.unique(history.annotator, return_inverse=True)
    canary = history.shown & (history.lane == Lane.CANARY)
    expectation = expect(history, person, history.shown & ~canary)
    least = np.where(canary, _LEAST_CATCH_RATE, expectation.least)
    pace = _thoughtful_pace(history)
    judgements = {}
    for annotator, answers in zip(annotators.tolist(), rows_of_each(person), strict=True):
        rows = answers[history.shown[answers]]
        judgements[annotator] = _judgement(
            _Record(history[rows], canary[rows], expectation.likely[rows], pace[rows]),
            least[rows],
            comparable=bool(expectation.weighed[rows].any()),
            last_time=float(history.time[answers[-1]]),
        )
    return judgements


def band(expected: Sequence[float]) -> tuple[float, float]:
    """The range of a careful person's edit rate on a run of suggestions, allowing for chance, sway and taste."""
    if not len(expected):
        return 0.0, 1.0
    rate, count = math.fsum(expected) / len(expected), len(expected)
    fewest, most = rate * LEAST_SHARE, 1 - (1 - rate) ** (1 / LEAST_SHARE)
    return max(0.0, wilson(fewest, count)[0] - 1 / count), wilson(most, count)[1]


class _Record(Struct, frozen=True):
    """The suggestions that one person answered."""

    answers: History
    canary: Mask
    expected: Floats
    pace: Floats

    def during(self, start: int, stop: int) -> "_Record":
        rows = np.arange(start, stop)
        return _Record(self.answers[rows], self.canary[rows], self.expected[rows], self.pace[rows])

    @property
    def hasty(self) -> Mask:
        return self.answers.seconds < self.pace / _HASTE

    @property
    def median_seconds(self) -> float | None:
        seconds = self.answers.seconds[~np.isnan(self.answers.seconds)]
        return float(np.median(seconds)) if len(seconds) else None

    @property
    def catches(self) -> tuple[int, int]:
        return int(self.answers.differs[self.canary].sum()), int(self.canary.sum())


def _thoughtful_pace(history: History) -> Floats:
    """At each answer, the geometric mean of the seconds that the team's latest edits and blind answers took."""
    timed = (history.differs | ~history.shown) & ~np.isnan(history.seconds)
    count = recent_sum(np.ones(timed.sum()), _PACE_RUN)
    pace = np.exp(recent_sum(np.log(history.seconds[timed]), _PACE_RUN) / count)
    return np.append(np.nan, np.where(count >= _FEWEST_TIMES, pace, np.nan))[np.cumsum(timed)]


def _judgement(record: _Record, least: Floats, *, comparable: bool, last_time: float) -> Judgement:
    times = record.answers.time
    found = spells(record.answers.differs, least, recent_sum(record.hasty, _HASTE_RUN) > _HASTE_RUN / 2)
    flagged = bool(found) and found[-1].ongoing
    edits = int(record.answers.differs.sum())
    judged = bool(found) or could_tell(least) or (comparable and edits >= max(_PLAINLY_EDITING, least.sum()))
    return Judgement(
        flagged=flagged,
        judged=judged,
        evidence=_evidence(record, found, judged=judged, comparable=comparable),
        advice=_advice(record, found, judged=judged, comparable=comparable),
        suspect=tuple(
            (float(times[spell.start]), last_time if spell.ongoing else float(times[spell.stop - 1])) for spell in found
        ),
        catch_rate=proportion(*record.catches, empty_reason="No canary has been answered."),
        median_seconds=record.median_seconds,
        expected=tuple(record.expected[~record.canary].tolist()),
        comparable=comparable,
    )


def _evidence(record: _Record, found: list[Spell], *, judged: bool, comparable: bool) -> str:
    if not len(record.answers):
        return "Has answered no suggestion yet."
    if not found:
        return _account(record, comparable=comparable) + ("" if judged else " That is too little to judge.")
    spell = found[-1]
    if not spell.ongoing:
        since = _account(record.during(spell.stop, len(record.answers)), comparable=comparable, latest=True)
        return f"{since} Before that, was flagged for a run of {counted(spell.stop - spell.start, 'answer')}."
    stamping = record.during(spell.start, spell.stop)
    evidence = _account(stamping, comparable=comparable, latest=spell.start > 0)
    if stamping.hasty.mean() > 0.5:
        evidence += (
            f" Took about {stamping.median_seconds:.1f} s a task, "
            f"where the team's edits and blind answers take {np.nanmedian(stamping.pace):.1f} s."
        )
    return evidence


def _account(record: _Record, *, comparable: bool, latest: bool = False) -> str:
    caught, canaries = record.catches
    edits, suggestions = int(record.answers.differs.sum()) - caught, len(record.answers) - canaries
    sentences = []
    if suggestions:
        due = round(float(record.expected[~record.canary].sum()))
        expected = {0: "hardly any were", 1: "about 1 was"}.get(due, f"about {due:,} were")
        changed = f"Changed {edits:,} of {'the last ' if latest else ''}{counted(suggestions, 'suggestion')}"
        sentences.append(f"{changed}; {expected} expected." if comparable else f"{changed}.")
    if canaries:
        sentences.append(f"Caught {caught:,} of {canaries:,} {'canary' if canaries == 1 else 'canaries'}.")
    return " ".join(sentences)


def _advice(record: _Record, found: list[Spell], *, judged: bool, comparable: bool) -> str:
    if found and found[-1].ongoing:
        return (
            "Open some of the suggestions that they accepted, then talk to them. "
            "The flag clears by itself once they correct suggestions again."
        )
    if found:
        return "They correct suggestions again. What they accepted while flagged is still in doubt."
    if judged:
        return "Nothing to do."
    if not comparable and len(record.answers):
        return "There is too little to compare with. It takes blind answers, or a colleague's work on suggestions."
    if len(record.answers) >= 200 and not record.canary.any():
        return "The suggestions are so seldom wrong that edits say little. Canaries would tell sooner."
    return "Wait for more answers."
