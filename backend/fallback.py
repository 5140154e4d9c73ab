"""What a worker does while its store fails. Nobody refills the queue then, and a ranked queue can run dry."""

import math
import time
from collections.abc import Iterable
from contextlib import suppress

from backend.adoption import stop_ranking_without_store
from backend.logs import Outage
from backend.store.projects import StoredProject
from ls_bridge.client import Client
from ls_bridge.errors import LabelproofError
from ls_bridge.records import Project

_PATIENCE_SECONDS = 5
_REST_SECONDS = 3


class Fallback:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._outage = Outage("The store", "Labelling goes on, in random order if this lasts.")
        self._ranked: list[Project] = []
        self._unranked: set[int] = set()
        self._failing_since = math.inf
        self._failed_at = -math.inf

    @property
    def is_resting(self) -> bool:
        """Each webhook asks for a round, and each failed round loses its caches."""
        return time.monotonic() - self._failed_at < _REST_SECONDS

    def watch(self, projects: Iterable[StoredProject]) -> None:
        """Remember these projects, which the store may soon be unable to tell us of."""
        states = (stored.state for stored in projects)
        self._ranked = [state.project for state in states if state.project and state.connected and state.has_ranked]

    def failed(self, error: Exception) -> None:
        self._outage.failed(error)
        self._failed_at = time.monotonic()
        self._failing_since = min(self._failing_since, self._failed_at)
        if self._failed_at - self._failing_since > _PATIENCE_SECONDS:
            self.stop_ranking()

    def ended(self) -> None:
        """A round has got through."""
        self._outage.ended()
        self._failing_since, self._unranked = math.inf, set()

    def stop_ranking(self) -> None:
        """Once for each project, since another worker may still reach the store and have taken it over."""
        for project in self._ranked:
            if project.id not in self._unranked:
                with suppress(LabelproofError):
                    stop_ranking_without_store(self._client, project)
                    self._unranked.add(project.id)
