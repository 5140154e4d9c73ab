"""Finding the finished tasks that need a verdict."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from more_itertools import sliced
from sqlalchemy import Select, case, func, or_, select, true

from agreement.task_votes import Split, holds, labels_named, match_regions, split_of, whole_task_controls
from agreement.tasks import region_controls
from backend.store.calls import has_verdict, is_outdated
from backend.store.mirror import Mirror
from backend.store.rows import Role, in_steps
from backend.store.schema import answers, calls, tasks
from backend.store.votes import OF_TASK, ballots
from ls_bridge import regions, results
from ls_bridge.config import LabellingConfig
from ls_bridge.records import Task
from ls_bridge.sync import PAGE_SIZE


class Cause(StrEnum):
    DISAGREEMENT = "disagreement"
    UNCLEAR = "unclear"
    UNANSWERED = "unanswered"


class Dispute(NamedTuple):
    task: int
    annotation: int
    """Any one of the task's."""
    cause: Cause
    agreement: float | None
    """On the control where it is lowest. An "unclear" agrees with nothing; with no answer there is no figure."""
    votes: str


class Docket:
    """One project's disputes. A task is read again only when its answers have changed."""

    def __init__(self, mirror: Mirror, unclear_label: str) -> None:
        self.unclear_label = unclear_label
        self._mirror = mirror
        self._config = config = mirror.rows.config
        self._unclear = {control.name: labels_named(control, unclear_label) for control in config.controls}
        self._judged: dict[int, tuple[tuple[Any, ...], Dispute | None]] = {}
        self._due: dict[int, tuple[Any, ...]] = {}
        self._stamp = 0
        self._read_under: object = None

    @property
    def disputes(self) -> list[Dispute]:
        """Worst first, as of the last `refresh`."""
        found = (dispute for _, dispute in self._judged.values() if dispute)
        return sorted(found, key=lambda one: (math.inf if one.agreement is None else one.agreement, one.task))

    def refresh(self, seconds: float = math.inf) -> bool:
        """Catch up with the mirror, and tell whether time ran out."""
        self._note_changes()
        due, deadline = list(self._due), time.monotonic() + seconds
        for step, some in enumerate(sliced(due, PAGE_SIZE)):
            if step and time.monotonic() > deadline:
                return True
            page = [ballot.task for ballot in ballots(self._mirror, tasks.c.id.in_(some))]
            drawn = _region_splits(self._config, page)
            for task in page:
                state = self._due.pop(task.id)
                self._judged[task.id] = state, self._judge(task, state[0], drawn[task.id])
        return False

    def _note_changes(self) -> None:
        """Look at the tasks written since the last call, or at all if one was deleted or a rule was replaced."""
        mirror, stamps = self._mirror, self._mirror.stamps
        rules = select(func.count(), func.sum(calls.c.void_before)).where(
            calls.c.project_uid == mirror.project.uid, calls.c.void_before > 0
        )
        with mirror.engine.connect() as connection:
            under = stamps.dropped, tuple(connection.execute(rules).one())
            if under == self._read_under:
                changed = mirror.ids(tasks.c.stamp > self._stamp)
                queries = [self._candidates().where(answers.c.task.in_(some)) for some in in_steps(changed)]
            else:
                changed, queries = [*self._judged, *self._due], [self._candidates()]
            states = {task: tuple(state) for query in queries for task, *state in connection.execute(query)}
        for task in changed:
            self._due.pop(task, None)
            if task in self._judged and self._judged[task][0] != states.get(task):
                del self._judged[task]
        self._due |= {task: state for task, state in states.items() if task not in self._judged}
        self._stamp, self._read_under = stamps.latest, under

    def _candidates(self) -> Select[int, int, int, int, float]:
        """The tasks that the `answers` table can't clear, each with an annotation and what tells its answers apart."""
        project, main = self._mirror.project, self._mirror.rows.main_control
        is_vote = (answers.c.role == Role.VOTE) & ~is_outdated(project)
        votes, label = func.count(case((is_vote, 1))), case((is_vote, answers.c.label))
        others = [one for one in whole_task_controls(self._config) + region_controls(self._config) if one != main]
        doubts = [votes != 1 if others else votes == 0]
        if main:
            unclear = func.count(case((label.in_(self._unclear[main.name]), 1)))
            doubts += [func.count(label.distinct()) != 1, unclear > 0]
        if any(self._unclear[control.name] or not (main or region_controls(self._config)) for control in others):
            doubts = [true()]
        return (
            select(answers.c.task, func.min(answers.c.annotation), votes, func.count(), func.max(answers.c.updated))
            .join(tasks, OF_TASK)
            .where(answers.c.project == project.id, answers.c.role != Role.SKIP)
            .where(~tasks.c.is_open, ~has_verdict(project))
            .group_by(answers.c.task)
            .having(or_(*doubts))
        )

    def _judge(self, task: Task, annotation: int, drawn: dict[str, Split]) -> Dispute | None:
        splits: dict[str, Split] = {}
        is_unclear = False
        controls = whole_task_controls(self._config)
        for control in controls:
            given = [one for vote in task.annotations if (one := results.answer(vote.items, control)) is not None]
            if given:
                splits[control.name] = split = split_of(control, given)
                clear = [one for one in given if not holds(one, self._unclear[control.name])]
                if len(clear) < len(given):
                    is_unclear = True
                    pairs = math.comb(len(clear), 2)
                    rest = pairs and split_of(control, clear).agreement * pairs / math.comb(len(given), 2)
                    splits[control.name] = Split(rest, split.words)
        splits |= drawn
        for name in self._unclear_regions(task):
            is_unclear = True
            splits[name] = Split(0, f"a region is marked {self.unclear_label}")
        # Where there are only questions, a Submit with nothing chosen is no answer. With regions, it says "none".
        if not task.annotations or (not splits and len(controls) == len(self._config.controls) > 0):
            return Dispute(task.id, annotation, Cause.UNANSWERED, None, "no answer that counts")
        disputed = {name: split for name, split in splits.items() if split.agreement < 1}
        if not disputed:
            return None
        is_named = len(self._config.controls) > 1
        words = "; ".join(f"{name}: {split.words}" if is_named else split.words for name, split in disputed.items())
        worst = min(split.agreement for split in disputed.values())
        return Dispute(task.id, annotation, Cause.UNCLEAR if is_unclear else Cause.DISAGREEMENT, worst, words)

    def _unclear_regions(self, task: Task) -> Iterator[str]:
        for control in region_controls(self._config):
            items = (item for vote in task.annotations for item in vote.items if item.get("from_name") == control.name)
            labels = (regions.label(item) for item in items if isinstance(item.get("value"), dict))
            if self._unclear[control.name] and not self._unclear[control.name].isdisjoint(labels):
                yield control.name


def _region_splits(config: LabellingConfig, page: Sequence[Task]) -> dict[int, dict[str, Split]]:
    found: dict[int, dict[str, Split]] = defaultdict(dict)
    for matched in match_regions(config, [task for task in page if len(task.annotations) > 1]):
        for task, split in matched.splits.items():
            found[task][matched.drawing.name] = split
    return found
