"""How likely a careful person was to change each suggestion, by the blind answers and by colleagues' edits.

The project is cut into steps at fixed counts of answers, and a suggestion is weighed once, with what was known at one
step. So later answers never move an earlier figure.
"""

from dataclasses import dataclass, replace

import numpy as np

from active_learning.lanes import Lane
from backend.oversight.calibration import LEVELS, curves, level_of
from backend.oversight.observations import Floats, History, Indices, Mask, recent_sum, rows_of_each

LEAST_SHARE = 0.65
"""A careful person makes at least this share of the edits that blind answers foretell. The rest is allowed for sway."""
_LEAST_OF_COLLEAGUES = 0.8  # they are swayed too, so this allows only for taste
# Blind answers hold slips that a right suggestion would have prevented. A second answer weeds most of them out.
_SLIPS, _UNCHECKED_SLIPS = 0.005, 0.04
_KEENEST = 1.4  # times the other colleagues' edits
_SOLE_WITNESS = 0.5  # the share of a colleague's edits that is believed when no other colleague bears them out
_USUALLY_JOINED, _ASSUMED_JOINED = 0.85, 1.5  # of a colleague's blind objections to the model: a share, a prior count
_CAUTION = 0.7  # standard errors
_HIGHEST_CHANCE = 0.9

_SHORTEST_STEP, _LONGEST_STEP, _STEP_SHARE = 4, 250, 0.01
_SUGGESTIONS_REMEMBERED, _BLIND_REMEMBERED, _LATEST_BLIND = 200, 300, 15
_BLIND_WORTH = 4  # in colleagues' suggestions, when deciding whether enough is known to weigh a suggestion
_FIRST_NEED, _NEED_FOR_EACH, _FULL_NEED = 30, 0.2, 150
_GUESSING = ((12, 0.5), (40, 0.38))  # so many latest answers, of which this share or more differ


@dataclass(frozen=True, slots=True)
class Expectation:
    """For each row of the history; meaningful on ordinary suggestions."""

    likely: Floats
    least: Floats
    """The lowest chance that a careful person could have. It is 0 while too little is known."""
    weighed: Mask


@dataclass(frozen=True, slots=True)
class _Answers:
    """What some answers add to the counts, in order of step."""

    step: Indices
    person: Indices
    level: Indices
    differing: Floats
    count: Floats


class _Memory:
    """Counts of answers as they stood at each step. Old answers fade, because the model moves on."""

    def __init__(self, answers: _Answers, steps: int, people: int, *, aging: Floats, size: float) -> None:
        self._answers, self._steps, self._people = answers, steps, people
        self._kept = aging * np.exp(-np.bincount(answers.step, answers.count, steps) / size)

    def by_level(self) -> tuple[Floats, Floats]:
        """The differing answers and all answers, steps × levels."""
        answers = self._answers
        differing = self._faded(answers.level, LEVELS, answers.differing)
        count = self._faded(answers.level, LEVELS, answers.count)
        return np.clip(differing, 0, count), count

    def by_person(self, *chances: Floats) -> tuple[Floats, ...]:
        """The differing answers, then the number that each curve foretells for the same answers; steps × people."""
        answers = self._answers
        ends = np.searchsorted(answers.step, np.arange(self._steps + 1)).tolist()
        cells = answers.person * LEVELS + answers.level
        counts = np.zeros(self._people * LEVELS)
        stacked = np.stack(chances, axis=-1)
        foretold = np.empty((self._steps, self._people, len(chances)))
        for step, kept in enumerate(self._kept.tolist()):
            counts *= kept
            np.add.at(counts, cells[ends[step] : ends[step + 1]], answers.count[ends[step] : ends[step + 1]])
            foretold[step] = counts.reshape(-1, LEVELS) @ stacked[step]
        return self._faded(answers.person, self._people, answers.differing), *np.moveaxis(foretold, -1, 0)

    def _faded(self, column: Indices, width: int, weights: Floats) -> Floats:
        table = _table(self._answers.step, column, (self._steps, width), weights)
        for step, kept in enumerate(self._kept[1:].tolist(), start=1):
            table[step] += kept * table[step - 1]
        return table


def expect(history: History, person: Indices, ordinary: Mask) -> Expectation:
    """`person` numbers the annotators from 0, and `ordinary` marks the shown suggestions that are no canaries."""
    by_blind, by_colleagues = _expectations(history, person, ordinary)
    # What people overlook when unaided foretells no edit, though it still makes their colleagues' edits credible.
    if history.may_be_oversight.any():
        excused = replace(history, differs=history.differs & ~history.may_be_oversight)
        by_blind, _ = _expectations(excused, person, ordinary)
    likely, least = np.maximum(by_blind.likely, by_colleagues.likely), np.maximum(by_blind.least, by_colleagues.least)
    return Expectation(likely, least * by_blind.weighed, by_blind.weighed)


