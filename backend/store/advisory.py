"""Locks between machines: PostgreSQL's advisory locks, which end with their holder's connection."""

import threading
from collections import Counter
from contextlib import AbstractContextManager, ExitStack, suppress
from hashlib import blake2b

from filelock import Timeout
from sqlalchemy import Connection, Engine, func, select, text
from sqlalchemy.exc import DBAPIError

_HELD = text(
    "SELECT (classid::bigint << 32) | objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND granted"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


class Session:
    """A connection that holds locks. If any call fails, all of them are lost."""

    def __init__(self, engine: Engine) -> None:
        self._connection = engine.connect().execution_options(isolation_level="AUTOCOMMIT")

    def take(self, name: str, *, wait: bool = False, shared: bool = False) -> bool:
        function = getattr(func, f"pg_{'' if wait else 'try_'}advisory_lock{'_shared' if shared else ''}")
        return self._connection.scalar(select(function(_key(name)))) is not False

    def release(self, name: str) -> None:
        self._connection.execute(select(func.pg_advisory_unlock(_key(name))))

    def confirm(self) -> None:
        """Raises if the locks are lost, then and ever after: the connection is never rolled back, so never renewed."""
        self._connection.execute(select(1))

    def holders(self, *names: str) -> list[int]:
        """How many sessions hold each of these locks."""
        held = Counter(self._connection.scalars(_HELD))
        return [held[_key(name)] for name in names]

    def close(self) -> None:
        if not self._connection.invalidated:
            with suppress(DBAPIError):
                self._connection.execute(select(func.pg_advisory_unlock_all()))
        self._connection.close()


class AdvisoryLock:
    """Used as a file lock is: `with lock` waits, and `with lock.acquire(timeout=0)` raises `Timeout`."""

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine = engine
        self._name = name

    def __enter__(self) -> None:
        self._held = self.acquire()

    def __exit__(self, *_: object) -> None:
        self._held.__exit__(None, None, None)

    def acquire(self, timeout: int | None = None) -> AbstractContextManager[object]:
        with ExitStack() as stack:
            session = Session(self._engine)
            stack.callback(session.close)
            if not session.take(self._name, wait=timeout != 0):
                raise Timeout(self._name)
            _thread.sessions.append(session)
            stack.callback(_thread.sessions.remove, session)
            return stack.pop_all()


def refuse_without_lock(_connection: Connection) -> None:
    """Runs before each commit. A restart of PostgreSQL ends a lock unnoticed, and another worker may then hold it.

    We record each change to Label Studio before we make it, so this keeps a former holder from making any.
    """
    for session in _thread.sessions:
        session.confirm()


class _ThreadLocks(threading.local):
    def __init__(self) -> None:
        self.sessions: list[Session] = []


_thread = _ThreadLocks()


def _key(name: str) -> int:
    return int.from_bytes(blake2b(f"labelproof {name}".encode(), digest_size=7).digest())
