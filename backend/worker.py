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

from backend.board import Board
from backend.crew import Crew
from backend.data_folder import DataFolder
from backend.desk import Desk
from backend.fallback import Fallback
from backend.jobs import Job, Jobs, Wish
from backend.logs import start_logging
from backend.orders import Orders
from backend.pacing import NEXT_TASK_SECONDS
from backend.reporting import is_report_due, post_report
from backend.rounds import Rounds
from backend.spare_encoding import encode_a_shard
from backend.store.database import STORE_FAULTS, open_store
from backend.store.projects import StoredProject, load_project, load_projects
from backend.watchdog import Watchdog
from backend.web.access import access_for
from backend.workflow.refresh import refresh
from backend.workplace import Workplace
from ls_bridge.client import Client
from ls_bridge.errors import InputError, LabelproofError

log = logging.getLogger("backend.worker")

_TICK_SECONDS = 2
_RELAY_SECONDS = 0.2
_HELPING_POLL_SECONDS = 5
_TICKS_IN_A_POLL = 5
_IDLE_AFTER = 120
_IDLE_POLL_SECONDS = 35
_THREADS = 4
_MOST_ENCODER_THREADS = 4


class Worker:
    def __init__(self, place: Workplace) -> None:
        self._place = place
        self._jobs = Jobs(place.folder, self._handle)
        self._crew = Crew(place.engine, self._drop_caches) if place.folder.database_url else None
        self._board = Board(place.folder) if place.folder.redis_url else None
        self._rounds: dict[int, Rounds] = {}
        self._started_at: dict[int, float] = defaultdict(lambda: time.monotonic() - _IDLE_POLL_SECONDS)
        self._revisions: dict[int, int] = {}
        self._changed_at: dict[int, float] = {}
        self._of_others: set[int] = set()
        self._fallback = Fallback(place.client)
        self._watchdog = Watchdog()
        self._stop = threading.Event()

    def run(self) -> None:
        """Work until `stop`, then leave every project safe to label without us."""
        consumer = self._jobs.huey.create_consumer(
            workers=_THREADS, periodic=False, initial_delay=0.05, max_delay=0.25, shutdown_timeout=20
        )
        consumer.start()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.stop())
        if self._board:
            threading.Thread(target=self._relay, args=[self._board], daemon=True).start()
            threading.Thread(target=self._help_others, daemon=True).start()
        self._try_token()
        for tick in count():
            self._watchdog.feed()
            try:
                self._poll(is_full=tick % _TICKS_IN_A_POLL == 0)
            except STORE_FAULTS as error:
                self._fallback.failed(error)
            if self._stop.wait(_TICK_SECONDS):
                break
        consumer.stop(graceful=True)
        try:
            if self._crew is None or self._crew.leave():
                self._park()
        except STORE_FAULTS:
            self._fallback.stop_ranking()

    def stop(self) -> None:
        self._stop.set()

    def _park(self) -> None:
        for stored in load_projects(self._place.engine):
            if stored.state.connected:
                try:
                    self._rounds_of(stored.id).park()
                except LabelproofError as error:
                    log.warning("Project %d could not be switched to uniform sampling: %s", stored.id, error)

    def _try_token(self) -> None:
        """Label Studio shows "Connected" whatever our token is worth, so a bad one is told at the start."""
        try:
            self._place.client.users()
        except LabelproofError as error:
            log.warning("%s", error)

    def _poll(self, *, is_full: bool) -> None:
        """Between full polls, only a project whose answers have paused gets its report."""
        now = time.time()
        own = self._own(load_projects(self._place.engine))
        self._fallback.watch(own)
        self._jobs.check_disk()
        if is_full:
            self._jobs.recover()
        for stored in own:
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

    def _own(self, projects: list[StoredProject]) -> list[StoredProject]:
        if self._crew is None:
            return projects
        active = {stored.id for stored in projects if stored.state.connected or stored.state.failure}
        asked_for = {note.project for note in self._board.read()} if self._board else set()
        for project_id in self._crew.share_out(active, asked_for, self._jobs.busy_projects):
            if self._board:
                log.info("Project %d is with this worker now.", project_id)
            self._jobs.request(Job.ROUND, project_id)
        self._of_others = active - self._crew.mine
        return [stored for stored in projects if stored.id in self._crew.mine]

    def _relay(self, board: Board) -> None:
        """Take the requests for our projects off the board."""
        while self._crew and not self._stop.wait(_RELAY_SECONDS):
            notes = [note for note in board.read() if note.project in self._crew.mine]
            board.remove(notes)  # first, so that news which comes during the job is posted anew
            for note in notes:
                job, *wishes = note.words.split()
                self._jobs.request(Job(job), note.project, *map(Wish, wishes))

    def _help_others(self) -> None:
        """One thread does this, so that our own projects' jobs never wait for it."""
        has_work = False
        while not self._stop.wait(0 if has_work else _HELPING_POLL_SECONDS):
            has_work = False
            for project_id in self._of_others:
                try:
                    has_work |= encode_a_shard(self._place, project_id)
                except (*STORE_FAULTS, LabelproofError):
                    pass  # polling tells of the store, and the project's own worker of the project
                except Exception:
                    log.exception("Project %d: helping to encode it failed.", project_id)

    def _handle(self, job: Job, project_id: int) -> bool:
        try:
            if self._fallback.is_resting or (self._board and self._crew and not self._crew.holds(project_id)):
                return False
            return self._do(job, project_id)
        except STORE_FAULTS as error:
            if job is Job.ROUND:
                self._drop_caches(project_id)  # they may be ahead of the store
            self._fallback.failed(error)
            return False

    def _do(self, job: Job, project_id: int) -> bool:
        if job is Job.REPORT:
            post_report(self._place, project_id)
            return False
        if job is Job.MEASURE:
            place = self._place
            if load_project(place.engine, project_id).state.connected:
                refresh(Desk.open(place.engine, place.settings, project_id), place.encoder, place.source.key)
            return False
        held = NEXT_TASK_SECONDS if self._jobs.take(Wish.HOLD_BACK, project_id) else 0
        if self._stop.wait(max(held, self._rounds_of(project_id).next_at - time.monotonic())):
            return False
        self._started_at[project_id] = time.monotonic()
        check, retrain = self._jobs.take(Wish.CHECK, project_id), self._jobs.take(Wish.RETRAIN, project_id)
        with self._watchdog.watching():
            more = self._rounds_of(project_id).run(check=check, retrain=retrain)
        self._fallback.ended()
        return more

    def _drop_caches(self, project_id: int) -> None:
        if rounds := self._rounds.pop(project_id, None):
            rounds.close()

    def _rounds_of(self, project_id: int) -> Rounds:
        return self._rounds.get(project_id) or self._rounds.setdefault(project_id, Rounds(self._place, project_id))


def main() -> None:
    orders = msgspec.json.decode(sys.stdin.buffer.readline(), type=Orders)
    start_logging(orders.log_level)
    if hasattr(os, "nice"):
        os.nice(5)  # requests come first
    settings, folder = orders.settings, DataFolder.of(orders.settings)
    try:
        engine, access = open_store(folder), access_for(settings, folder)
    except InputError as error:
        sys.exit(str(error))
    encoder = orders.source.load(threads=max(1, min(_MOST_ENCODER_THREADS, (os.cpu_count() or 1) - 1)))
    client = Client(settings.label_studio_url, settings.api_key)
    worker = Worker(Workplace(settings, folder, engine, client, access, orders.source, encoder))

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        worker.stop()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    with folder.local_lock("worker"):  # the worker of a killed backend may still be finishing
        worker.run()


if __name__ == "__main__":
    main()