def _expectations(history: History, person: Indices, ordinary: Mask) -> tuple[Expectation, Expectation]:
    """By the blind answers, and by colleagues' edits."""
    starts = _step_starts(len(history))
    steps, people = len(starts), int(person.max()) + 1
    own_step = np.searchsorted(starts, np.arange(len(history)), side="right") - 1
    level = level_of(history.confidence)
    aging = np.r_[0, starts[:-1] / starts[1:]]

    def answers(rows: Mask) -> _Answers:
        rows = rows & (own_step < steps - 1)  # an answer is known from the step after its own
        return _Answers(own_step[rows] + 1, person[rows], level[rows], history.differs[rows] * 1.0, np.ones(rows.sum()))

    def memory(of: _Answers, size: float, fading: int = 1) -> _Memory:
        return _Memory(of, steps, people, aging=aging**fading, size=size)

    blind = ~history.shown
    blind[blind] = (history.lane[blind] == Lane.AUDIT) | (history.lane[blind] == Lane.PILOT)
    guessed = _like_guesses(history, person, blind)
    shown, own_blind = answers(ordinary), answers(blind)
    trusted = answers(blind & ~guessed)
    tasks = _by_task(trusted, history.task[blind & ~guessed][: len(trusted.step)])

    blind_tasks = memory(tasks, _BLIND_REMEMBERED).by_level()
    latest_tasks = memory(tasks, _LATEST_BLIND).by_level()
    suggestions = memory(shown, _SUGGESTIONS_REMEMBERED, fading=2)
    blind_curve, low_blind_curve = curves(*blind_tasks, caution=_CAUTION)
    team_curve, _ = curves(*suggestions.by_level(), caution=0)

    # Each of these is a factor on one of the two curves, for each step and person.
    edits, due = suggestions.by_person(team_curve)
    guesses, due_guesses = memory(answers(guessed), _BLIND_REMEMBERED).by_person(blind_curve)
    # Whoever agrees with the model even when blind is not expected to edit as others do.
    differing, due_by_blind, due_by_team = memory(own_blind, _BLIND_REMEMBERED).by_person(blind_curve, team_curve)
    blind_limit = np.minimum(_at_most(differing, due_by_blind), _limit_by(latest_tasks, blind_curve))
    team_limit = np.minimum(_at_most(differing, due_by_team), _limit_by(latest_tasks, team_curve))
    team_limit = np.minimum(team_limit, _limit_by(blind_tasks, team_curve))
    objections = _objections(own_blind, history.task[blind][: len(own_blind.step)])
    joined, heard = memory(objections, _BLIND_REMEMBERED).by_person(np.ones((steps, LEVELS)))
    like_minded = np.minimum((joined + _ASSUMED_JOINED) / (_USUALLY_JOINED * heard + _ASSUMED_JOINED), 1)

    ready = _step_when_ready(shown, own_blind, person, ordinary, (steps, people))
    step = np.minimum(np.maximum(own_step, ready), steps - 1)
    at_level, at_person = step * LEVELS + level, step * people + person

    def by_blind(curve: Floats, caution: float) -> Floats:
        usual = blind_curve.take(at_level)
        by_team = np.minimum(curve.take(at_level), blind_limit.take(at_person) * usual)
        by_own_guesses = _at_least(guesses, due_guesses, caution + 1).take(at_person) * usual
        return np.asarray(np.minimum(np.maximum(by_team, by_own_guesses), _HIGHEST_CHANCE))

    def by_colleagues(sole_witness: float, caution: float) -> Floats:
        factor = like_minded * _at_least(*_of_colleagues(edits, due, sole_witness), caution)
        return np.asarray(factor.take(at_person) * team_curve.take(at_level))

    credible = np.minimum(team_limit.take(at_person) * team_curve.take(at_level), _HIGHEST_CHANCE)
    least_by_blind = LEAST_SHARE * (by_blind(low_blind_curve, _CAUTION) - _slips(tasks, steps)[step])
    least_by_team = np.minimum(_LEAST_OF_COLLEAGUES * by_colleagues(_SOLE_WITNESS, _CAUTION), LEAST_SHARE * credible)
    weighed = ordinary & (ready < steps)
    return (
        Expectation(by_blind(blind_curve, 0), least_by_blind, weighed),
        Expectation(np.minimum(by_colleagues(1, 0), credible), least_by_team, weighed),
    )


def _step_starts(answers: int) -> Indices:
    starts = [0]
    while (start := starts[-1] + min(max(_SHORTEST_STEP, int(starts[-1] * _STEP_SHARE)), _LONGEST_STEP)) < answers:
        starts.append(start)
    return np.array(starts, np.intp)


