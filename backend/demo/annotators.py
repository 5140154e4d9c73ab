"""Simulated annotators, who work through the same requests as the Label All Tasks screen."""

import random
import secrets
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import httpx

from ls_bridge.config import Control
from ls_bridge.results import choice_item, chosen_label

ServedTask = dict[str, Any]
Judge = Callable[[ServedTask], str | None]
"""Gives an annotator's label for a task, or None to skip it."""


@dataclass(frozen=True, slots=True)
class Turn:
    """What happened on one task."""

    task: int
    suggested: str | None
    answered: str | None
    seconds_to_load: float
    seconds_to_submit: float


class SimulatedAnnotator:
    def __init__(
        self, session: httpx.Client, project_id: int, control: Control, judge: Judge, pause: float = 0
    ) -> None:
        """`pause` is the seconds spent on each task."""
        self.turns: list[Turn] = []
        self.ran_dry = False
        self._session = session
        self._project_id = project_id
        self.control = control
        self.judge = judge
        self.pause = pause

    def next_task(self) -> ServedTask | None:
        """Open the next task, which locks it. None means "no more tasks"."""
        reply = self._session.post("/api/dm/actions", params={"id": "next_task", "project": self._project_id}, json={})
        if reply.status_code == HTTPStatus.NOT_FOUND:
            self.ran_dry = True
            return None
        task: ServedTask = reply.raise_for_status().json()
        return task

    def suggestion(self, task: ServedTask) -> str | None:
        row = _shown_row(task)
        return chosen_label(row["result"], self.control) if row else None

    def submit(self, task: ServedTask, label: str | None) -> None:
        """Submit a label, or skip. Raises if Label Studio refuses."""
        row = _shown_row(task)
        if row and row["result"]:
            item_id = row["result"][0].get("id", "")
            origin = "prediction" if label == self.suggestion(task) else "prediction-changed"
        else:
            item_id, origin = secrets.token_urlsafe(7), "manual"
        annotation = {
            "result": [choice_item(self.control, label, item_id) | {"origin": origin}] if label else [],
            "was_cancelled": label is None,
            "lead_time": self.pause,
            "parent_prediction": row["id"] if row else None,
            "unique_id": task.get("unique_lock_id") or str(uuid.uuid4()),
        }
        reply = self._session.post(f"/api/tasks/{task['id']}/annotations", json=annotation)
        # A busy Label Studio runs a request again, and then finds the annotation that it has just stored.
        if reply.status_code != HTTPStatus.CONFLICT:
            reply.raise_for_status()

    def take_turn(self) -> Turn | None:
        started = time.perf_counter()
        task = self.next_task()
        if task is None:
            return None
        loaded = time.perf_counter()
        time.sleep(self.pause)
        label = self.judge(task)
        decided = time.perf_counter()
        self.submit(task, label)
        self.turns.append(
            Turn(task["id"], self.suggestion(task), label, loaded - started, time.perf_counter() - decided)
        )
        return self.turns[-1]


def careful(truth: Judge, labels: Sequence[str], *, slip_rate: float, seed: int) -> Judge:
    """A judge who ignores suggestions, and now and then slips to another label."""
    rng = random.Random(seed)

    def judge(task: ServedTask) -> str | None:
        label = truth(task)
        if label is not None and rng.random() < slip_rate:
            return rng.choice([other for other in labels if other != label])
        return label

    return judge


def stamper(control: Control, unaided: Judge) -> Judge:
    """A judge who accepts every suggestion, and thinks only when there is none."""

    def judge(task: ServedTask) -> str | None:
        row = _shown_row(task)
        return (chosen_label(row["result"], control) if row else None) or unaided(task)

    return judge


def work_together(team: Sequence[SimulatedAnnotator], turns: int, on_turn: Callable[[], object] = lambda: None) -> None:
    """Work side by side until the team has taken this many turns. Whoever finds no more tasks goes home."""
    left = threading.Semaphore(turns)
    interrupted = threading.Event()

    def work(annotator: SimulatedAnnotator) -> None:
        while not interrupted.is_set() and left.acquire(blocking=False) and annotator.take_turn():
            on_turn()

    with ThreadPoolExecutor(len(team)) as pool:
        try:
            list(pool.map(work, team))
        finally:
            interrupted.set()


def _shown_row(task: ServedTask) -> dict[str, Any] | None:
    """The editor pre-fills from the newest prediction."""
    return max(task["predictions"] or [], key=lambda row: row["id"], default=None)
