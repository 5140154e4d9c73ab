"""The votes on each task, control by control: how far they agree, and which answer lies in their middle.

A task's figures depend on its own votes alone, so they stay as they are while other tasks are answered.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from agreement.answers import ORDERED, Answers
from agreement.distances import distance_of
from agreement.study import Drawing, Question
from agreement.tasks import region_controls, scale_of, why_unscored
from agreement.wording import counted
from ls_bridge import results
from ls_bridge.config import Control, LabellingConfig
from ls_bridge.errors import InputError
from ls_bridge.records import ResultItem, Task
from ls_bridge.results import Answer

if TYPE_CHECKING:
    from agreement.task_regions import Mark

_LONGEST_ANSWER = 60
_NO_ANSWERS = Answers.from_columns([], [], [])


@dataclass(frozen=True, slots=True)
class Split:
    """How the votes on one control of one task fall."""

    agreement: float
    """The mean likeness of two votes, from 0 to 1. It is 1 only if all agree."""
    words: str


@dataclass(frozen=True, slots=True)
class Matched:
    """One control's regions on some tasks, matched at the customary threshold."""

    drawing: Drawing
    threshold: float
    splits: dict[int, Split]
    """By task."""


def whole_task_controls(config: LabellingConfig) -> list[Control]:
    """The controls about a whole task that can be scored."""
    return [control for control in config.controls if not why_unscored(control)]


def labels_named(control: Control, name: str) -> frozenset[str]:
    """The labels that annotators read, or results store, under this name in any letter case."""
    wanted = name.strip().casefold()
    named = (one.label for one in control.choices if wanted in (one.label.casefold(), one.caption.casefold()))
    return frozenset(named)


def holds(answer: Answer | None, labels: frozenset[str]) -> bool:
    """Whether an answer is one of these labels, or has one among its choices."""
    parts: Any = answer if isinstance(answer, frozenset) else [answer]
    return bool(labels) and any((part[-1] if isinstance(part, tuple) else part) in labels for part in parts)


def likeness(control: Control, given: tuple[Answer, ...]) -> tuple[float, ...]:
    """For each of several answers, its mean likeness to the others."""
    return (1.0,) * len(given) if len(set(given)) == 1 else _likeness(control, given)


@lru_cache(maxsize=4096)
def _likeness(control: Control, given: tuple[Answer, ...]) -> tuple[float, ...]:
    one, other = np.divmod(np.arange(len(given) ** 2), len(given))
    if (scale := scale_of(control)) in ORDERED:
        values = np.array(given, dtype=np.float64)
        reach = max((control.max_rating or 1) - 1, np.ptp(values), 0 if control.max_rating else np.abs(values).max())
        apart = np.abs(values[one] - values[other]) / reach
    else:
        answers = Answers.from_columns([0] * len(given), range(len(given)), given, scale=scale)
        apart = distance_of(answers).between(answers.label[one], answers.label[other])
    return tuple((1 - apart.reshape(len(given), -1).sum(axis=1) / (len(given) - 1)).tolist())


def split_of(control: Control, given: Sequence[Answer]) -> Split:
    """
    >>> split_of(Control("pet", "choices", "text", None), ["cat", "dog", "dog"])
    Split(agreement=0.3333333333333333, words='dog (2), cat (1)')
    """
    question = Question(control.name, _NO_ANSWERS, {choice.label: choice.caption for choice in control.choices})
    votes = sorted((-count, _short(question.caption(answer))) for answer, count in Counter(given).items())
    words = ", ".join(f"{caption} ({-count})" for count, caption in votes)
    return Split(sum(likeness(control, tuple(given))) / len(given), words)


def match_regions(config: LabellingConfig, tasks: Sequence[Task]) -> Iterator[Matched]:
    """`tasks` hold their votes as their only annotations. A task whose regions can't be compared is left out."""
    if not tasks or not region_controls(config):
        return
    try:
        found = _matched(config, tasks)
    except InputError:
        found = None
    if found is not None:
        yield from found
    elif len(tasks) > 1:
        yield from match_regions(config, tasks[: len(tasks) // 2])
        yield from match_regions(config, tasks[len(tasks) // 2 :])


def plain_items(items: Sequence[ResultItem]) -> list[ResultItem]:
    """Without what the editor notes about a suggestion."""
    return [{key: held for key, held in item.items() if key not in ("origin", "score")} for item in items]


def _matched(config: LabellingConfig, tasks: Sequence[Task]) -> list[Matched] | None:
    from agreement import task_regions
    from agreement.regions.matching import greedy
    from agreement.regions.method import customary_threshold
    from agreement.regions.scenes import check_size, scenes_of

    ballots = [task_regions.Ballot(task, str(vote.id), vote) for task in tasks for vote in task.annotations]
    drawings, unscored = task_regions.drawings(region_controls(config), ballots)
    if unscored:
        return None
    details = [control for control in config.controls if control.per_region]
    found = []
    for drawing, marks in drawings:
        regions, similarity = drawing.regions, drawing.regions.shapes.similarities[0]
        check_size(regions)
        threshold = customary_threshold(regions.shapes, similarity)
        objects: dict[int, dict[int, list[Mark]]] = {task.id: {} for task in tasks}
        units = greedy(scenes_of(regions, similarity, threshold)).tolist()
        for unit, place in zip(units, regions.shape.tolist(), strict=True):
            objects[ballots[marks[place].ballot].task.id].setdefault(unit, []).append(marks[place])
        splits = {
            task.id: _split_of_objects(list(objects[task.id].values()), len(task.annotations), details)
            for task in tasks
        }
        found.append(Matched(drawing, threshold, splits))
    return found


def _split_of_objects(objects: Sequence[Sequence["Mark"]], people: int, details: Sequence[Control]) -> Split:
    alike = missed = differing = 0
    for marks in objects:
        said = Counter((mark.label, *(results.answer(mark.items, control) for control in details)) for mark in marks)
        alike += sum(count * (count - 1) for count in (*said.values(), people - len(marks)))
        missed += len(marks) < people
        differing += len(said) > 1
    faults = [f"{missed} not found by all"] * bool(missed) + [f"{differing} labelled differently"] * bool(differing)
    pairs = len(objects) * people * (people - 1)
    return Split(alike / pairs if pairs else 1, ", ".join([counted(len(objects), "region"), *faults]))


def _short(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= _LONGEST_ANSWER else f"{words[:_LONGEST_ANSWER]}…"
