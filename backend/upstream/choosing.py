"""Which tasks another ML backend is asked about. Each request may cost money or seconds, so their number follows the
answers and not the project's size."""

import time
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from msgspec import Struct, structs
from sqlalchemy import ColumnElement, func, select

from active_learning.lanes import Lane
from backend.adoption import OUR_SAMPLINGS
from backend.learning.encoding import Encoding
from backend.settings import ProjectSettings
from backend.store.mirror import Mirror
from backend.store.projects import load_project
from backend.store.rows import item_key
from backend.store.schema import NO_CONTENT, tasks
from backend.store.snapshots import load_snapshot, save_snapshot
from backend.store.tallies import Tally

MOST_IN_A_TURN = 200
WAITING = tasks.c.is_open & (tasks.c.answered_by == 0)
_MORE_FOR_EACH_ANSWER = 5
_FIRST_RETRY_SECONDS = 600
_RETRY_GROWTH = 4
_RENEWED_IN_FRONT = 30
_RENEWED_BEHIND = 20
_MOST_PATIENCE = 32


class Asked(Struct, frozen=True):
    """What the stored suggestions were made under."""

    upstream: str
    basis: str
    served_before: int
    """Answers from before this backend's time earn no requests."""
    version: str = ""


class _Failure(NamedTuple):
    reason: str
    pause: float
    retry_at: float


class Chooser:
    def __init__(self, mirror: Mirror, encoding: Encoding, settings: ProjectSettings) -> None:
        self._mirror, self._encoding, self._settings = mirror, encoding, settings
        question, tally = encoding.question, mirror.tally
        self._key = item_key(question.upstream)
        self._failed: dict[int, _Failure] = {}
        self._stale: dict[int, None] = {}
        self._fresh: set[int] = set()
        """Asked about since the latest renewal began."""
        self._has_learnt = False
        """Whether that renewal has changed a suggestion."""
        self._patience, self._renewed_at = 1, tally.touched
        self._version_counts_at = 0
        snapshot = load_snapshot(mirror.engine, mirror.project.id, Asked)
        self._saved = snapshot.body if snapshot and snapshot.body.upstream == question.upstream else None
        earlier = self._saved or Asked(question.upstream, question.basis(""), tally.served)
        self._under = structs.replace(earlier, basis=question.basis(""))
        if self._under != earlier:  # the controls or their labels have changed
            self.renew_all()

    @property
    def failed(self) -> dict[int, str]:
        """Why, by task, for those that are not to be tried again yet."""
        now = time.monotonic()
        return {task: failure.reason for task, failure in self._failed.items() if failure.retry_at > now}

    @property
    def has_seen_all(self) -> bool:
        return not self._ids(self._unseen(self._mirror.tally) & ~tasks.c.is_touched, limit=1)

    def choose(self) -> list[int]:
        """The most urgent first."""
        tally, failed = self._mirror.tally, self.failed
        if not self._stale and self._under != self._saved:
            save_snapshot(self._mirror.engine, self._mirror.project.id, self._under)
            self._saved = self._under
        if tally.touched - self._renewed_at >= self._patience * self._settings.retrain_every:
            # Many backends learn without ever changing their version, and many never learn.
            self._patience = min(2 * self._patience, _MOST_PATIENCE)
            self._renew_some()
        # Each new head of the queue brings forward tasks whose suggestions are from before the backend learnt.
        risen = [task for task in self._front() if task not in self._fresh] if self._has_learnt else []
        self._stale = {task: None for task in (*risen, *self._stale) if task not in failed}
        return [*self._stale, *self._new(tally, failed)][:MOST_IN_A_TURN]

    def note(self, done: Collection[int], failed: Mapping[int, str], *, has_changed: bool) -> None:
        """`done` tasks need no more asking."""
        for task in done:
            self._stale.pop(task, None)
            self._failed.pop(task, None)
            self._fresh.add(task)
        for task, reason in failed.items():
            pause = _RETRY_GROWTH * self._failed[task].pause if task in self._failed else _FIRST_RETRY_SECONDS
            self._failed[task] = _Failure(reason, pause, time.monotonic() + pause)
        if has_changed:
            self._patience, self._has_learnt = 1, True

    def note_version(self, version: str) -> None:
        """Some backends have a new one after each event, or each time that they are asked."""
        if (
            self._under.version not in ("", version)
            and (touched := self._mirror.tally.touched) >= self._version_counts_at
        ):
            self._version_counts_at = touched + self._settings.retrain_every
            self._renew_some()
        self._under = structs.replace(self._under, version=version)

    def renew_all(self) -> None:
        self._failed, self._fresh = {}, set()
        self._stale = dict.fromkeys(self._ids(self._encoding.has_vector, order=tasks.c.score.asc().nulls_last()))

    def _renew_some(self) -> None:
        behind = self._ids(self._encoding.has_vector, order=func.random(), limit=_RENEWED_BEHIND)
        self._stale = dict.fromkeys([*self._front(), *behind, *self._stale])
        self._fresh, self._has_learnt, self._renewed_at = set(), False, self._mirror.tally.touched

    def _front(self) -> list[int]:
        query = select(tasks.c.id).where(tasks.c.is_open, ~tasks.c.is_touched, tasks.c.score >= 0)
        return self._mirror.column(query.order_by(tasks.c.score).limit(_RENEWED_IN_FRONT))

    def _new(self, tally: Tally, failed: Collection[int]) -> list[int]:
        """Audit tasks go in the order in which they are served, so that each has its withheld suggestion."""
        earned = _MORE_FOR_EACH_ANSWER * max(0, tally.served - self._under.served_before)
        seen = min(tally.items[self._key], tally.by_item_key[self._key])  # an item outlives its task
        room = min(self._settings.upstream_tasks + earned - seen - len(failed), MOST_IN_A_TURN)
        if room <= 0:
            return []
        unseen, is_audit, most = self._unseen(tally), tasks.c.lane == Lane.AUDIT, room + len(failed)
        if not self._ids(unseen, limit=1):
            return []
        state = load_project(self._mirror.engine, self._mirror.project.id).state
        if state.has_ranked and self._mirror.project.sampling not in OUR_SAMPLINGS:  # the lead chose sequential
            return [task for task in self._ids(unseen, order=tasks.c.id, limit=most) if task not in failed][:room]
        share = max(self._settings.audit_share, 1 / MOST_IN_A_TURN)
        lanes = (
            (share, self._ids(unseen & is_audit & ~tasks.c.is_touched, order=tasks.c.content.desc(), limit=most)),
            (1 - share, self._ids(unseen & ~is_audit, order=tasks.c.draw, limit=most)),
        )
        places = [
            (place / part, task)
            for part, ids in lanes
            for place, task in enumerate(one for one in ids if one not in failed)
        ]
        return [task for _, task in sorted(places)[:room]]

    def _unseen(self, tally: Tally) -> ColumnElement[bool]:
        """The other keys are named, so that an index finds them."""
        return tasks.c.item_key.in_(tally.by_item_key.keys() - {NO_CONTENT, self._key})

    def _ids(
        self, condition: ColumnElement[bool], *, order: ColumnElement[Any] | None = None, limit: int | None = None
    ) -> list[int]:
        return self._mirror.column(select(tasks.c.id).where(WAITING, condition).order_by(order).limit(limit))
