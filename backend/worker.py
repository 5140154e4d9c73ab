"""The worker process: it runs the jobs, and polls in case a webhook is lost.

`serve` writes its orders to standard input and keeps that open. When it closes, even because `serve` was killed,
the worker stops cleanly.
"""

import logging
import os
import signal
import sys
import threading
import time
from collections import defaultdict
from itertools import count

import msgspec

from backend.data_folder import DataFolder
from backend.desk import Desk
from backend.jobs import Job, Jobs, Wish
from backend.logs import start_logging
from backend.orders import Orders
from backend.reporting import is_report_due, post_report
from backend.rounds import Rounds
from backend.store.database import open_store
from backend.store.projects import load_project, load_projects
from backend.web.access import access_for
from backend.workflow.refresh import refresh
from backend.workplace import Workplace
from ls_bridge.client import Client
from ls_bridge.errors import LabelproofError

log = logging.getLogger("backend.worker")

_TICK_SECONDS = 2
_TICKS_IN_A_POLL = 5
_IDLE_AFTER = 120
_IDLE_POLL_SECONDS = 35
_SHORTEST_ROUND = 1  # a burst of webhooks shares one sync
_THREADS = 4
_MOST_ENCODER_THREADS = 4


class Worker:
    def __init__(self, place: Workplace) -> None:
        self._place = place
        self._jobs = Jobs(place.folder, self._handle)
        self._rounds: dict[int, Rounds] = {}
        self._started_at: dict[int, float] = defaultdict(lambda: time.monotonic() - _IDLE_POLL_SECONDS)
        self._revisions: dict[int, int] = {}
        self._changed_at: dict[int, float] = {}
        self._stop = threading.Event()

    def run(self) -> None:
        """Work until `stop`, then leave every project safe to label without us."""
        self._jobs.recover()
        consumer = self._jobs.huey.create_consumer(
            workers=_THREADS, periodic=False, initial_delay=0.05, max_delay=0.25, shutdown_timeout=20
        )
        consumer.start()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.stop())
        self._try_token()
        for tick in count():
            self._poll(is_full=tick % _TICKS_IN_A_POLL == 0)
            if self._stop.wait(_TICK_SECONDS):
                break
        consumer.stop(graceful=True)
        for stored in load_projects(self._place.engine):
            if stored.state.connected:
                try:
                    self._rounds_of(stored.id).park()
                except LabelproofError as error:
                    log.warning("Project %d could not be switched to uniform sampling: %s", stored.id, error)

    def stop(self) -> None:
        self._stop.set()

    def _try_token(self) -> None:
        """Label Studio shows "Connected" whatever our token is worth, so a bad one is told at the start."""
        try:
            self._place.client.users()
        except LabelproofError as error:
            log.warning("%s", error)

    def _poll(self, *, is_full: bool) -> None:
        """Between full polls, only a project whose answers have paused gets its report."""
        now = time.time()
        for stored in load_projects(self._place.engine):
            if self._revisions.get(stored.id) != stored.revision:
                self._revisions[stored.id], self._changed_at[stored.id] = stored.revision, now
            # Most projects lie idle, and each poll costs Label Studio a few requests.
            is_resting = now - self._changed_at[stored.id] > _IDLE_AFTER and (
                time.monotonic() - self._started_at[stored.id] < _IDLE_POLL_SECONDS
            )
            if is_full and (stored.state.failure or (stored.state.connected and not is_resting)):
                self._jobs.request(Job.ROUND, stored.id)
                self._jobs.request(Job.MEASURE, stored.id)
            if (is_full or self._changed_at[stored.id] < now) and is_report_due(stored, now):
                self._jobs.request(Job.REPORT, stored.id)

    def _handle(self, job: Job, project_id: int) -> bool:
        if job is Job.REPORT:
            post_report(self._place, project_id)
            return False
        if job is Job.MEASURE:
            place = self._place
            if load_project(place.engine, project_id).state.connected:
                refresh(Desk.open(place.engine, place.settings, project_id), place.encoder, place.source.key)
            return False
        if self._stop.wait(self._started_at[project_id] + _SHORTEST_ROUND - time.monotonic()):
            return False
        self._started_at[project_id] = time.monotonic()
        check, retrain = self._jobs.take(Wish.CHECK, project_id), self._jobs.take(Wish.RETRAIN, project_id)
        return self._rounds_of(project_id).run(check=check, retrain=retrain)

    def _rounds_of(self, project_id: int) -> Rounds:
        return self._rounds.setdefault(project_id, Rounds(self._place, project_id))


def main() -> None:
    orders = msgspec.json.decode(sys.stdin.buffer.readline(), type=Orders)
    start_logging(orders.log_level)
    if hasattr(os, "nice"):
        os.nice(5)  # requests come first
    settings, folder = orders.settings, DataFolder.of(orders.settings)
    encoder = orders.source.load(threads=max(1, min(_MOST_ENCODER_THREADS, (os.cpu_count() or 1) - 1)))
    client = Client(settings.label_studio_url, settings.api_key)
    access = access_for(settings, folder)
    worker = Worker(Workplace(settings, folder, open_store(folder), client, access, orders.source, encoder))

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        worker.stop()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    with folder.lock("worker"):  # the worker of a killed backend may still be finishing
        worker.run()


if __name__ == "__main__":
    main()
