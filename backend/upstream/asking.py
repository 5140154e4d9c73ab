"""Asking another ML backend about a project's tasks, in the background and ahead of the annotators."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, func, select

from active_learning.features import Packed
from active_learning.lanes import Lane
from agreement.wording import counted
from backend.background import in_background
from backend.kinds.relayed import as_item
from backend.learning.learner import Learner
from backend.settings import ProjectSettings
from backend.store import models
from backend.store.mirror import Mirror
from backend.store.schema import tasks
from backend.upstream.checking import Checked, check
from backend.upstream.client import UnreachableError, Upstream, UpstreamError
from ls_bridge.records import Task

_MORE_FOR_EACH_ANSWER = 5
_MOST_IN_A_TURN = 200
_TURN_SECONDS = 3
_LARGEST_BATCH = 16
_FAILURES_THAT_END_A_TURN = 3
_VERSION_SECONDS = 30
_FIRST_PAUSE = 2
_LONGEST_PAUSE = 60
_RETRY_SECONDS = 600
_RENEWED_IN_FRONT = 30
_RENEWED_BEHIND = 20
_MOST_PATIENCE = 32
_WAITING = tasks.c.is_open & ~tasks.c.is_touched


@dataclass
class _Turn:
    """What one spell of asking brought."""

    version: str | None = None
    answers: dict[int, Checked] = field(default_factory=dict)
    """By content."""
    failed: dict[int, str] = field(default_factory=dict)
    """By task."""
    failure: str | None = None


class Asking:
    """Each request may cost money or seconds, so their number follows the answers and not the project's size."""

    def __init__(self, mirror: Mirror, learner: Learner, upstream: Upstream, settings: ProjectSettings, server: str):
        self._mirror, self._learner, self._upstream = mirror, learner, upstream
        self._settings, self._server = settings, server
        self._turn: Future[_Turn] | None = None
        self._asked: dict[int, int] = {}
        self._stale: list[int] = []
        self._failed: dict[int, tuple[str, float]] = {}
        self._failure: str | None = None
        self._fault: str | None = None
        self._batch, self._pause, self._next_turn_at, self._version_at = 1, 0.0, -math.inf, -math.inf
        self._renewed_at = self._answered()
        self._patience = 1
        self._has_scores: bool | None = None
        self.version = ""
        self.has_changed = False
        """Whether the latest `work` replaced a suggestion."""

    @property
    def problems(self) -> list[str]:
        found = []
        if self._failure:
            found.append(f"The upstream backend {self._failure}. Tasks that it has yet to see get no suggestion.")
        elif self._failed:
            task, (reason, _) = min(self._failed.items())
            found.append(
                f"No suggestion for {counted(len(self._failed), 'task')}: for task {task} the upstream backend "
                f"{reason}. They are tried again every ten minutes."
            )
        if self._fault:
            found.append(f"Parts of the upstream backend's suggestions are left out: one {self._fault}.")
        if self._has_scores is False:
            found.append("The upstream backend gives no `score`, so tasks are served in random order.")
        return found

    def work(self, seconds: float) -> bool:
        """Wait at most this long for suggestions, and tell whether more are on their way."""
        self.has_changed = False
        self._turn = self._turn or self._start()
        if self._turn and wait([self._turn], seconds).done:
            turn, self._turn = self._turn, None
            self._take_in(turn.result())
            self._turn = self._start()
        return self._turn is not None and bool(self._asked) and not self._failure

    def renew_all(self) -> None:
        self._stale = self._ids(self._learner.has_vector, order=tasks.c.score.asc().nulls_last(), limit=None)

    def _start(self) -> Future[_Turn] | None:
        now = time.monotonic()
        if now < self._next_turn_at:
            return None
        answered = self._answered()
        if answered - self._renewed_at >= self._patience * self._settings.retrain_every:
            # Many backends learn without ever changing their version, and many never learn.
            self._patience = min(2 * self._patience, _MOST_PATIENCE)
            self._renew_some(answered)
        self._failed = {task: failure for task, failure in self._failed.items() if failure[1] > now}
        ids = (self._stale + self._new(answered))[:_MOST_IN_A_TURN]
        if not ids and now - self._version_at < _VERSION_SECONDS:
            return None
        page = sorted(self._mirror.find(tasks.c.id.in_(ids), _WAITING), key=lambda task: ids.index(task.id))
        readings = zip(page, self._mirror.read(page), strict=True)
        firsts = {found.content: task for task, found in reversed(list(readings)) if found}
        self._asked = {task.id: content for content, task in firsts.items()}
        self._stale = [task for task in self._stale if task in self._asked or task not in ids]
        self._version_at = now
        return in_background(self._ask, [task for task in page if task.id in self._asked])

    def _new(self, answered: int) -> list[int]:
        """Audit tasks go in the order in which they are served, so that each has its withheld suggestion."""
        allowed = self._settings.upstream_tasks + _MORE_FOR_EACH_ANSWER * answered - self._learner.encoded
        room = min(allowed, _MOST_IN_A_TURN)
        if room <= 0:
            return []
        unseen, is_audit = ~self._learner.has_vector & tasks.c.id.not_in(self._failed), tasks.c.lane == Lane.AUDIT
        others = self._ids(unseen & ~is_audit, order=tasks.c.draw, limit=room)
        audit = self._ids(unseen & is_audit, order=tasks.c.content.desc(), limit=room)
        share = max(self._settings.audit_share, 1 / _MOST_IN_A_TURN)
        places = [(place / share, task) for place, task in enumerate(audit)]
        places += [(place / (1 - share), task) for place, task in enumerate(others)]
        return [task for _, task in sorted(places)[:room]]

    def _renew_some(self, answered: int) -> None:
        known = self._learner.has_vector
        front = self._ids(known & tasks.c.score.is_not(None), order=tasks.c.score, limit=_RENEWED_IN_FRONT)
        behind = self._ids(known, order=func.random(), limit=_RENEWED_BEHIND)
        self._stale, self._renewed_at = list(dict.fromkeys([*front, *behind, *self._stale])), answered

    def _ask(self, page: Sequence[Task]) -> _Turn:
        turn, project, deadline = _Turn(), self._mirror.project, time.monotonic() + _TURN_SECONDS
        controls = {control.name: control for control in self._mirror.rows.config.controls}
        try:
            turn.version = self._upstream.setup(project, self._server)
            while page and (time.monotonic() < deadline or not (turn.answers or turn.failed)):
                some, started = page[: self._batch], time.monotonic()
                try:
                    results = self._upstream.predict(project, some)
                except UnreachableError:
                    raise
                except UpstreamError as error:
                    self._batch = 1  # one bad task must not cost the others
                    if len(some) == 1:
                        turn.failed[some[0].id], page = str(error), page[1:]
                    if len(turn.failed) == _FAILURES_THAT_END_A_TURN and not turn.answers:
                        raise
                    continue
                turn.answers |= {
                    self._asked[task.id]: check(one, controls) for task, one in zip(some, results, strict=True)
                }
                is_quick = time.monotonic() - started < _TURN_SECONDS / 4
                page, self._batch = page[len(some) :], min(2 * self._batch, _LARGEST_BATCH) if is_quick else self._batch
        except UpstreamError as error:
            turn.failure = str(error)
        return turn

    def _take_in(self, turn: _Turn) -> None:
        now, items = time.monotonic(), {content: as_item(answer) for content, answer in turn.answers.items()}
        stored = self._stored(list(items))
        self.has_changed = any(items[content] != item for content, item in stored.items())
        self._learner.keep({content: item for content, item in items.items() if item != stored.get(content)})
        self._patience = 1 if self.has_changed else self._patience
        self._failed |= {task: (reason, now + _RETRY_SECONDS) for task, reason in turn.failed.items()}
        self._stale = [one for one in self._stale if self._asked.get(one) not in items and one not in turn.failed]
        self._failure = turn.failure
        self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE) if turn.failure else 0
        self._next_turn_at, self._version_at = now + self._pause, -math.inf if turn.failure else now
        if answers := turn.answers.values():
            self._fault = next((answer.fault for answer in answers if answer.fault), self._fault)
        if filled := [answer for answer in answers if answer.items]:
            self._has_scores = self._has_scores or any(answer.score is not None for answer in filled)
        if turn.version is not None and turn.version != self.version:
            if self.version and not self._stale:
                self._renew_some(self._answered())
            self.version, self._fault = turn.version, self._fault if answers else None

    def _stored(self, contents: list[int]) -> dict[int, Packed]:
        key = self._learner.question.upstream
        return dict(models.load_vectors(self._mirror.engine, self._mirror.project.id, key, contents))

    def _answered(self) -> int:
        return self._mirror.tally.touched

    def _ids(self, condition: ColumnElement[bool], *, order: ColumnElement[Any], limit: int | None) -> list[int]:
        query = select(tasks.c.id).where(_WAITING, tasks.c.content.is_not(None), condition)
        return self._mirror.column(query.order_by(order).limit(limit))