def _like_guesses(history: History, person: Indices, blind: Mask) -> Mask:
    """Blind answers by someone who lately differs from the model as often as a guess would. They accuse nobody else."""
    guessed = np.zeros(len(history), bool)
    blind_rows = np.flatnonzero(blind)
    for places in rows_of_each(person[blind]):
        rows = blind_rows[places]
        for run, share in _GUESSING:
            lead = recent_sum(history.differs[rows], run) - share * np.minimum(np.arange(len(rows)) + 1, run)
            guessed[rows[1:]] |= lead[:-1] >= 0  # by the answers before, so that an answer's own outcome has no say
    return guessed


def _by_task(answers: _Answers, task: Indices) -> _Answers:
    """Each task counts once, and as differing only until some blind answer agrees with the suggestion."""
    _, first, code = np.unique(task, return_index=True, return_inverse=True)
    count = np.zeros(len(task))
    count[first] = 1
    differing = count * answers.differing
    agreeing = np.flatnonzero(answers.differing == 0)
    first_agreeing = agreeing[np.unique(code[agreeing], return_index=True)[1]]
    differing[first_agreeing] -= answers.differing[first[code[first_agreeing]]]
    return _Answers(answers.step, answers.person, answers.level[first[code]], differing, count)


def _objections(blind: _Answers, task: Indices) -> _Answers:
    """Blind answers to tasks on which a partner's differed from the suggestion. All are paired with the first."""
    _, firsts, code = np.unique(task, return_index=True, return_inverse=True)
    later = np.flatnonzero(firsts[code] != np.arange(len(task)))
    pairs = np.column_stack([firsts[code[later]], later])
    objected = blind.differing[pairs[:, ::-1]] > 0
    rows = pairs[objected]
    step = blind.step[np.column_stack([later, later])[objected]]
    return _Answers(step, blind.person[rows], blind.level[rows], blind.differing[rows], blind.count[rows])


def _slips(tasks: _Answers, steps: int) -> Floats:
    """At each step, how much of the blind answers' disagreement may be slips."""
    first, later = (np.cumsum(np.bincount(tasks.step, count, steps)) for count in (tasks.count, 1 - tasks.count))
    return np.asarray(_SLIPS + _UNCHECKED_SLIPS * np.maximum(1 - later / np.maximum(first, 1), 0))


def _of_colleagues(edits: Floats, due: Floats, sole_witness: float) -> tuple[Floats, Floats]:
    """Sums over everyone else. The keenest editor counts for no more than the others make believable."""
    steps = np.arange(len(edits))[:, None]
    ranking = np.argsort(np.where(due > 0, due - edits, np.inf), axis=1, kind="stable")
    keenest = np.where(np.arange(edits.shape[1]) == ranking[:, :1], ranking[:, :2][:, -1:], ranking[:, :1])
    all_edits, all_due = edits.sum(axis=1, keepdims=True) - edits, due.sum(axis=1, keepdims=True) - due
    keen_edits, keen_due = edits[steps, keenest], due[steps, keenest]
    unsupported = sole_witness * keen_edits / np.maximum(keen_due, 1e-9)  # weighs as much as one edit that is due
    believable = (
        keen_due * (_KEENEST * (all_edits - keen_edits) + unsupported) / (np.maximum(all_due - keen_due, 0) + 1)
    )
    excess = np.maximum(keen_edits - believable, 0)
    return np.maximum(all_edits - excess, 0), all_due


def _step_when_ready(
    shown: _Answers, blind: _Answers, person: Indices, ordinary: Mask, shape: tuple[int, int]
) -> Indices:
    """A suggestion waits until there is something to compare it with, and a longer wait calls for more."""
    own = _table(shown.step, shown.person, shape, shown.count)
    from_blind = _BLIND_WORTH * np.bincount(blind.step, minlength=shape[0])
    known = np.cumsum((own.sum(axis=1) + from_blind)[:, None] - own, axis=0)
    ready = np.zeros(len(person), np.intp)
    for code, rows in enumerate(rows_of_each(person)):
        need = np.minimum(_FIRST_NEED + _NEED_FOR_EACH * np.cumsum(ordinary[rows]), _FULL_NEED)
        ready[rows] = np.searchsorted(known[:, code], need)
    return ready


def _table(row: Indices, column: Indices, shape: tuple[int, int], weights: Floats) -> Floats:
    return np.bincount(row * shape[1] + column, weights, shape[0] * shape[1]).astype(float).reshape(shape)


def _limit_by(counts: tuple[Floats, Floats], curve: Floats) -> Floats:
    differing, answers = counts
    return _at_most(differing.sum(axis=1), (answers * curve).sum(axis=1))[:, None]


def _at_most(count: Floats, due: Floats) -> Floats:
    """The ratio, about one standard error of a Poisson count too high."""
    return np.asarray((count + 0.5 + np.sqrt(count + 0.5)) / np.maximum(due, 1e-9))


def _at_least(count: Floats, due: Floats, caution: float) -> Floats:
    return np.asarray(np.maximum(count - caution * np.sqrt(count), 0) / np.maximum(due, 1e-9))
