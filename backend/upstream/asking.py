"""Asking another ML backend about a project's tasks, in the background and ahead of the annotators."""

import math
import time
from concurrent.futures import Future, wait

from agreement.wording import counted
from backend.background import in_background
from backend.kinds.relayed import as_item
from backend.learning.encoding import Encoding
from backend.store import models
from backend.store.mirror import Mirror
from backend.store.schema import tasks
from backend.upstream.choosing import WAITING, Chooser
from backend.upstream.client import Upstream
from backend.upstream.turn import Caller, Turn
from ls_bridge.records import Task

_VERSION_SECONDS = 30
_FIRST_PAUSE = 2
_LONGEST_PAUSE = 60


class Asking:
    def __init__(self, mirror: Mirror, encoding: Encoding, upstream: Upstream, chooser: Chooser) -> None:
        self._mirror, self._encoding, self._chooser = mirror, encoding, chooser
        self._caller = Caller(upstream, {control.name: control for control in mirror.rows.config.controls})
        self._turn: Future[Turn] | None = None
        self._contents: dict[int, int] = {}
        """Of the tasks in this turn."""
        self._failure: str | None = None
        self._fault: str | None = None
        self._has_scores: bool | None = None
        self._pause, self._ended_at = 0.0, -math.inf
        self.version = ""
        self.has_changed = False
        """Whether the latest `work` replaced a suggestion."""

    @property
    def problems(self) -> list[str]:
        found = []
        if self._failure:
            found.append(f"The upstream backend {self._failure}. Tasks that it has yet to see get no suggestion.")
        elif failed := self._chooser.failed:
            task, reason = min(failed.items())
            found.append(
                f"No suggestion for {counted(len(failed), 'task')}: for task {task} the upstream backend {reason}. "
                "They are tried again after ten minutes, then ever less often, and on Start Training."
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
        return self._turn is not None and bool(self._contents) and not self._failure

    def _start(self) -> Future[Turn] | None:
        rest = time.monotonic() - self._ended_at
        if rest < self._pause:
            return None
        ids = self._chooser.choose()
        if not ids and not self._failure and rest < _VERSION_SECONDS:
            return None
        # Under an earlier config's content, a task would never seem to have been asked about.
        self._mirror.derive_again(tasks.c.id.in_(ids), tasks.c.stamp < self._mirror.stamps.outdated)
        page = self._mirror.find(tasks.c.id.in_(ids), WAITING)
        page.sort(key=lambda task: ids.index(task.id))
        readings = zip(page, self._mirror.read(page), strict=True)
        self._contents = {task.id: reading.content for task, reading in readings if reading}
        self._chooser.note(set(ids) - self._contents.keys(), {}, has_changed=False)
        firsts: dict[int, Task] = {}
        for task in (task for task in page if task.id in self._contents):
            firsts.setdefault(self._contents[task.id], task)
        return in_background(self._caller.ask, self._mirror.project, list(firsts.values()))

    def _take_in(self, turn: Turn) -> None:
        items = {self._contents[task]: as_item(answer) for task, answer in turn.answers.items()}
        key = self._encoding.question.upstream
        stored = dict(models.load_vectors(self._mirror.engine, self._mirror.project.id, key, list(items)))
        self._encoding.keep({content: item for content, item in items.items() if item != stored.get(content)})
        self.has_changed = any(items[content] != item for content, item in stored.items())
        if turn.version is not None:
            self._chooser.note_version(turn.version)
            if turn.version != self.version:
                self.version, self._fault = turn.version, None
        done = [task for task, content in self._contents.items() if content in items]
        self._chooser.note(done, turn.failed, has_changed=self.has_changed)
        self._failure, self._ended_at = turn.failure, time.monotonic()
        self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE) if turn.failure else 0
        self._fault = next((answer.fault for answer in turn.answers.values() if answer.fault), self._fault)
        if filled := [answer for answer in turn.answers.values() if answer.items]:
            self._has_scores = self._has_scores or any(answer.score is not None for answer in filled)
