"""Asking about a pool of texts in the background, under a cap, and keeping every answer."""

import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from active_learning.llm.endpoint import Endpoint, EndpointError, Trouble
from active_learning.llm.opinions import Opinion
from active_learning.llm.prompt import RUNS, Prompt, Reply

_TRIES = 3
_STUCK_AFTER = 8
_LONGEST_PAUSE = 600
_NO_LABEL = "The reply named none of the labels. Choose a model and server that support structured output."


class Memory(Protocol):
    """Replies and the count of requests. It must be safe to call from several threads."""

    def recall(self, keys: Sequence[bytes]) -> dict[bytes, Reply | None]: ...

    def keep(self, key: bytes, reply: Reply | None) -> None:
        """None marks a request that was given up."""

    def spend(self) -> bool:
        """Count one request, unless that would pass the cap."""


class _Request(NamedTuple):
    key: int
    text: str
    run: int
    tries: int = 0

    def after(self, error: EndpointError) -> "_Request":
        """Only a fault that may be this text's uses up a try."""
        return self._replace(tries=self.tries + (error.trouble in (Trouble.FAILED, Trouble.UNUSABLE)))


@dataclass(frozen=True, slots=True)
class Progress:
    sent: int
    waiting: int
    """Requests still to make, if none needs a retry."""
    capped: bool
    problem: str | None
    """What went wrong with the latest request, and the remedy."""
    stuck: bool
    """Whether that looks lasting. The labeller still tries again, after ever longer pauses."""


