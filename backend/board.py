"""Requests for jobs, left in Redis for whichever worker has the project. Polling covers any that Redis loses."""

import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple, cast

from backend.data_folder import DataFolder
from backend.logs import Outage
from backend.store.postgres import parse_address
from ls_bridge.errors import InputError

_PATIENCE_SECONDS = 1
_RETRY_SECONDS = 1
_WRONG_ADDRESS = "`redis_url` must look like redis://:password@host:6379/0. Percent-encode signs in the password."


class Note(NamedTuple):
    project: int
    words: str
    """A job and its wishes, with spaces between."""


class Board:
    def __init__(self, folder: DataFolder) -> None:
        try:
            from redis import Redis, RedisError
        except ImportError:
            raise InputError("`redis_url` needs more packages: pip install 'labelproof[shared]'") from None
        if folder.redis_url.count("@") > 1:
            raise InputError(_WRONG_ADDRESS)
        try:
            self._redis = Redis.from_url(
                folder.redis_url,
                decode_responses=True,
                socket_timeout=_PATIENCE_SECONDS,
                socket_connect_timeout=_PATIENCE_SECONDS,
            )
        except ValueError:  # its message can quote the password
            raise InputError(_WRONG_ADDRESS) from None
        self._key = f"labelproof:{parse_address(folder.database_url).database}:requests"
        self._errors = RedisError
        self._outage = Outage("Redis", "New answers are found by polling, some seconds later.")
        self._unsent: set[Note] = set()
        self._mutex = threading.Lock()
        self._is_sending = False

    def check(self) -> None:
        try:
            self._redis.ping()
        except self._errors as error:
            raise InputError(f"Redis can't be used: {error} Check `redis_url`.") from None

    def post(self, note: Note) -> None:
        """Returns at once, since an annotator's Submit is waiting. The note is kept until Redis takes it."""
        with self._mutex:
            self._unsent.add(note)
            if not self._is_sending:
                self._is_sending = True
                threading.Thread(target=self._send_all, daemon=True).start()

    def send(self, notes: Iterable[Note]) -> bool:
        with suppress(self._errors), self._outage.watching(self._errors):
            self._redis.sadd(self._key, *map(_spell, notes))
            return True
        return False

    def read(self) -> list[Note]:
        with suppress(self._errors), self._outage.watching(self._errors):
            members = (member.partition(" ") for member in cast(set[str], self._redis.smembers(self._key)))
            return [Note(int(project), words) for project, _, words in members]
        return []

    def remove(self, notes: Collection[Note]) -> None:
        if notes:
            with suppress(self._errors), self._outage.watching(self._errors):
                self._redis.srem(self._key, *map(_spell, notes))

    def _send_all(self) -> None:
        failed: set[Note] = set()
        while True:
            with self._mutex:
                notes, self._unsent = self._unsent | failed, set()
                if not notes:
                    self._is_sending = False
                    return
            if failed := set() if self.send(notes) else notes:
                time.sleep(_RETRY_SECONDS)


def _spell(note: Note) -> str:
    return f"{note.project} {note.words}"
