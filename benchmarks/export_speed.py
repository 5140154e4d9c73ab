"""Time `labelproof export`, and the search for disputes, on a generated project.

    python -m benchmarks.export_speed FOLDER [--tasks 200000]

Every task has a simulated answer, and a fifth have two. The store is made in FOLDER, and kept for the next run.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from pathlib import Path

from backend.cli.projects import open_project
from backend.demo.mails import TEAMS
from backend.workflow.disputes import Docket
from tests.backend.stored import StoredProject


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", type=int, default=200_000)
    options = parser.parse_args()
    if not options.folder.exists():
        _fill(StoredProject(options.folder), options.tasks)
    for suffix in ("csv", "jsonl", "json"):
        out = options.folder / f"final.{suffix}"
        command = ["export", "--project", "1", "--data-dir", str(options.folder), "--out", str(out)]
        child = subprocess.Popen([sys.executable, "-m", "backend", *command], stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(child.pid, 0)
        assert status == 0
        print(f"{suffix}: {used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB")
    mirror = open_project(1, options.folder).mirror
    docket = Docket(mirror, "unclear")
    for turn in ("first", "next"):
        started = time.process_time()
        docket.refresh()
        print(f"{turn} search: {time.process_time() - started:.2f} s of CPU, {len(docket.disputes):,} disputes")


def _fill(stored: StoredProject, size: int) -> None:
    rng = random.Random(0)
    for start in range(0, size, 1000):
        page = []
        for number in range(start, min(size, start + 1000)):
            true, people = rng.choice(TEAMS), rng.sample(range(1, 21), 1 + (number % 5 == 0))
            votes = [(who, true if rng.random() < 0.9 else rng.choice(TEAMS)) for who in people]
            page.append(stored.task(votes, text=f"Mail {number}: " + "where is the parcel that I ordered? " * 4))
        stored.put(*page)


if __name__ == "__main__":
    main()
