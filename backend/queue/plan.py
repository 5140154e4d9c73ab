"""Deciding which rows to add to the queue."""

import math
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, or_, select

from active_learning.lanes import Lane
from backend.learning.learner import Learner
from backend.learning.suggest import is_same
from backend.queue import scores
from backend.queue.overlap import IN_PLAY
from backend.settings import ProjectSettings
from backend.store.mirror import Mirror
from backend.store.models import Model
from backend.store.rows import answered_by, place_in_queue
from backend.store.schema import tasks
from ls_bridge.exposure import RECHECK_SCORE

_MOST_AHEAD_AT_ONCE = 10
_LAST_FEW = 10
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

    def ahead(self) -> list[Place]:
        """Half-answered tasks, and the audit tasks that are due."""
        ids = self._audit_tasks_due()
        if self._mirror.project.maximum_annotations == 1:  # otherwise Label Studio puts them first by itself
            half_answered = (tasks.c.is_open, tasks.c.answered_by.between(1, tasks.c.overlap - 1), _NOT_AHEAD)
            ids = [task.id for task in self._mirror.find(*half_answered, limit=_MOST_AHEAD_AT_ONCE)] + ids
        return _from(self._last_score(scores.AHEAD, RECHECK_SCORE), ids)

    def head(self, model: Model, size: int, *, in_hand: int) -> list[Place]:
        """The most useful tasks, before all earlier heads. The first `in_hand` of the queue are on people's screens."""
        waiting = select(tasks.c.id, tasks.c.score, tasks.c.content).where(
            self._mirror.in_project, tasks.c.is_open, ~tasks.c.is_touched, tasks.c.score >= scores.AHEAD_END
        )
        with self._mirror.engine.connect() as connection:
            taken = connection.execute(waiting.order_by(tasks.c.score).limit(in_hand)).all()
        ids = self._most_useful(
            model,
            size,
            among=~tasks.c.is_touched & tasks.c.id.not_in([row.id for row in taken]),
            known=tasks.c.is_touched | tasks.c.id.in_([row.id for row in taken]),
        )
        return self.in_front(ids)

    def in_front(self, ids: list[int]) -> list[Place]:
        """Places before all earlier heads."""
        front = self._score(func.min(tasks.c.score), tasks.c.score >= scores.AHEAD_END, tasks.c.score < scores.HEAD)
        return _from((front or scores.HEAD) - (len(ids) + 1) * scores.STEP, ids)

    def outdated(self, model: Model) -> list[Place]:
        """Queued tasks that need a new suggestion in their old place, the next to be served first."""
        question = self._learner.question
        queued = self._mirror.find(tasks.c.is_open, ~_UNRANKED, _ASSISTED)
        pairs = zip(queued, self._learner.read(queued), strict=True)
        contents = {task.id: reading.content for task, reading in pairs if reading and not answered_by(task)}
        proposals = dict(zip(contents, self._learner.proposals(model, list(contents.values())), strict=True))
        places = []
        for task in queued:
            shown = question.latest_suggestion(task)
            if shown is None or (task.id in proposals and not is_same(shown, proposals[task.id].result)):
                places.append(Place(task.id, place_in_queue(task) or scores.RESERVE))
        return sorted(places, key=lambda place: place.score)

    def reserve(self, model: Model, size: int, *, is_complete: bool) -> list[Place]:
        """More tasks for the back of the queue. Once the model has ranked all that it can, the rest follow."""
        ids = self._most_useful(model, size, among=_UNRANKED, known=tasks.c.is_touched | ~_UNRANKED)
        if not ids and is_complete:
            ids = self._in_random_order(tasks.c.is_open & _UNRANKED, size)
        return _from(self._last_score(scores.RESERVE, 1), ids)

    def _audit_tasks_due(self) -> list[int]:
        """As many as keep the audit lane at its share of the tasks served so far."""
        served = self._mirror.count(tasks.c.is_touched, ~_UNRANKED)
        due = math.floor(self._settings.audit_share * (served + 1)) - self._mirror.count(IN_PLAY)
        if served and self._mirror.count(_UNANSWERED, ~tasks.c.is_touched, tasks.c.lane != Lane.AUDIT) <= _LAST_FEW:
            due = _MOST_AHEAD_AT_ONCE  # left to the very end, they would reopen after people have gone home
        if due <= 0:
            return []
        known = select(tasks.c.content).where(self._mirror.in_project, or_(IN_PLAY, tasks.c.is_touched))
        fresh = (tasks.c.lane == Lane.AUDIT) & tasks.c.content.not_in(known.where(tasks.c.content.is_not(None)))
        return self._in_random_order(_UNANSWERED & fresh, min(due, _MOST_AHEAD_AT_ONCE))

    def _in_random_order(self, condition: ColumnElement[bool], size: int) -> list[int]:
        """One task for each content, by its hash. Tasks without text all differ."""
        content = func.coalesce(tasks.c.content, -tasks.c.id)
        query = select(func.min(tasks.c.id)).where(self._mirror.in_project, condition).group_by(content)
        with self._mirror.engine.connect() as connection:
            return list(connection.scalars(query.order_by(content.desc()).limit(size)))

    def _most_useful(
        self, model: Model, size: int, *, among: ColumnElement[bool], known: ColumnElement[bool]
    ) -> list[int]:
        in_project = self._mirror.in_project
        candidates = select(tasks.c.id, tasks.c.content, tasks.c.lane == Lane.RANDOM).where(
            in_project, _UNANSWERED, _ASSISTED, among, self._learner.has_vector
        )
        with self._mirror.engine.connect() as connection:
            rows = connection.execute(candidates).all()
            seen = connection.scalars(select(tasks.c.content).where(in_project, known, tasks.c.lane.is_not(None))).all()
        if not rows:
            return []
        ids, contents, in_random_lane = zip(*rows, strict=True)
        return [ids[place] for place in self._learner.most_useful(model, contents, in_random_lane, seen, size)]

    def _last_score(self, start: float, end: float) -> float:
        return self._score(func.max(tasks.c.score), tasks.c.score >= start, tasks.c.score < end) or start

    def _score(self, extreme: ColumnElement[float], *conditions: ColumnElement[bool]) -> float | None:
        with self._mirror.engine.connect() as connection:
            return connection.scalar(select(extreme).where(self._mirror.in_project, tasks.c.is_open, *conditions))


def _from(score: float, ids: list[int]) -> list[Place]:
    return [Place(task, score + place * scores.STEP) for place, task in enumerate(ids, start=1)]
