"""Boxes on an image: a RectangleLabels control."""

from collections.abc import Hashable, Sequence

from active_learning.features import Features
from active_learning.heads import Head
from backend.kinds.base import Guess, Lesson
from backend.kinds.regions import Drawing
from ls_bridge.records import ResultItem


class Boxing(Drawing):
    @property
    def obstacle(self) -> str | None:
        return "labelproof has no learner for it"

    def read(self, items: Sequence[ResultItem]) -> Hashable | None:
        raise NotImplementedError

    def learn(self, lesson: Lesson) -> Head | None:
        raise NotImplementedError

    def suggest(self, head: Head, features: Features) -> list[Guess]:
        raise NotImplementedError
