"""Jobs for the worker. However often one is asked for, it runs once at a time for a project, and once more at most."""

from collections.abc import Callable
from enum import StrEnum

from huey import SqliteHuey
from huey.serializer import JSONSerializer

from backend.data_folder import DataFolder


class Job(StrEnum):
    ROUND = "round"
    REPORT = "report"
    MEASURE = "measure"


class Wish(StrEnum):
    """Something that the next round should do, due or not."""

    CHECK = "check"
    RETRAIN = "retrain"


Handler = Callable[[Job, int], bool]
"""Runs a job for a project, and tells whether it should run again."""


class Jobs:
    def __init__(self, folder: DataFolder, handler: Handler | None = None) -> None:
        """Only the worker passes a handler."""
        self.huey = SqliteHuey(filename=str(folder.jobs), serializer=JSONSerializer(), results=False, fsync=False)
        self._handler = handler

        def run(job: str, project_id: int) -> None:
            self._run(Job(job), project_id)

        self._enqueue = self.huey.task()(run)

    def request(self, job: Job, project_id: int, *wishes: Wish) -> None:
        for wish in wishes:
            self.huey.put(f"{wish}:{project_id}", True)
        # A job clears this mark as it starts, so while it is set the coming run will see our news.
        if not self.huey.get(f"wanted:{job}:{project_id}", peek=True):
            self.huey.put(f"wanted:{job}:{project_id}", True)
            self._start(job, project_id)

    def take(self, wish: Wish, project_id: int) -> bool:
        return bool(self.huey.get(f"{wish}:{project_id}"))

    def recover(self) -> None:
        """Start again the jobs that were waiting or running when the last worker died."""
        self.huey.storage.flush_queue()
        for key in self.huey.all_results():
            match key.split(":"):
                case ["started", job, project_id]:
                    self._enqueue(job, int(project_id))
                case ["wanted", job, project_id]:
                    self._start(Job(job), int(project_id))

    def _start(self, job: Job, project_id: int) -> None:
        if self.huey.put_if_empty(f"started:{job}:{project_id}", True):
            self._enqueue(job.value, project_id)

    def _run(self, job: Job, project_id: int) -> None:
        self.huey.delete(f"wanted:{job}:{project_id}")
        again = False
        try:
            again = self._handler is not None and self._handler(job, project_id)
        finally:
            self.huey.delete(f"started:{job}:{project_id}")
            if again or self.huey.get(f"wanted:{job}:{project_id}", peek=True):
                self._start(job, project_id)
