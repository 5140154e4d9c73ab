"""Our own work on a large project, with no Label Studio. The store is filled once, and kept for later runs."""

import argparse
import resource
import statistics
import threading
import time
from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Engine, text

from backend.data_folder import DataFolder
from backend.desk import Desk
from backend.reporting import prepare_page
from backend.settings import Settings
from backend.status import read_status
from backend.store.database import open_store
from backend.store.snapshots import save_snapshot
from backend.store.tallies import load_tally
from backend.workflow.refresh import Refreshed, refresh
from tests.backend.large import KEY, MadeUpEncoder, Work, fill

ROUNDS = 30


def timed(name: str, step: Callable[[], object]) -> None:
    cpu, wall = time.process_time(), time.monotonic()
    step()
    show(name, time.process_time() - cpu, time.monotonic() - wall)


def show(name: str, cpu: float, wall: float) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{name:<44} {cpu:8.3f} s CPU {wall:8.3f} s elapsed   peak so far {peak:,} MB", flush=True)


def wait_for_chores() -> None:
    for thread in threading.enumerate():
        if thread.daemon:
            thread.join()


def time_rounds(work: Work) -> None:
    """Only the round's own thread counts here. What runs beside it has lines of its own."""
    times = []
    for _ in range(ROUNDS):
        cpu, wall = time.thread_time(), time.monotonic()
        work.answer()
        work.round()
        times.append((time.thread_time() - cpu, time.monotonic() - wall))
        wait_for_chores()
    for name, summary in (("median", statistics.median), ("mean", statistics.mean), ("slowest", max)):
        show(f"a round after one answer, {name}", *map(summary, zip(*times, strict=True)))


def measure(engine: Engine, settings: Settings, encoder: MadeUpEncoder, *, fits: bool) -> None:
    work = Work(engine, settings, encoder)
    if fits:
        timed("retraining", lambda: work.learner.current_model(wait=True))
    else:
        work.keep_model()
    timed("the first round, with the flag", lambda: (work.round(), wait_for_chores()))
    for _ in range(ROUNDS):  # the first fill the reserve and the columns
        work.round()
        wait_for_chores()
    time_rounds(work)
    work.keep_model()
    timed("a round with a new model's head", work.round)
    wait_for_chores()
    timed("status", lambda: read_status(engine, 1, work.desk.settings, time.time()))
    timed("the report job", lambda: prepare_page(Desk.open(engine, settings, 1)))
    if fits:
        save_snapshot(engine, 1, Refreshed())
        timed("the measurement job", lambda: refresh(Desk.open(engine, settings, 1), encoder, KEY))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", type=int)
    parser.add_argument("answers", type=int)
    parser.add_argument("--database", default="", help="the address of a PostgreSQL database of its own")
    parser.add_argument("--no-fits", action="store_true", help="leave out retraining and the measurement job")
    options = parser.parse_args()
    settings, encoder = Settings(data_dir=str(options.folder)), MadeUpEncoder()
    engine = open_store(DataFolder(options.folder, options.database).create())
    if not load_tally(engine, 1).tasks:
        timed("filling the store", lambda: fill(engine, settings, encoder, options.tasks, options.answers))
        if options.database:
            with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
                connection.execute(text("VACUUM ANALYZE"))  # the server would get to it within a minute
    tally = load_tally(engine, 1)
    print(f"{tally.tasks:,} tasks, {tally.answers:,} answers, {engine.dialect.name}")
    measure(engine, settings, encoder, fits=not options.no_fits)


if __name__ == "__main__":
    main()