class Labeller:
    """Nothing is sent before the first `work`, so `add` and `progress` make a dry run."""

    def __init__(
        self, endpoint: Endpoint, prompt: Prompt, memory: Memory, *, at_once: int = 4, first_pause: float = 0.5
    ) -> None:
        self.prompt = prompt
        self._endpoint, self._memory = endpoint, memory
        self._at_once, self._first_pause = at_once, first_pause
        self._changed = threading.Condition()
        self._waiting: deque[_Request] = deque()
        self._replies: dict[int, dict[int, Reply]] = {}
        self._opinions: dict[int, Opinion] = {}
        self._failed: dict[int, str] = {}
        self._threads = self._in_flight = self._sent = self._failures = 0
        self._resume_at = 0.0
        self._proven = self._capped = self._closed = self._stuck = False
        self._problem: str | None = None

    def __contains__(self, key: int) -> bool:
        return key in self._replies

    def add(self, texts: Mapping[int, str]) -> None:
        """Queue texts in this order, under keys of the caller's choice. Known keys are passed over."""
        new = [_Request(key, text, run) for key, text in texts.items() if key not in self._replies for run in RUNS]
        names = [self.prompt.key(request.text, request.run) for request in new]
        kept = self._memory.recall(names)
        # Texts that failed before go last, or a few of them would stop every run at its start.
        failed = {request.key for request, name in zip(new, names, strict=True) if kept.get(name, True) is None}
        with self._changed:
            for request, name in sorted(zip(new, names, strict=True), key=lambda pair: pair[0].key in failed):
                self._replies.setdefault(request.key, {})
                if reply := kept.get(name):
                    self._note(request, reply)
                else:
                    self._waiting.append(request)

    def withdraw(self, keys: set[int]) -> None:
        """Spend no more on these texts, say because people have labelled them."""
        with self._changed:
            self._waiting = deque(request for request in self._waiting if request.key not in keys)

    def work(self, seconds: float | None = None) -> bool:
        """Wait at most this long for answers, and tell whether more will come. Requests go on between calls."""
        with self._changed:
            while self._has_work() and self._threads < self._at_once:
                threading.Thread(target=self._serve, daemon=True).start()
                self._threads += 1
            self._changed.wait_for(lambda: not (self._has_work() or self._in_flight), seconds)
            return self._has_work() or self._in_flight > 0

    def opinions(self) -> dict[int, Opinion]:
        """For the texts that have both runs."""
        with self._changed:
            return dict(self._opinions)

    def failed(self) -> dict[int, str]:
        """The texts that got no usable reply, with the reason. A new labeller tries them again."""
        with self._changed:
            return dict(self._failed)

    def progress(self) -> Progress:
        with self._changed:
            return Progress(self._sent, len(self._waiting) + self._in_flight, self._capped, self._problem, self._stuck)

    def close(self, seconds: float | None = None) -> None:
        """Send no more, and wait at most this long for the replies that are on their way."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            if self._changed.wait_for(lambda: not self._in_flight, seconds):
                self._endpoint.close()

    def _has_work(self) -> bool:
        return bool(self._waiting) and not (self._capped or self._closed)

    def _serve(self) -> None:
        while request := self._take():
            outcome = self._ask(request)
            with self._changed:
                self._in_flight -= 1
                if isinstance(outcome, Reply):
                    self._proven, self._stuck, self._failures, self._problem = True, False, 0, None
                    self._note(request, outcome)
                else:
                    self._back_off(outcome)
                    self._retry(request, outcome)
                self._changed.notify_all()

    def _take(self) -> _Request | None:
        with self._changed:
            while self._has_work():
                pause = self._resume_at - time.monotonic()
                # One request at a time until one succeeds, so that a fault uses up little of the cap.
                if pause > 0 or (self._in_flight and not self._proven):
                    self._changed.wait(pause if pause > 0 else None)
                elif self._spend():
                    self._in_flight += 1
                    self._sent += 1
                    return self._waiting.popleft()
            self._threads -= 1
            self._changed.notify_all()
            return None

    def _spend(self) -> bool:
        try:
            self._capped = not self._memory.spend()
        except Exception as error:
            self._back_off(_unforeseen(error))
            return False
        return not self._capped

    def _ask(self, request: _Request) -> Reply | EndpointError:
        name = self.prompt.key(request.text, request.run)
        try:
            outcome = self._reply(request)
            if isinstance(outcome, Reply):
                self._memory.keep(name, outcome)
            elif request.after(outcome).tries == _TRIES:
                self._memory.keep(name, None)
        except Exception as error:
            return _unforeseen(error)
        return outcome

    def _reply(self, request: _Request) -> Reply | EndpointError:
        try:
            content = self._endpoint.ask(self.prompt.request(request.text, request.run))
        except EndpointError as error:
            return error
        return self.prompt.read(content) or EndpointError(Trouble.UNUSABLE, _NO_LABEL)

    def _note(self, request: _Request, reply: Reply) -> None:
        replies = self._replies[request.key]
        replies[request.run] = reply
        if len(replies) == len(RUNS):
            labels = tuple(self.prompt.places[replies[run].label] for run in RUNS)
            self._opinions[request.key] = Opinion(labels, tuple(replies[run].sure for run in RUNS))

    def _back_off(self, error: EndpointError) -> None:
        self._proven, self._problem = False, str(error)
        # Requests that were sent together fail together, and count as one failure.
        self._failures += time.monotonic() >= self._resume_at
        self._stuck = error.trouble is Trouble.SETUP or self._failures >= _STUCK_AFTER
        if error.trouble is not Trouble.UNUSABLE or self._stuck:
            pause = (
                _LONGEST_PAUSE
                if error.trouble is Trouble.SETUP
                else self._first_pause * 2 ** min(self._failures - 1, 20)
            )
            self._resume_at = max(
                self._resume_at, time.monotonic() + min(max(pause, error.retry_after), _LONGEST_PAUSE)
            )

    def _retry(self, request: _Request, error: EndpointError) -> None:
        if (again := request.after(error)).tries < _TRIES and request.key not in self._failed:
            self._waiting.appendleft(again)
            return
        self._failed[request.key] = str(error)
        while self._waiting and self._waiting[0].key == request.key:  # its other run
            self._waiting.popleft()


def _unforeseen(error: Exception) -> EndpointError:
    """A full disk, say. A thread that died of it would leave `work` waiting for ever."""
    return EndpointError(Trouble.SETUP, f"The labeller stopped: {type(error).__name__} ({error!s:.200}).")
