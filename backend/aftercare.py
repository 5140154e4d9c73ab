"""The part of a round that looks back over the answers: flags, calls for more answers, and columns."""

import math
import time

from backend.choices import Choices
from backend.columns import write_columns
from backend.marks import marks
from backend.oversight import consequences
from backend.oversight.flag import judge
from backend.oversight.history import observations
from backend.store.mirror import Mirror
from backend.store.projects import load_project
from ls_bridge.client import Client
from ls_bridge.errors import ServerError

_WRITING_SECONDS = 1
_REST_FACTOR = 9  # on a large project, nine tenths of the worker's time are left for the queue
_RETRY_SECONDS = 600


class Aftercare:
    def __init__(self, client: Client, mirror: Mirror) -> None:
        self._client = client
        self._mirror = mirror
        self._revision = -1
        self._rest_until = self._refused_at = -math.inf
        self.problem: str | None = None

    def run(self, choices: Choices) -> bool:
        """Do what new answers call for, and tell whether work is left."""
        mirror, started = self._mirror, time.monotonic()
        revision = load_project(mirror.engine, mirror.project.id).revision
        if revision == self._revision:
            return False
        consequences.replace_missed_canaries(mirror)
        if started < self._rest_until:
            return True
        consequences.discount(mirror, judge(observations(mirror.engine, mirror.project.id)))
        consequences.recheck_stamped(mirror)
        if choices.third_opinion:
            consequences.ask_third_opinions(mirror)
        self._rest_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - started)
        if choices.columns and self._write_columns():
            return True
        self._revision = revision
        return False

    def _write_columns(self) -> bool:
        if time.monotonic() - self._refused_at < _RETRY_SECONDS:
            return False
        self.problem = None
        try:
            wanted = list(marks(self._mirror))
            return write_columns(self._client, self._mirror, wanted, time.monotonic() + _WRITING_SECONDS)
        except ServerError as error:
            if error.status is None:
                raise
            self._refused_at = time.monotonic()
            self.problem = f"Columns can't be written, so only `labelproof export` drops what is no vote. {error}"
            return False
