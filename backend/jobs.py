"""Jobs for the worker. However often one is asked for, it runs once at a time for a project, and once more at most."""

import sqlite3
import threading
import time
from collections.abc import Callable
from enum import StrEnum

from huey import SqliteHuey
from huey.serializer import JSONSerializer

from backend.board import Board, Note
from backend.data_folder import DataFolder
from backend.logs import Outage


class Job(StrEnum):
    ROUND = "round"
    REPORT = "report"
    MEASURE = "measure"


class Wish(StrEnum):
    """Something that the next round should do, due or not."""

    CHECK = "check"
    RETRAIN = "retrain"
    HOLD_BACK = "hold-back"


Handler = Callable[[Job, int], bool]
"""Runs a job for a project, and tells whether it should run again."""


class Jobs:
    def __init__(self, folder: DataFolder, handler: Handler | None = None) -> None:
        """Only the worker passes a handler. With Redis, everyone else's requests go by way of the board."""
        self._handler = handler
        self._board = Board(folder) if folder.redis_url and handler is None else None
        self._outage = Outage(str(folder.jobs), "Is the disk full?")
        self._running: set[tuple[Job, int]] = set()
        self._mutex = threading.Lock()
        if self._board:
            return
        self.huey = SqliteHuey(filename=str(folder.jobs), serializer=JSONSerializer(), results=False, fsync=False)

        def run(job: str, project_id: int) -> None:
            self._run(Job(job), project_id)

        self._enqueue = self.huey.task()(run)

    def request(self, job: Job, project_id: int, *wishes: Wish) -> None:
        """Never fails: polling makes up for a request that is lost."""
        if self._board:
            self._board.post(Note(project_id, " ".join([job, *wishes])))
            return
        try:
            for wish in wishes:
                self.huey.put(f"{wish}:{project_id}", True)
            # A job clears this mark as it starts, so while it is set the coming run will see our news.
            if not self.huey.get(f"wanted:{job}:{project_id}", peek=True):
                self.huey.put(f"wanted:{job}:{project_id}", True)
                self._start(job, project_id)
        except sqlite3.OperationalError as error:
            self._outage.failed(error)

    def take(self, wish: Wish, project_id: int) -> bool:
        return bool(self.huey.get(f"{wish}:{project_id}"))

    def check_disk(self) -> None:
        """Raises if the jobs' file can't be written. No job starts then, so none would tell."""
        self.huey.put("written", time.time())

    def busy_projects(self) -> set[int]:
        """Those with a job waiting or running."""
        return {project_id for _, project_id in self._unfinished()}

    def recover(self) -> None:
        """Start the jobs that are neither waiting nor running, though they should be, after a kill or a full disk."""
        unfinished = self._unfinished()
        waiting = {tuple(task.args) for task in self.huey.pending()}
        for job, project_id in unfinished - waiting - self._running.copy():
            self.huey.put(f"started:{job}:{project_id}", True)
            self._enqueue(job.value, project_id)

    def _unfinished(self) -> set[tuple[Job, int]]:
        marks = [key.split(":") for key in self.huey.all_results()]
        return {(Job(mark[1]), int(mark[2])) for mark in marks if len(mark) == 3} | self._running.copy()

    def _start(self, job: Job, project_id: int) -> None:
        if self.huey.put_if_empty(f"started:{job}:{project_id}", True):
            self._enqueue(job.value, project_id)

    def _run(self, job: Job, project_id: int) -> None:
        with self._mutex:
            if (job, project_id) in self._running:  # `recover` took it for lost just as it began
                return
            self._running.add((job, project_id))
        again = False
        try:
            self.huey.delete(f"wanted:{job}:{project_id}")
            again = self._handler is not None and self._handler(job, project_id)
        finally:
            self._running.remove((job, project_id))
            self.huey.delete(f"started:{job}:{project_id}")
            if again or self.huey.get(f"wanted:{job}:{project_id}", peek=True):
                self._start(job, project_id)
