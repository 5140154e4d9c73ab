"""Work that grows with a project's answers, and so must neither run in every round nor hold one up."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from typing import Generic, TypeVar

from backend.background import at_once, in_background

T = TypeVar("T")

MANY_ANSWERS = 5000
"""Up to here, going through all of a project's answers takes a moment."""
_FITTING = threading.RLock()


def turn_to_fit(answers: int) -> AbstractContextManager[object]:
    """A process fits one model on many answers at a time, since each takes memory in proportion."""
    return _FITTING if answers > MANY_ANSWERS else nullcontext()


class Chore(Generic[T]):
    """One run at a time. After each, it rests for `rest_factor` times as long as that took."""

    def __init__(self, rest_factor: float) -> None:
        self._rest_factor = rest_factor
        self._rest_until = -math.inf
        self._run: Future[T] | None = None

    @property
    def is_under_way(self) -> bool:
        """Whether a run has been started and not yet collected."""
        return self._run is not None

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < self._rest_until

    def start(self, work: Callable[[], T], *, aside: bool) -> None:
        """With `aside` it runs in a thread, which the process does not wait for. So it must be safe to kill."""

        def do() -> T:
            started = time.monotonic()
            try:
                return work()
            finally:
                self._rest_until = time.monotonic() + self._rest_factor * (time.monotonic() - started)

        self._run = in_background(do) if aside else at_once(do)

    def collect(self) -> T | None:
        """What a finished run gave, once. Raises what it raised."""
        run = self._run
        if run is None or not run.done():
            return None
        self._run = None
        return run.result()
