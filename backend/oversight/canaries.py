"""Suggestions that are wrong on purpose, to see who catches them."""

import time
from typing import TYPE_CHECKING

import numpy as np
from more_itertools import sliced
from msgspec import structs
from sqlalchemy import select

from active_learning.lanes import Lane
from backend.queue.posting import add_row
from backend.queue.team import Team
from backend.store import ledger
from backend.store.ledger import new_key
from backend.store.mirror import Mirror
from backend.store.models import Model, model_facts
from backend.store.rows import DRAWS, answered_by, place_in_queue
from backend.store.schema import tasks
from ls_bridge.exposure import our_rows
from ls_bridge.records import ResultItem, Task
from ls_bridge.results import keyed

if TYPE_CHECKING:
    from backend.learning.learner import Learner
    from ls_bridge.client import Client

NOTICE = (
    "Canaries are on: some suggestions are wrong on purpose. labelproof keeps an answer that accepts one out of "
    "training, agreement and `labelproof export`, and has someone else answer the task. Label Studio's own export "
    "keeps that answer: drop the annotations listed in the column labelproof_not_votes. Annotators can "
    "read that column, and so see who missed one; with `columns` off it is not written."
)

# A younger model is too often sure and wrong, and its canary may then be the right answer.
_FEWEST_LEARNT = 50
_LEARNT_FOR_EACH_LABEL = 2
_CANDIDATES = 2000
_STEP = 200
_LAST_TASKS_FOR_EACH_PERSON = 10  # a miss must leave time for someone else to come by


def pause_reason(mirror: Mirror, team: Team) -> str | None:
    """Why no canary may be served now."""
    if not mirror.project.show_collab_predictions:
        return "pre-labelling is off"
    labels = max((len(control.choices) for control in mirror.rows.config.controls), default=0)
    fewest, model = max(_FEWEST_LEARNT, _LEARNT_FOR_EACH_LABEL * labels), model_facts(mirror.engine, mirror.project.id)
    if model is None or model.tasks < fewest:
        return f"they need a model that has learnt from {fewest:,} tasks"
    if len(team.active) < 2:
        return "they need two people at work"
    if mirror.tally.untouched < _LAST_TASKS_FOR_EACH_PERSON * len(team.active):
        return "the project is nearly finished"
    return None


class Canaries:
    """Says when the next one is due, and on which task. The gaps are uneven, so that nobody can count."""

    def __init__(self, mirror: Mirror, learner: "Learner") -> None:
        self._mirror = mirror
        self._learner = learner
        self._rng = np.random.default_rng()
        self._due_at: float | None = None

    def due(self, model: Model, rate: float) -> list[int]:
        served = self._mirror.tally.touched
        if self._due_at is None:
            self._due_at = served + self._rng.random() / rate
        if served < self._due_at:
            return []
        # One that is overdue shortens the next gap, but a backlog never builds up.
        self._due_at = max(self._due_at, served - 0.5 / rate) + self._rng.uniform(0.5, 1.5) / rate
        return self._sure_task(model)

    def _sure_task(self, model: Model) -> list[int]:
        # The random lane is left alone, since it is compared with the audit lane.
        query = select(tasks.c.id, tasks.c.content).where(
            tasks.c.answered_by == 0,
            tasks.c.is_open,
            tasks.c.lane == Lane.UNCERTAIN,
            ~tasks.c.is_touched,
            ~tasks.c.shows_canary,
            self._learner.has_vector,
        )
        rows = self._mirror.sample(query, _CANDIDATES, int(self._rng.integers(DRAWS)))
        for some in sliced(rows, _STEP):
            for row, proposal in zip(some, self._learner.proposals(model, [row.content for row in some]), strict=True):
                if proposal.faults:
                    return [row.id]
        return []


def withdraw_canaries(client: "Client", mirror: Mirror) -> None:
    """Supersede the canaries on open tasks. Whoever has one on screen is still judged by it."""
    for task in mirror.find(tasks.c.is_open, tasks.c.shows_canary):
        honest = [] if answered_by(task) else _honest_result(mirror, task)
        mirror.put(add_row(client, task, honest, place_in_queue(task) or 0), None)


def _honest_result(mirror: Mirror, task: Task) -> list[ResultItem]:
    """What the model believed when it made the canary. It needs no model, so `disconnect` can do it alone."""
    canary = ledger.find(mirror.engine, our_rows(task)[-1].items[0]["id"])
    assert canary.honest
    key, (result, confidence) = new_key(), canary.honest
    honest = structs.replace(
        canary,
        key=key,
        lane=Lane.UNCERTAIN,
        result=keyed(result, key),
        confidence=confidence,
        honest=None,
        time=time.time(),
    )
    if mirror.rows.question is None or not mirror.rows.question.fits(honest.result):
        return []
    ledger.record(mirror.engine, [honest])
    return honest.result
