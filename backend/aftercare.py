"""The part of a round that looks back over the answers: flags, calls for more answers, columns and tabs."""

import math
import time

from backend.data_manager.review_tabs import ReviewTabs
from backend.oversight import consequences
from backend.oversight.flag import judge
from backend.oversight.history import observations
from backend.settings import Choices
from backend.store.mirror import Mirror
from backend.store.projects import load_project
from backend.workflow.old_rule import ask_for_what_is_lacking
from backend.workflow.pilot import settle_for_skips
from ls_bridge.client import Client

_REST_FACTOR = 9  # on a large project, nine tenths of the worker's time are left for the queue


class Aftercare:
    def __init__(self, client: Client, mirror: Mirror) -> None:
        self._mirror = mirror
        self._tabs = ReviewTabs(client, mirror)
        self._revision = -1
        self._rest_until = -math.inf

    @property
    def problem(self) -> str | None:
        return self._tabs.problem

    def run(self, choices: Choices) -> bool:
        """Do what new answers call for, and tell whether work is left."""
        stored = load_project(self._mirror.engine, self._mirror.project.id)
        is_resting = stored.revision != self._revision and self._draw_consequences(stored.revision, choices)
        return self._tabs.run(stored, choices) or is_resting

    def _draw_consequences(self, revision: int, choices: Choices) -> bool:
        mirror, started = self._mirror, time.monotonic()
        consequences.replace_missed_canaries(mirror)
        if started < self._rest_until:
            return True
        consequences.discount(mirror, judge(observations(mirror.engine, mirror.project.id)))
        consequences.recheck_stamped(mirror)
        ask_for_what_is_lacking(mirror.engine, mirror.project)
        settle_for_skips(mirror)
        if choices.third_opinion:
            consequences.ask_third_opinions(mirror)
        self._rest_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - started)
        self._revision = revision
        return False
