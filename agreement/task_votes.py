"""The votes on each task, control by control: how far they agree, and which answer lies in their middle.

A task's figures depend on its own votes alone, so they stay as they are while other tasks are answered.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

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

_LONGEST_ANSWER = 60
_NO_ANSWERS = Answers.from_columns([], [], [])


@dataclass(frozen=True, slots=True)
class Split:
    """How the votes on one control of one task fall."""

    agreement: float
    """The mean likeness of two votes, from 0 to 1. It is 1 only if all agree."""
    words: str
    is_tied: bool = False
    """For regions: whether there is an object on which no view is ahead."""


@dataclass(frozen=True, slots=True)
class Matched:
    """One control's regions on some tasks, matched at the customary threshold."""

    drawing: Drawing
    threshold: float
    splits: dict[int, Split]
    """By task."""
    outvoted: dict[int, int]
    """For a region whose per-region answers are outvoted, one of the same object and label that has the commonest."""

    def results(self) -> dict[int, list[ResultItem]]:
        """By task, the objects that at least half drew."""
        from agreement.regions import fuse

        drawing = self.drawing
        kept = fuse(drawing.regions, threshold=self.threshold) if len(drawing.regions.label) else []
        chosen = [region._replace(source=self.outvoted.get(region.source, region.source)) for region in kept]
        written: Any = drawing.write and drawing.write(chosen)
        return {task: entry["annotations"][0]["result"] for task, entry in zip(self.splits, written, strict=True)}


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
        size = np.abs(values).max()
        values /= size  # so that no difference overflows
        reach = max(np.ptp(values), (control.max_rating - 1) / size if control.max_rating else 1)
        apart = np.abs(values[one] - values[other]) / reach
    else:
        answers = Answers.from_columns([0] * len(given), range(len(given)), given, scale=scale)
        apart = distance_of(answers).between(answers.label[one], answers.label[other])
    return tuple((1 - apart.reshape(len(given), -1).sum(axis=1) / (len(given) - 1)).tolist())


def split_of(control: Control, given: Sequence[Answer]) -> Split:
    """
    >>> split_of(Control("pet", "choices", "text", None), ["cat", "dog", "dog"]).words
    'dog (2), cat (1)'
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
        said = [(mark.label, *(results.answer(mark.items, control) for control in details)) for mark in marks]
        objects: dict[int, dict[int, list[int]]] = {task.id: {} for task in tasks}
        units = greedy(scenes_of(regions, similarity, threshold)).tolist()
        for unit, place in zip(units, regions.shape.tolist(), strict=True):
            objects[ballots[marks[place].ballot].task.id].setdefault(unit, []).append(place)
        splits, outvoted = {}, {}
        for task in tasks:
            members = list(objects[task.id].values())
            views = [Counter(said[place] for place in places) for places in members]
            splits[task.id] = _split_of_objects(views, len(task.annotations))
            for places, view in zip(members, views, strict=True):
                for place in places if len(view) > 1 else ():
                    peers = (other for other in places if said[other][0] == said[place][0])
                    outvoted[place] = max((view[said[other]], other == place, other) for other in peers)[2]
        found.append(Matched(drawing, threshold, splits, outvoted))
    return found


def _split_of_objects(views: Sequence[Counter[Any]], people: int) -> Split:
    """For each object, how many people gave each label and per-region answers."""
    alike = missed = differing = 0
    is_tied = False
    for view in views:
        absent, counts = people - view.total(), list(view.values())
        alike += sum(count * (count - 1) for count in (*counts, absent))
        missed += absent > 0
        differing += len(counts) > 1
        is_tied |= 2 * absent == people or (2 * absent < people and counts.count(max(counts)) > 1)
    faults = [f"{missed} not found by all"] * bool(missed) + [f"{differing} labelled differently"] * bool(differing)
    pairs = len(views) * people * (people - 1)
    return Split(alike / pairs if pairs else 1, ", ".join([counted(len(views), "region"), *faults]), is_tied)


def _short(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= _LONGEST_ANSWER else f"{words[:_LONGEST_ANSWER]}…"
