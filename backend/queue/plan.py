"""Deciding which rows to add to the queue."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, exists, func, or_, select

from active_learning.lanes import Lane
from active_learning.pool import MOST_CANDIDATES, MOST_KNOWN
from backend.learning.learner import Learner
from backend.learning.suggest import is_same
from backend.queue import scores
from backend.queue.stock import LARGEST_RESERVE
from backend.settings import ProjectSettings
from backend.store.mirror import Mirror
from backend.store.models import Model
from backend.store.rows import DRAWS, answered_by, in_steps, place_in_queue
from backend.store.schema import tasks
from ls_bridge.exposure import RECHECK_SCORE

_MOST_AHEAD_AT_ONCE = 10
_LAST_FEW = 10
_SAMPLE = MOST_CANDIDATES * 5 // 4  # with the random lane and copies
_RESERVE_BATCH = 60
_ROWS_FOR_EACH = 20  # some may be copies
_MOST_RENEWED = 2 * LARGEST_RESERVE
_UNRANKED = tasks.c.score.is_(None)
_NOT_AHEAD = or_(_UNRANKED, tasks.c.score >= scores.AHEAD_END)
_ASSISTED = tasks.c.lane.in_([Lane.UNCERTAIN, Lane.RANDOM]) & ~tasks.c.shows_canary
_UNANSWERED = tasks.c.is_open & (tasks.c.answered_by == 0)


@dataclass(frozen=True, slots=True)
class Place:
    task: int
    score: float
    is_canary: bool = False


class Planner:
    def __init__(self, mirror: Mirror, learner: Learner, settings: ProjectSettings) -> None:
        self._mirror = mirror
        self._learner = learner
        self._settings = settings
        self._spare: list[int] = []
        self._spare_under = (0, 0)

    def ahead(self) -> list[Place]:
        """Half-answered tasks, and the audit tasks that are due."""
        ids = self._audit_tasks_due()
        if self._mirror.project.maximum_annotations == 1:  # otherwise Label Studio puts them first by itself
            half_answered = (
                tasks.c.is_open,
                tasks.c.answered_by > 0,
                tasks.c.answered_by < tasks.c.overlap,
                _NOT_AHEAD,
            )
            ids = self._mirror.ids(*half_answered)[:_MOST_AHEAD_AT_ONCE] + ids
        return _from(self._last_score(scores.AHEAD, RECHECK_SCORE), ids)

    def head(self, model: Model, size: int, *, in_hand: int) -> list[Place]:
        """The most useful tasks, before all earlier heads. The first `in_hand` of the queue are on people's screens."""
        waiting = select(tasks.c.id).where(tasks.c.is_open, ~tasks.c.is_touched, tasks.c.score >= scores.AHEAD_END)
        taken = self._mirror.column(waiting.order_by(tasks.c.score).limit(in_hand))
        ids = self._most_useful(
            model,
            size,
            among=~tasks.c.is_touched & tasks.c.id.not_in(taken),
            known=tasks.c.is_touched | tasks.c.id.in_(taken),
        )
        return self.in_front(ids)

    def in_front(self, ids: list[int]) -> list[Place]:
        """Places before all earlier heads."""
        front = self._score(func.min(tasks.c.score), tasks.c.score >= scores.AHEAD_END, tasks.c.score < scores.HEAD)
        return _from((front or scores.HEAD) - (len(ids) + 1) * scores.STEP, ids)

    def outdated(self, model: Model) -> list[Place]:
        """Queued tasks that need a new suggestion in their old place, the next to be served first."""
        queued = self._mirror.column(_queued(tasks.c.id, _ASSISTED))
        places = [place for page in in_steps(queued) for place in self._outdated_among(page, model)]
        return sorted(places, key=lambda place: place.score)

    def reserve(self, model: Model, size: int, *, is_complete: bool) -> list[Place]:
        """More tasks for the back of the queue. Once the model has ranked all that it can, the rest follow."""
        # Every start of a batch is a good batch, so one serves for several small steps.
        still = set(self._mirror.ids(tasks.c.id.in_(self._spare), _UNRANKED, tasks.c.is_open, ~tasks.c.is_touched))
        self._spare = [task for task in self._spare if task in still]
        under = model.number, self._learner.encoded.bit_length()
        if len(self._spare) < size or self._spare_under != under:
            batch, known = max(size, _RESERVE_BATCH), tasks.c.is_touched | ~_UNRANKED
            self._spare, self._spare_under = self._most_useful(model, batch, among=_UNRANKED, known=known), under
        ids = self._spare[:size]
        if not ids and is_complete:
            ids = self._in_random_order(select(tasks.c.id, tasks.c.content).where(tasks.c.is_open, _UNRANKED), size)
        return _from(self._last_score(scores.RESERVE, 1), ids)

    def _outdated_among(self, ids: Sequence[int], model: Model) -> list[Place]:
        question, queued = self._learner.question, self._mirror.find(tasks.c.id.in_(ids))
        pairs = zip(queued, self._learner.read(queued), strict=True)
        contents = {task.id: reading.content for task, reading in pairs if reading and not answered_by(task)}
        proposals = dict(zip(contents, self._learner.proposals(model, list(contents.values())), strict=True))
        places = []
        for task in queued:
            shown = question.latest_suggestion(task)
            if shown is None or (task.id in proposals and not is_same(shown, proposals[task.id].result)):
                places.append(Place(task.id, place_in_queue(task) or scores.RESERVE))
        return places

    def _audit_tasks_due(self) -> list[int]:
        """As many as keep the audit lane at its share of the tasks served so far."""
        tally = self._mirror.tally
        due = math.floor(self._settings.audit_share * (tally.served + 1)) - tally.audit_in_play
        if tally.served and tally.untouched_assisted <= _LAST_FEW:
            due = _MOST_AHEAD_AT_ONCE  # left to the very end, they would reopen after people have gone home
        if due <= 0:
            return []
        copy = tasks.alias("copy").c
        in_play = (copy.lane == Lane.AUDIT) & (copy.score < scores.AHEAD_END)
        is_known = exists().where(
            copy.project == tasks.c.project, copy.content == tasks.c.content, copy.is_touched | in_play
        )
        fresh = select(tasks.c.id, tasks.c.content).where(
            tasks.c.lane == Lane.AUDIT, ~tasks.c.is_touched, _UNANSWERED, ~is_known
        )
        return self._in_random_order(fresh.order_by(tasks.c.content.desc()), min(due, _MOST_AHEAD_AT_ONCE))

    def _in_random_order(self, query: Select[int, int], size: int) -> list[int]:
        """One task for each content among a query's first, by its hash. Tasks without text all differ."""
        with self._mirror.engine.connect() as connection:
            rows = connection.execute(query.where(self._mirror.in_project).limit(_ROWS_FOR_EACH * size)).all()
        first = {-task if content is None else content: task for task, content in sorted(rows, reverse=True)}
        return [first[content] for content in sorted(first, reverse=True)[:size]]

    def _most_useful(
        self, model: Model, size: int, *, among: ColumnElement[bool], known: ColumnElement[bool]
    ) -> list[int]:
        """From a sample that each model draws anew, and the contents that people should see first."""
        mirror = self._mirror
        about = select(tasks.c.id, tasks.c.content, tasks.c.lane == Lane.RANDOM)
        is_candidate = _UNANSWERED & _ASSISTED & among & self._learner.has_vector
        start = random.Random(model.number).randrange(DRAWS)
        rows = set(map(tuple, mirror.sample(about.where(is_candidate), _SAMPLE, start)))
        with mirror.engine.connect() as connection:
            for some in in_steps(list(self._learner.for_people)):
                # As a column, the condition can't draw the planner away from the index of contents.
                theirs = about.add_columns(is_candidate).where(mirror.in_project, tasks.c.content.in_(some))
                rows.update(row[:-1] for row in connection.execute(theirs) if row[-1])
        if not rows:
            return []
        ids, contents, in_random_lane = zip(*sorted(rows), strict=True)
        seen = self._known(known, contents)
        return [ids[place] for place in self._learner.most_useful(model, contents, in_random_lane, seen, size)]

    def _known(self, known: ColumnElement[bool], candidates: Sequence[int]) -> list[int]:
        """The contents of some known tasks, and of all those that a candidate is a copy of."""
        mirror, has_text = self._mirror, tasks.c.content.is_not(None)
        answered = select(tasks.c.content).where(self._learner.has_vector, tasks.c.answered_by > 0)
        found = {
            *mirror.column(answered.limit(2 * MOST_KNOWN)),
            *mirror.column(_queued(tasks.c.content, known, has_text)),
        }
        for some in in_steps(sorted(set(candidates))):
            found.update(mirror.column(select(tasks.c.content).where(tasks.c.content.in_(some), known).distinct()))
        return list(found)

    def _last_score(self, start: float, end: float) -> float:
        return self._score(func.max(tasks.c.score), tasks.c.score >= start, tasks.c.score < end) or start

    def _score(self, extreme: ColumnElement[float], *conditions: ColumnElement[bool]) -> float | None:
        with self._mirror.engine.connect() as connection:
            return connection.scalar(select(extreme).where(self._mirror.in_project, tasks.c.is_open, *conditions))


def _queued(column: ColumnElement[int], *conditions: ColumnElement[bool]) -> Select[int]:
    """Of the tasks that will be served soonest."""
    query = select(column).where(tasks.c.is_open, tasks.c.score >= 0, *conditions)
    return query.order_by(tasks.c.score).limit(_MOST_RENEWED)


def _from(score: float, ids: list[int]) -> list[Place]:
    return [Place(task, score + place * scores.STEP) for place, task in enumerate(ids, start=1)]
