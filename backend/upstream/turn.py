"""One spell of requests to another ML backend. It runs in the background, and never touches the store."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from backend.upstream.checking import Checked, check
from backend.upstream.client import UnbatchedError, UnreachableError, Upstream, UpstreamError
from ls_bridge.config import Control
from ls_bridge.records import Project, Task

_SECONDS = 3
_LARGEST_BATCH = 16
_FAILURES_THAT_END_IT = 3


@dataclass
class Turn:
    version: str | None = None
    answers: dict[int, Checked] = field(default_factory=dict)
    """By task, as is `failed`."""
    failed: dict[int, str] = field(default_factory=dict)
    failure: str | None = None
    """What is wrong with the backend as a whole."""


class Caller:
    """Batches grow for as long as the backend answers them quickly."""

    def __init__(self, upstream: Upstream, controls: Mapping[str, Control]) -> None:
        self._upstream, self._controls = upstream, controls
        self._batch, self._largest = 1, _LARGEST_BATCH

    def ask(self, project: Project, page: Sequence[Task]) -> Turn:
        """About as many of these tasks as a few seconds allow."""
        turn = Turn()
        try:
            turn.version = self._upstream.setup(project)
            deadline = time.monotonic() + _SECONDS
            while page and time.monotonic() < deadline:
                page = page[self._ask_about(project, page[: self._batch], turn) :]
        except UpstreamError as error:
            turn.failure = str(error)
        return turn

    def _ask_about(self, project: Project, some: Sequence[Task], turn: Turn) -> int:
        """Gives how many are dealt with."""
        started = time.monotonic()
        try:
            results = self._upstream.predict(project, some)
        except UnreachableError:
            raise
        except UpstreamError as error:
            self._batch = 1  # one bad task must not cost the others
            if isinstance(error, UnbatchedError):
                self._largest = 1
            if len(some) > 1:
                return 0
            turn.failed[some[0].id] = str(error)
            if len(turn.failed) == _FAILURES_THAT_END_IT and not turn.answers:
                raise
            return 1
        turn.answers |= {task.id: check(one, self._controls) for task, one in zip(some, results, strict=True)}
        if time.monotonic() - started < _SECONDS / 4:
            self._batch = min(2 * self._batch, self._largest)
        return len(some)
