"""What a classifier learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from active_learning.calibration import Probabilities
from active_learning.features import Features


@dataclass(frozen=True, slots=True)
class Examples:
    features: Features
    targets: Probabilities
    """Each row sums to one. It is spread over several labels where the label is in doubt. Other heads differ."""
    weights: NDArray[np.float32]
    """From 0 to 1, which is a careful person's answer."""

    def __len__(self) -> int:
        return len(self.features)

    @classmethod
    def of_labels(cls, features: Features, labels: ArrayLike, label_count: int) -> Self:
        """Examples of full weight, with labels by their place in the config."""
        targets = np.eye(label_count, dtype=np.float32)[np.asarray(labels, dtype=np.intp)]
        return cls(features, targets, np.ones(len(features), dtype=np.float32))


def settle(
    items: Sequence[int], annotators: Sequence[int], labels: Sequence[int], weights: Sequence[float], label_count: int
) -> tuple[list[int], Probabilities, NDArray[np.float32]]:
    """From a row for each answer to the distinct items, with a target and a weight for each.

    Only an item's weightiest answers vote, so a discounted answer never outvotes a trusted one. Where they differ, the
    consensus label gets its confidence and the other answers share the rest.

    >>> settle([7, 7, 8], [1, 2, 2], [0, 1, 1], [1, 0.25, 0.25], 2)[1:]
    (array([[1., 0.],
           [0., 1.]], dtype=float32), array([1.  , 0.25], dtype=float32))
    """
    distinct, row, weight, votes = _weightiest(items, weights)
    row, person, label = row[votes], np.array(annotators, dtype=np.int64)[votes], np.array(labels, dtype=np.intp)[votes]
    targets = np.zeros((len(distinct), label_count), dtype=np.float32)
    np.add.at(targets, (row, label), 1)
    disputed = np.count_nonzero(targets, axis=1) > 1
    if disputed.any():
        from agreement import consensus

        found = consensus({"item": row, "annotator": person, "label": label})
        in_dispute = disputed[found.items]
        rows, winners = np.array(found.items)[in_dispute], np.array(found.labels)[in_dispute]
        confidence = found.confidence[in_dispute]
        targets[rows, winners] = 0
        targets[rows] *= ((1 - confidence) / targets[rows].sum(axis=1))[:, np.newaxis]
        targets[rows, winners] = confidence
    return distinct.tolist(), targets / targets.sum(axis=1, keepdims=True), weight


def settle_ticks(
    items: Sequence[int], ticks: Sequence[Sequence[int]], weights: Sequence[float], label_count: int
) -> tuple[list[int], Probabilities, NDArray[np.float32]]:
    """As `settle`, for answers of any number of labels. A target is the share of the votes that tick its label.

    >>> settle_ticks([7, 7, 7], [[0, 1], [0], [2]], [1, 1, 0.1], 3)[1].tolist()
    [[1.0, 0.5, 0.0]]
    """
    distinct, row, weight, votes = _weightiest(items, weights)
    targets = np.zeros((len(distinct), label_count), dtype=np.float32)
    for place in np.flatnonzero(votes).tolist():
        targets[row[place], list(ticks[place])] += 1
    targets /= np.bincount(row[votes], minlength=len(distinct))[:, np.newaxis]
    return distinct.tolist(), targets, weight


def _weightiest(
    items: Sequence[int], weights: Sequence[float]
) -> tuple[NDArray[np.int64], NDArray[np.intp], NDArray[np.float32], NDArray[np.bool_]]:
    """The distinct items, each answer's place among them, their weights, and which answers vote."""
    distinct, row = np.unique(np.array(items, dtype=np.int64), return_inverse=True)
    given = np.array(weights, dtype=np.float32)
    weight = np.zeros(len(distinct), dtype=np.float32)
    np.maximum.at(weight, row, given)
    return distinct, row, weight, given == weight[row]
