"""The part of a round that looks back over the answers: flags, calls for more answers, columns, tabs, pruning."""

import time
from functools import partial

from backend.chores import MANY_ANSWERS, Chore
from backend.data_manager.review_tabs import ReviewTabs
from backend.oversight import consequences
from backend.oversight.flag import judge
from backend.oversight.history import observations
from backend.queue.pruning import Pruner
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
        self._consequences = Chore[int](_REST_FACTOR)
        self._pruner = Pruner(client, mirror)

    @property
    def problem(self) -> str | None:
        return self._tabs.problem

    def run(self, choices: Choices) -> bool:
        """Do what new answers call for, and tell whether work is left."""
        mirror, chore = self._mirror, self._consequences
        stored = load_project(mirror.engine, mirror.project.id)
        if stored.revision != self._revision:
            consequences.replace_missed_canaries(mirror)
            if not (chore.is_under_way or chore.is_resting):
                work = partial(self._draw_consequences, stored.revision, choices)
                chore.start(work, aside=mirror.tally.answers > MANY_ANSWERS)
        if (revision := chore.collect()) is not None:
            self._revision = revision
        is_left = self._tabs.run(stored, choices) or stored.revision != self._revision
        return is_left or (stored.state.position.is_whole and self._pruner.run(time.time()))

    def _draw_consequences(self, revision: int, choices: Choices) -> int:
        mirror = self._mirror
        consequences.discount(mirror, judge(observations(mirror.engine, mirror.project.id)))
        consequences.recheck_stamped(mirror)
        ask_for_what_is_lacking(mirror.engine, mirror.project)
        settle_for_skips(mirror)
        if choices.third_opinion:
            consequences.ask_third_opinions(mirror)
        return revision
