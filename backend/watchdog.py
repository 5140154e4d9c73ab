"""Ending a worker that hangs. A new one then starts, and meanwhile other machines take its projects."""

import faulthandler
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_HUNG_SECONDS = 15 * 60


class Watchdog:
    """Prints where each thread stands, and exits. That needs no Python to run, so it works whatever is stuck."""

    def __init__(self, seconds: float = _HUNG_SECONDS) -> None:
        self._seconds = seconds
        self._started: dict[int, float] = {}

    def feed(self) -> None:
        """Put the end off, as far as the oldest watched work allows."""
        now = time.monotonic()
        left = min([now, *self._started.copy().values()]) + self._seconds - now
        faulthandler.dump_traceback_later(max(left, 0.001), exit=True)

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._started[threading.get_ident()] = time.monotonic()
        try:
            yield
        finally:
            del self._started[threading.get_ident()]
