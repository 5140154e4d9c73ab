"""Our side of relaying another backend's suggestions, in CPU time. That backend answers at once, in another process."""

import logging
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks.large_project import wait_for_chores
from tests.backend.relaying import Relaying
from tests.backend.stored import StoredProject
from tests.backend.test_upstream import CONFIG, Scripted, box

SIZES = (1000, 100_000)
PAGE = 500
ROUNDS = 21


def serve(pipe: Connection) -> None:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    upstream = Scripted()
    regions = [item for place in range(5) for item in box(f"box{place}", x=15 * place)]
    upstream.answer = lambda task: {"result": regions, "score": task["id"] % 997 / 997}
    pipe.send(upstream.url)
    pipe.recv()


def cpu_seconds(step: Callable[[], object]) -> float:
    started = time.process_time()
    step()
    wait_for_chores()
    return time.process_time() - started


def measure(size: int, url: str, folder: Path) -> None:
    stored = StoredProject(folder, CONFIG)
    mirror = Relaying(stored, url).mirror
    for _ in range(size // PAGE):
        mirror.put([stored.task() for _ in range(PAGE)], None)
    relaying = Relaying(stored, url)

    def until_rest() -> None:
        while relaying.round():
            wait_for_chores()

    seconds = cpu_seconds(until_rest)
    rate = mirror.tally.items.total() / seconds
    at_rest = statistics.median(cpu_seconds(relaying.round) for _ in range(ROUNDS))
    at_work = []
    for _ in range(ROUNDS):
        relaying.answer(1, "y")
        at_work.append(cpu_seconds(relaying.round))
    print(
        f"{size:>7,} tasks: {rate:,.0f} tasks a second, {1000 * at_rest:.0f} ms a round at rest, "
        f"{1000 * statistics.mean(at_work):.0f} ms after an answer"
    )


def main() -> None:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=[theirs], daemon=True).start()
    url = ours.recv()
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            measure(size, url, Path(folder))


if __name__ == "__main__":
    main()
