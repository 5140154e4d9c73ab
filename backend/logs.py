"""Logging for the backend's processes. Libraries speak only of trouble, since their chatter can hold task text."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

from backend.log_format import DiscreetFormatter

log = logging.getLogger(__name__)

_QUIET_SECONDS = 60


def start_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(DiscreetFormatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("backend").setLevel(level)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    # On a full disk Huey would print several tracebacks a second. The worker tells of that itself.
    logging.getLogger("huey.consumer.Worker").addFilter(
        lambda record: not (record.exc_info and isinstance(record.exc_info[1], sqlite3.OperationalError))
    )


class Outage:
    """Tells that something fails, once a minute at most, and that it works again."""

    def __init__(self, subject: str, consequence: str) -> None:
        self._subject = subject
        self._consequence = consequence
        self._told_at: float | None = None
        self._is_told = False

    def failed(self, error: BaseException) -> None:
        if self._told_at is None or time.monotonic() - self._told_at > _QUIET_SECONDS:
            self._told_at, self._is_told = time.monotonic(), True
            log.warning("%s is failing (%s). %s", self._subject, cause_of(error), self._consequence)

    def ended(self) -> None:
        if self._is_told:
            self._is_told = False
            log.info("%s works again.", self._subject)

    @contextmanager
    def watching(self, errors: type[Exception]) -> Iterator[None]:
        try:
            yield
        except errors as error:
            self.failed(error)
            raise
        self.ended()


def cause_of(error: BaseException) -> str:
    """The driver's own first line, without the statement that SQLAlchemy adds."""
    return str(getattr(error, "orig", None) or error).partition("\n")[0]
