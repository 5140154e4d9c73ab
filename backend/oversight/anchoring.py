"""How far suggestions pull answers toward the model and how much time they save: random lane against audit lane."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from active_learning.lanes import Lane
from agreement.estimate import Z95, Estimate, undefined
from backend.oversight.flag import Judgement, judge
from backend.oversight.observations import Floats, History, Indices, Mask, Observation

_FEWEST_TASKS = 20
_ANSWERS_IN_A_GROUP = 12
_MOST_PERIODS = 30
_LONGEST = 5  # times the person's median; anything longer is a break
_NOT_FOR_DRAWN = "How far suggestions pull answers is not measured on drawn regions, so go by the audit tasks."


class Anchoring(Struct, frozen=True, kw_only=True):
    pull: Estimate
    """The share of answers that match the suggestion when it is shown, less the share when it is withheld."""
    seconds_saved: Estimate
    """For each task, on average."""
    sentence: str


def anchoring(
    observations: Sequence[Observation], judgements: Mapping[int, Judgement] | None = None, *, is_drawn: bool = False
) -> Anchoring:
    """Spells of stamping are left out. Pass `judge(observations)` if it is at hand.

    `is_drawn` is for regions that are placed by hand. Nudging one is an edit, which has no like among blind answers.
    """
    history = History.of(_comparable(observations))
    stamping = np.zeros(len(history), bool)
    for annotator, judgement in (judge(observations) if judgements is None else judgements).items():
        for start, end in judgement.suspect:
            stamping |= (history.annotator == annotator) & (history.time >= start) & (history.time <= end)
    history = history[~stamping]
    pull = undefined(_NOT_FOR_DRAWN) if is_drawn else _pull(history)
    saved = _seconds_saved(history[~np.isnan(history.seconds)])
    sentence = f"{_NOT_FOR_DRAWN if is_drawn else _pull_in_words(pull)} {_saving_in_words(saved)}"
    return Anchoring(pull=pull, seconds_saved=saved, sentence=sentence.strip())


def _comparable(observations: Sequence[Observation]) -> list[Observation]:
    """The two lanes, without later copies: the model has learnt a copy in the random lane, and never an audit task."""
    lanes = {(Lane.RANDOM, True), (Lane.AUDIT, False)}
    chosen = [seen for seen in observations if (seen.lane, seen.shown) in lanes]
    first: dict[int | None, int] = {}
    chosen.sort(key=lambda seen: (seen.time, seen.task))
    return [seen for seen in chosen if seen.content is None or first.setdefault(seen.content, seen.task) == seen.task]


def _pull(history: History) -> Estimate:
    # An audit task's second answer may come long after its suggestion was made, so periods go by the model.
    age = history.time if np.isnan(history.model).any() else history.model
    estimate = _effect(history, 1.0 - history.differs, _groups(history, age), step=1, of="answered")
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return estimate
    return Estimate(min(1, max(-1, estimate.value)), max(-1, estimate.low), min(1, estimate.high), estimate.n)


def _seconds_saved(history: History) -> Estimate:
    seconds = history.seconds.copy()
    for annotator in np.unique(history.annotator):
        own = history.annotator == annotator
        seconds[own] = np.minimum(seconds[own], _LONGEST * np.median(seconds[own]))
    return _effect(history, -seconds, _groups(history, history.time), step=0, of="timed")


def _groups(history: History, age: Floats) -> Indices:
    """One person in one period. Early periods are shorter, because the model and the people learn fastest then."""
    annotators, person = np.unique(history.annotator, return_inverse=True)
    periods = min(_MOST_PERIODS, max(1, len(history) // (_ANSWERS_IN_A_GROUP * max(1, len(annotators)))))
    period = (periods * np.sqrt(np.searchsorted(np.sort(age), age) / max(1, len(age)))).astype(np.intp)
    return person * periods + period


def _effect(history: History, outcome: Floats, group: Indices, *, step: float, of: str) -> Estimate:
    """What showing a suggestion adds to the outcome: least squares within groups, with errors clustered by task.

    The variance allows for one more task in each lane that is `step` off, so that rare outcomes get no empty interval.
    """
    share_shown = _means(history.shown, group)
    both = (share_shown > 0) & (share_shown < 1)
    history, outcome, group = history[both], outcome[both], np.unique(group[both], return_inverse=True)[1]
    shown, blind = len(np.unique(history.task[history.shown])), len(np.unique(history.task[~history.shown]))
    if min(shown, blind) < _FEWEST_TASKS:
        return undefined(
            f"It takes {_FEWEST_TASKS} {of} tasks in both the random and the audit lane, from the same people; "
            f"there are {shown:,} and {blind:,}.",
            shown + blind,
        )
    # The model's confidence is known before anyone answers, and explains much of the noise.
    columns = [history.shown * 1.0, np.nan_to_num(history.confidence), np.isnan(history.confidence) * 1.0]
    design = np.column_stack([column - _means(column, group) for column in columns])
    centred = outcome - _means(outcome, group)
    weights = np.linalg.pinv(design.T @ design, rcond=1e-10) @ design.T
    effects = weights @ centred
    leverage = 1 / np.bincount(group)[group] + (design * weights.T).sum(axis=1)
    residual = (centred - design @ effects) / np.sqrt(np.maximum(1 - leverage, 0.01))
    by_task = np.bincount(np.unique(history.task, return_inverse=True)[1], weights[0] * residual)
    variance = by_task @ by_task + (step / shown) ** 2 + (step / blind) ** 2
    student = Z95 + (Z95**3 + Z95) / (4 * (min(shown, blind) - 1))  # the first term of Fisher's expansion
    value, half = float(effects[0]), student * math.sqrt(variance)
    return Estimate(value, value - half, value + half, shown + blind)


def _means(values: Floats | Mask, group: Indices) -> Floats:
    return np.bincount(group, values)[group] / np.bincount(group)[group]


def _pull_in_words(pull: Estimate) -> str:
    if pull.value is None or pull.low is None or pull.high is None:
        return f"It is too early to tell how far suggestions pull answers. {pull.reason}"
    points = f"{100 * pull.low:z.1f} to {100 * pull.high:z.1f}"
    if pull.low > 0:
        return (
            f"Suggestions pull answers toward the model: of 100 answers, {100 * pull.value:.1f} more match it "
            f"({points}) than when it is hidden. Judge the model and agreement by the audit tasks alone."
        )
    if pull.high < 0:
        return (
            f"Of 100 answers, {-100 * pull.value:.1f} fewer match the model when its suggestion is shown "
            f"(a pull of {points}). Ask whether people distrust the suggestions."
        )
    return f"No pull toward the model is evident: it lies from {points} in 100 answers."


def _saving_in_words(saved: Estimate) -> str:
    if saved.value is None or saved.low is None or saved.high is None:
        return ""
    if saved.low > 0:
        return f"Suggestions save {saved.value:.1f} s a task ({saved.low:.1f} to {saved.high:.1f})."
    if saved.high < 0:
        return f"Suggestions cost {-saved.value:.1f} s a task ({-saved.high:.1f} to {-saved.low:.1f})."
    return f"No saving of time is evident ({saved.low:z.1f} to {saved.high:z.1f} s a task)."
