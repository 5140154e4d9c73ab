"""Replaying the labelling loop on items whose labels are known."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from active_learning.calibration import calibration_error
from active_learning.classifier import Classifier
from active_learning.examples import Examples, settle
from active_learning.features import Features, Packed, unpack
from active_learning.lanes import Lane, content_of, lane_of
from active_learning.pool import Pool, most_scored_among, retrain_after
from active_learning.text import Encoder, describe

LabelledText = tuple[str, int]

_MARKS = (10, 20, 30, 50, 100, 150, 200, 300, 400, 500, 750, 1000, 1500, 2000, 3000, 5000, 10_000, 20_000, 50_000)
_GROWTH_OF_A_BATCH = 20


@dataclass(frozen=True, slots=True)
class Replay:
    """Labels are places among `names`. A test label of -1 is one that the model can't give."""

    names: Features
    items: Sequence[Packed]
    contents: Sequence[int]
    labels: NDArray[np.intp]
    test: Features
    test_labels: NDArray[np.intp]

    @classmethod
    def of_texts(
        cls,
        encoder: Encoder,
        names: Sequence[str],
        pool: Sequence[LabelledText],
        test: Sequence[LabelledText],
        advance: Callable[[int], None] | None = None,
    ) -> Self:
        return cls(
            unpack(describe(encoder, names)),
            describe(encoder, [text for text, _ in pool], advance=advance),
            [content_of(text) for text, _ in pool],
            np.array([label for _, label in pool], dtype=np.intp),
            unpack(describe(encoder, [text for text, _ in test], advance=advance)),
            np.array([label for _, label in test], dtype=np.intp),
        )


@dataclass(frozen=True, slots=True)
class Loop:
    """The project's settings. `batch` fixes the number of labels between two models."""

    uncertainty: str = "margin"
    random_share: float = 0.1
    audit_share: float = 0.1
    retrain_every: int = 10
    batch: int | None = None


@dataclass(frozen=True, slots=True)
class Point:
    labels: int
    accuracy: float
    random_accuracy: float
    """Of the same learner, on as many labels in random order."""
    luck: float
    """How far apart the choice of test items alone could put the two accuracies, at 95%."""
    confidence: float
    calibration_error: float


def simulate(replay: Replay, budget: int, *, seed: int = 0, loop: Loop | None = None) -> Iterator[Point]:
    """The learning curve, point by point up to the budget. No item is set aside: the test set is the audit."""
    if budget > len(replay.items):
        raise ValueError(f"A budget of {budget} is more than the pool's {len(replay.items)} items.")
    loop = loop or Loop()
    rng = np.random.default_rng(seed)
    # Each seed deals the lanes anew, as another project's texts would.
    distinct, copy_of = np.unique(replay.contents, return_inverse=True)
    contents = rng.integers(int(loop.audit_share * 2**63) + 2**12, 2**63, len(distinct))[copy_of]
    lanes = (lane_of(content, audit_share=0, random_share=loop.random_share) for content in contents.tolist())
    in_random_lane = np.array([lane is Lane.RANDOM for lane in lanes])
    pool = Pool(
        replay.names, uncertainty=loop.uncertainty, random_share=loop.random_share, audit_share=loop.audit_share
    )
    pool.items.update(zip(contents.tolist(), replay.items, strict=True))
    random_order = rng.permutation(len(contents))

    def train(rows: NDArray[np.intp]) -> Classifier:
        answers = contents[rows].tolist(), [0] * len(rows), replay.labels[rows].tolist(), [1.0] * len(rows)
        items, targets, weights = settle(*answers, len(replay.names))
        return pool.train(Examples(pool.features(items), targets, weights))

    is_labelled = np.zeros(len(contents), dtype=bool)
    classifier = train(np.flatnonzero(is_labelled))
    for mark in _marks(budget, loop.batch):
        while (done := int(is_labelled.sum())) < mark:
            step = loop.batch or max(retrain_after(done, loop.retrain_every), done // _GROWTH_OF_A_BATCH)
            left = np.flatnonzero(~is_labelled)
            candidates = contents[left].tolist(), in_random_lane[left].tolist(), contents[is_labelled].tolist()
            chosen = pool.most_useful(
                classifier,
                *candidates,
                size=min(step, mark - done),
                seed=int(rng.integers(2**32)),
                most_scored=most_scored_among(len(replay.names)),
            )
            is_labelled[left[chosen]] = True
            classifier = train(np.flatnonzero(is_labelled))
        ours, by_chance = (model.probabilities(replay.test) for model in (classifier, train(random_order[:mark])))
        right, right_by_chance = (shares.argmax(axis=1) == replay.test_labels for shares in (ours, by_chance))
        yield Point(
            labels=mark,
            accuracy=float(right.mean()),
            random_accuracy=float(right_by_chance.mean()),
            luck=float(1.96 * np.sqrt(np.sum(right != right_by_chance)) / len(right)),
            confidence=float(ours.max(axis=1).mean()),
            calibration_error=calibration_error(ours, replay.test_labels),
        )


def _marks(budget: int, batch: int | None) -> list[int]:
    return [*(mark for mark in _MARKS if mark < budget and mark % (batch or 1) == 0), budget]
