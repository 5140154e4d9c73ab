import subprocess
import sys

import pytest

FED = """
import time
from backend.watchdog import Watchdog
dog = Watchdog(seconds={seconds})
def stuck_here():
    with dog.watching():
        while True:
            dog.feed()
            time.sleep(0.05)
"""
STUCK_IN_C = "dog.feed(); import re; re.match('(a*)*b', 'a' * 99)"


def run(seconds, then):
    code = FED.format(seconds=seconds) + then
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(("hang", "place"), [("stuck_here()", "stuck_here"), (STUCK_IN_C, "<module>")])
def test_a_process_that_hangs_ends_and_says_where(hang, place):
    done = run(0.3, hang)
    assert done.returncode == 1
    assert place in done.stderr


def test_work_that_has_ended_does_not_count():
    aged = "with dog.watching(): pass\nnow = time.monotonic() + 100\ntime.monotonic = lambda: now\n"
    assert run(60, aged + "dog.feed(); time.sleep(0.2)").returncode == 0
