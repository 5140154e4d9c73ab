"""The LLM's replies and the count of requests, in a file of their own, since they cost money to rebuild."""

import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path

from more_itertools import sliced

from active_learning.llm.prompt import Reply
from ls_bridge.errors import InputError

_SCHEMA = """
PRAGMA journal_mode=WAL;
CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, label TEXT, sure INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS requests (account TEXT PRIMARY KEY, sent INTEGER NOT NULL);
"""
_SPEND = "UPDATE requests SET sent = sent + 1 WHERE account = ? AND sent < ?"
_KEYS_AT_ONCE = 500


class LlmCache:
    """A labeller's `Memory`. An account's requests add up over all runs and processes; without one, in this run."""

    def __init__(self, folder: Path, cap: int, account: str | None = None) -> None:
        self._cap, self._account = cap, account or ""
        self._lock = threading.Lock()
        file = folder / "llm.db"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not file.exists():  # closing a file would drop this process's SQLite locks on it
                file.touch(mode=0o600)
            self._database = sqlite3.connect(file, timeout=30, isolation_level=None, check_same_thread=False)
            self._database.executescript(_SCHEMA)
            if account is None:  # a temporary table hides the stored one
                self._database.execute("CREATE TEMP TABLE requests (account TEXT PRIMARY KEY, sent INTEGER)")
            self._database.execute("INSERT OR IGNORE INTO requests VALUES (?, 0)", [self._account])
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"{file} can't be opened: {getattr(error, 'strerror', None) or error}.") from error

    def recall(self, keys: Sequence[bytes]) -> dict[bytes, Reply | None]:
        found: dict[bytes, Reply | None] = {}
        for some in sliced(keys, _KEYS_AT_ONCE):
            with self._lock:
                rows = self._database.execute(f"SELECT * FROM replies WHERE key IN ({','.join('?' * len(some))})", some)
                found.update((key, None if label is None else Reply(label, bool(sure))) for key, label, sure in rows)
        return found

    def keep(self, key: bytes, reply: Reply | None) -> None:
        with self._lock:
            if reply:
                self._database.execute("REPLACE INTO replies VALUES (?, ?, ?)", (key, reply.label, reply.sure))
            else:
                self._database.execute("INSERT OR IGNORE INTO replies (key) VALUES (?)", [key])

    def spend(self) -> bool:
        with self._lock:
            return self._database.execute(_SPEND, (self._account, self._cap)).rowcount > 0

    def allowance(self) -> int:
        """How many requests the cap still allows."""
        with self._lock:
            [(sent,)] = self._database.execute("SELECT sent FROM requests WHERE account = ?", [self._account])
        return max(self._cap - int(sent), 0)
