"""A project's items, and the two steps of the loop on them. The backend and the simulation both go through here."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from active_learning.calibration import Probabilities
from active_learning.classifier import Classifier, fit
from active_learning.examples import Examples
from active_learning.features import Features, Packed, Vectors, unpack
from active_learning.items import Items, ItemsInMemory
from active_learning.lanes import Lane, lane_of
from active_learning.selection import Contents, cover, select, shortlist
from active_learning.uncertainty import MEASURES, Measure, Uncertainty

STRUCTURE_SAMPLE = 4000
"""So many items show the learner what the pool is like."""
MOST_CANDIDATES = 20_000
MOST_KNOWN = 4000
_MOST_SCORES = 5_000_000
_STRUCTURE_BYTES = 64_000_000  # an item can hold a long text
_STEP = 500
_SHARE_OF_FIRST = 0.25  # they are seldom what this model needs, and whole batches of them set it back
_YOUNG_BELOW = 50
_YOUNG_RETRAIN_EVERY = 5
_GROWTH_WORTH_A_FIT = 200


def retrain_after(answers: int, retrain_every: int) -> int:
    """How many new answers call for a new model. Each of the first changes it a good deal, and one of thousands little.

    >>> [retrain_after(answers, 10) for answers in (20, 2000, 20_000)]
    [5, 10, 100]
    """
    if answers < _YOUNG_BELOW:
        return min(retrain_every, _YOUNG_RETRAIN_EVERY)
    return max(retrain_every, answers // _GROWTH_WORTH_A_FIT)


def most_scored_among(labels: int) -> int:
    """How many items a classifier can weigh while the queue waits.

    >>> most_scored_among(77), most_scored_among(2000)
    (20000, 2500)
    """
    return min(MOST_CANDIDATES, _MOST_SCORES // labels)


class Judge(Protocol):
    """What choosing needs of a model."""

    def doubts(self, features: Features, measure: Measure) -> Uncertainty: ...

    def directions(self, features: Features) -> Vectors:
        """Alike for items that teach alike. With no columns, doubt alone decides the order."""


class Pool:
    """Items are known by their content. However many there are, a step reads a bounded sample of them."""

    def __init__(
        self, names: Features, *, uncertainty: str, random_share: float, audit_share: float, items: Items | None = None
    ) -> None:
        self.names = names
        self.items: Items = ItemsInMemory() if items is None else items
        self._measure = MEASURES[uncertainty]
        self._random_share = random_share
        self._audit_share = audit_share
        self._judged_by: Judge | None = None
        self._doubts: dict[int, float] = {}

    def features(self, contents: Iterable[int]) -> Features:
        if items := self.items.fetch(contents):
            return unpack(items)
        return unpack(self.items.fetch(self.items.some(1)[:1]), self.names.vectors.shape[1])[:0]

    def structure(self) -> Features:
        """A sample that shows a model what the items are like."""
        contents = np.array(self.items.some(2 * STRUCTURE_SAMPLE), dtype=np.int64)
        # Not even the texts of the audit lane shape the model.
        sample = filter(self.may_teach, contents[_sample(contents, 2 * STRUCTURE_SAMPLE, 0)].tolist())
        items: list[Packed] = []
        while len(items) < STRUCTURE_SAMPLE and sum(map(len, items)) < _STRUCTURE_BYTES:
            if not (more := self.items.fetch(islice(sample, _STEP))):
                break
            items += more
        return unpack(items) if items else self.features(())

    def train(self, examples: Examples, weak: Examples | None = None) -> Classifier:
        return fit(self.names, examples, pool=self.structure(), weak=weak)

    def probabilities(self, classifier: Classifier, contents: Sequence[int]) -> Probabilities:
        return self._in_steps(classifier.probabilities, contents)

    def most_useful(
        self,
        classifier: Judge,
        contents: Sequence[int],
        in_random_lane: Sequence[bool],
        known: Sequence[int],
        *,
        size: int,
        seed: int,
        first: Collection[int] = (),
        most_scored: int = MOST_CANDIDATES,
    ) -> list[int]:
        """The places in `contents` of the items to label next. `known` contents are answered or queued already.

        A large pool is sampled by `seed`, so calls with one classifier and one seed score it only once.
        The most useful of the `first` contents open each batch.
        """
        rng = np.random.default_rng([seed, len(known)])
        seen = np.unique(np.array(known, dtype=np.int64))

        def best(candidates: Contents, size: int) -> NDArray[np.intp]:
            places = _sample(candidates, max(size, most_scored), seed)
            doubts = self._uncertainty(classifier, candidates[places].tolist())
            few = shortlist(doubts, size, rng)
            vectors = self._in_steps(classifier.directions, candidates[places[few]].tolist())
            if not vectors.shape[1]:
                return places[np.argsort(-doubts, kind="stable")[:size]]
            near = self.items.among(filter(self.may_teach, seen[_sample(seen, MOST_KNOWN, 0)].tolist()))
            return places[few[cover(doubts[few], vectors, self._in_steps(classifier.directions, list(near)), size)]]

        def best_with_first(candidates: Contents, size: int) -> NDArray[np.intp]:
            wanted = np.flatnonzero(np.isin(candidates, list(first)))
            if not len(wanted):
                return best(candidates, size)
            front, rest = wanted[best(candidates[wanted], math.ceil(size * _SHARE_OF_FIRST))], best(candidates, size)
            return np.append(front, rest[~np.isin(rest, front)])[:size]

        chosen = select(
            best_with_first,
            np.array(contents, dtype=np.int64),
            np.array(in_random_lane, dtype=bool),
            size=size,
            random_share=self._random_share / (1 - self._audit_share),
            known=seen,
            rng=rng,
        )
        return [int(place) for place in chosen]

    def _uncertainty(self, classifier: Judge, contents: list[int]) -> Uncertainty:
        if classifier is not self._judged_by:
            self._judged_by, self._doubts = classifier, {}
        new = [content for content in contents if content not in self._doubts]
        doubts = self._in_steps(lambda features: classifier.doubts(features, self._measure), new)
        self._doubts.update(zip(new, doubts.tolist(), strict=True))
        return np.array([self._doubts[content] for content in contents], dtype=np.float32)

    def _in_steps(
        self, judge: Callable[[Features], NDArray[np.float32]], contents: Sequence[int]
    ) -> NDArray[np.float32]:
        starts = range(0, max(len(contents), 1), _STEP)
        return np.concatenate([judge(self.features(contents[start : start + _STEP])) for start in starts])

    def may_teach(self, content: int) -> bool:
        return lane_of(content, audit_share=self._audit_share, random_share=0) is not Lane.AUDIT


def _sample(contents: Contents, size: int, seed: int) -> NDArray[np.intp]:
    """The places of a random sample that hardly changes as contents come and go."""
    multiplier = np.random.default_rng(seed).integers(2**63, dtype=np.uint64) * np.uint64(2) + np.uint64(1)
    return np.argsort(contents.astype(np.uint64) * multiplier)[:size]
