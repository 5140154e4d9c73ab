"""Keeping one project's queue filled, a few rows each round."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain

from active_learning.lanes import Lane
from backend.learning.learner import Learner
from backend.learning.suggest import suggest
from backend.oversight.canaries import Canaries, pause_reason, withdraw_canaries
from backend.queue.overlap import Overlaps
from backend.queue.plan import Place, Planner
from backend.queue.posting import add_row
from backend.queue.stock import reserve_target, take_stock
from backend.queue.team import Team
from backend.settings import ProjectSettings
from backend.store import ledger
from backend.store.mirror import Mirror
from backend.store.models import Model
from backend.store.rows import answered_by, place_in_queue
from backend.store.schema import tasks
from ls_bridge.client import Client
from ls_bridge.records import UNCERTAINTY_SAMPLING, ResultItem, Task

_WRITING_SECONDS = 2
_REFILL_SECONDS = 5
_SPARE_HEAD = 10
_MOST_AT_ONE_MOMENT = 6  # people who ask for a task, however large the team; each row costs Label Studio a request
_FULL_STEP = 60
_GENTLE_STEP = 3
_MOST_WRITERS = 4
_REFRESH_GROWTH = 1.25


class Feeder:
    def __init__(self, client: Client, mirror: Mirror, learner: Learner, settings: ProjectSettings) -> None:
        self._client = client
        self._mirror = mirror
        self._learner = learner
        self._settings = settings
        self._planner = Planner(mirror, learner, settings)
        self._canaries = Canaries(mirror, learner)
        self._head: list[Place] = []
        self._unposted: list[Place] = []
        self._outdated: list[Place] = []
        self._refresh_at = 0.0
        self._ranked_by = 0
        self._ranked_among = 0
        self._answers_before_head = 0

    def feed(self, model: Model, team: Team, overlaps: Overlaps, *, canary_rate: float, is_complete: bool) -> bool:
        """Add the rows that matter most, and tell whether more are wanted.

        `is_complete` says that every task has been read and encoded.
        """
        deadline = time.monotonic() + _WRITING_SECONDS
        is_short = take_stock(self._mirror).is_short(team)
        # One writer leaves annotators the most room, but can't keep up with several who work flat out.
        writers = min(_MOST_WRITERS, 1 + int(team.burst)) if is_short else 1

        ahead = self._planner.ahead()
        is_opening = overlaps.settle(team.active, coming=[place.task for place in ahead])
        self._post(ahead, model, writers, deadline)
        if self._head_is_stale(model, team, is_complete=is_complete):
            withdraw_canaries(self._client, self._mirror)  # behind the new head, one could surface at any time
            size = self._settings.retrain_every + max(_SPARE_HEAD, _turnover(team))
            self._head = self._unposted = self._planner.head(model, size, in_hand=len(team.active) if team.burst else 0)
            self._ranked_by, self._ranked_among = model.number, self._learner.encoded
            self._answers_before_head = self._mirror.tally.answers
        self._unposted = self._post(self._without_row(self._unposted), model, writers, deadline + _WRITING_SECONDS / 2)
        self._plant_canary(model, team, canary_rate)
        if self._unposted or is_opening:
            return True

        stock = take_stock(self._mirror)
        wanted = min(stock.unranked, reserve_target(team, self._settings.reserve_minutes) - stock.waiting)
        step = _GENTLE_STEP if team.burst and not is_short else _FULL_STEP
        if self._learner.answers_learnt >= self._refresh_at and not self._learner.is_training:
            # Tasks opened from the Data Manager show their latest row, however far back in the queue they are.
            self._outdated = self._planner.outdated(model)
            self._refresh_at = _REFRESH_GROWTH * self._learner.answers_learnt + 1
        if self._outdated and not is_short:
            now, later = self._outdated[:step], self._outdated[step:]
            # If posting fails midway, the list is made anew, without the rows that got through.
            refresh_at, self._refresh_at, self._outdated = self._refresh_at, 0, []
            self._outdated = self._post(now, model, writers, deadline) + later
            self._refresh_at = refresh_at
        elif wanted > 0 and time.monotonic() < deadline:
            size = min(wanted, step if step == _FULL_STEP else 1)  # what is left of each head adds to the reserve too
            self._post(self._planner.reserve(model, size, is_complete=is_complete), model, writers, deadline)
        return wanted > 0 or bool(self._outdated) or self._learner.is_training

    def refresh_soon(self) -> None:
        """Renew every queued suggestion that the next model would not make."""
        self._refresh_at = 0

    def _head_is_stale(self, model: Model, team: Team, *, is_complete: bool) -> bool:
        encoded = self._learner.encoded
        has_new_tasks = encoded > self._ranked_among and (is_complete or encoded >= 4 * self._ranked_among)
        left = len(self._untouched(self._head))
        if self._head and left == len(self._head) and self._mirror.tally.open_in_pilot:
            return False  # everyone is busy with a pilot, so nobody would be served a new head
        is_used_up = left < len(self._head) and left <= _turnover(team)
        # Each Submit takes a task, which a large team holds for long before the mirror sees it answered.
        taken = self._mirror.tally.answers - self._answers_before_head
        is_used_up |= bool(self._head) and taken >= max(len(self._head), self._settings.retrain_every)
        return model.number != self._ranked_by or has_new_tasks or is_used_up

    def _untouched(self, places: list[Place]) -> list[Place]:
        ids = tasks.c.id.in_([place.task for place in places])
        still = set(self._mirror.ids(ids, tasks.c.is_open, ~tasks.c.is_touched))
        return [place for place in places if place.task in still]

    def _without_row(self, places: list[Place]) -> list[Place]:
        """A round that failed may have posted some of its head, even the row whose request failed."""
        ids = tasks.c.id.in_([place.task for place in places])
        scores = {task.id: place_in_queue(task) for task in self._mirror.find(ids)}
        return [place for place in self._untouched(places) if scores[place.task] != place.score]

    def _plant_canary(self, model: Model, team: Team, rate: float) -> None:
        if not rate or pause_reason(self._mirror, team):
            withdraw_canaries(self._client, self._mirror)
        elif self._mirror.project.sampling == UNCERTAINTY_SAMPLING:
            places = self._planner.in_front(self._canaries.due(model, rate))
            self._post([replace(place, is_canary=True) for place in places], model, 1, math.inf)

    def _post(self, places: list[Place], model: Model, writers: int, deadline: float) -> list[Place]:
        """Post rows in order until time is up, and return the rest."""
        with ThreadPoolExecutor(writers) as pool:
            while places:
                step, places = {place.task: place for place in places[:writers]}, places[writers:]
                # A plan may be some rounds old, and must not cover a pilot's blank row or a canary since posted.
                page = self._mirror.find(
                    tasks.c.id.in_(step),
                    tasks.c.is_open,
                    tasks.c.pilot.is_(None),
                    ~tasks.c.shows_canary | tasks.c.is_touched,
                )
                results = [self._result(task, model, step[task.id]) for task in page]
                added = pool.map(partial(add_row, self._client), page, results, [step[task.id].score for task in page])
                self._mirror.put(list(chain.from_iterable(added)), None)
                if time.monotonic() > deadline:
                    break
        return places

    def _result(self, task: Task, model: Model, place: Place) -> list[ResultItem]:
        question = self._learner.question
        if answered_by(task):
            # The next person sees what the first saw. Today's model has learnt the first answer, and would repeat it.
            return question.latest_suggestion(task) or []
        [reading] = self._learner.read([task])
        if reading is None:
            [unseen] = self._mirror.read([task])  # a link may be mended, and an upstream backend may yet answer
            return question.blank if question.links(task) or (unseen and unseen.lane is not Lane.AUDIT) else []
        vector = self._learner.vector(reading.content)
        uid = self._mirror.project.uid
        suggestion = suggest(
            question,
            model,
            vector,
            reading,
            project_uid=uid,
            task=task.id,
            score=place.score,
            as_canary=place.is_canary,
        )
        ledger.record(self._mirror.engine, [suggestion])
        return suggestion.shown


def _turnover(team: Team) -> int:
    """How many tasks are taken before a new head can arrive."""
    return min(len(team.active), _MOST_AT_ONE_MOMENT) + round(team.burst * _REFILL_SECONDS)
