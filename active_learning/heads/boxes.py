"""Boxes from a frozen detector, whose findings are each item's detail.

A logistic curve, with a shift for each label, turns a box's score into the chance that people want it. A box is
suggested where that is at least a half, so each label has its own cut-off, which answers move.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy import special

from active_learning.calibration import Probabilities
from active_learning.features import Features, Vectors
from active_learning.logistic import logistic
from active_learning.ridge import Matrix
from active_learning.uncertainty import Measure, Uncertainty
from active_learning.vision.findings import findings_in
from active_learning.vision.naming import NO_LABEL

_SAME_OBJECT = 0.5  # as intersection over union, like the next two
_DUPLICATE = 0.6
_DUPLICATE_OF_ANOTHER_LABEL = 0.85
_MOST_IN_DOUBT = 3
_TRUST_IN_USUAL = 1.0
_SWAY_OF_SLOPE = 0.3  # beside that of a shift: a few answers may move a cut-off, but not say that scores mean nothing
_USUAL_WHOLE = (1.0, 0.7, 0.0)  # high, since too low a chance would make careful people look careless
_TRUST_IN_WHOLE = 2.0


class Box(NamedTuple):
    """In fractions of the picture's sides."""

    label: int
    left: float
    top: float
    right: float
    bottom: float


class Drawn(NamedTuple):
    """One person's answer for one item."""

    detail: bytes
    boxes: Sequence[Box]
    weight: float


class Picked(NamedTuple):
    boxes: list[Box]
    chance: float
    """That a person wants these objects and no others. Nudging a box is not held against it, so it errs high."""
    least_sure: float


class _Candidates(NamedTuple):
    """The surest first."""

    labels: NDArray[np.intp]
    leads: Matrix
    corners: Matrix


class Boxes(Struct, frozen=True, tag=True):
    labels: list[int]
    """For each of the detector's classes."""
    slope: float
    shifts: list[float]
    """For each label."""
    whole: list[float]
    """Corrects the product of the boxes' chances, which knows nothing of objects that the detector misses."""

    def pick(self, detail: bytes) -> Picked:
        found = _candidates(detail, self.labels)
        wanted = self._wanted(found)
        shown = wanted >= 0.5
        rows = zip(found.labels[shown].tolist(), found.corners[shown].tolist(), strict=True)
        chance = float(special.expit(_signs_of_whole(wanted) @ self.whole))
        return Picked([Box(label, *corners) for label, corners in rows], chance, float(min(wanted[shown], default=0)))

    def doubts(self, features: Features, measure: Measure) -> Uncertainty:
        """The mean doubt about the three boxes that are most in doubt, so that a crowd does not win by numbers."""
        wanted = np.zeros((len(features), _MOST_IN_DOUBT), dtype=np.float32)
        for row, detail in zip(wanted, features.details, strict=True):
            chances = self._wanted(_candidates(detail, self.labels))
            row[: len(chances)] = chances[np.abs(chances - 0.5).argsort()[:_MOST_IN_DOUBT]]
        each = measure(np.stack([wanted.ravel(), 1 - wanted.ravel()], axis=1))
        mean: Uncertainty = each.reshape(wanted.shape).mean(axis=1)
        return mean

    def directions(self, features: Features) -> Vectors:
        return features.vectors[:, :0]

    def _wanted(self, found: _Candidates) -> Probabilities:
        chances: Probabilities = special.expit(self.slope * found.leads + np.take(self.shifts, found.labels))
        return chances


def fit_boxes(labels: list[int], answers: Sequence[Drawn]) -> Boxes:
    """`labels` has one for each of the detector's classes. Without answers, the usual cut-off holds."""
    size = max(labels) + 1
    if not answers:
        return Boxes(labels, 1, [0] * size, list(_USUAL_WHOLE))
    found = [_candidates(answer.detail, labels) for answer in answers]
    kept = [_matched(one, answer.boxes) for one, answer in zip(found, answers, strict=True)]
    weights = np.array([answer.weight for answer in answers], dtype=np.float32)
    every = _Candidates(*map(np.concatenate, zip(*found, strict=True)))
    of_label = np.eye(size, dtype=np.float32)[every.labels]
    signs = np.column_stack([_SWAY_OF_SLOPE * every.leads, np.ones_like(every.leads), of_label])
    truth, usual = np.concatenate(kept).astype(np.float32), (1 / _SWAY_OF_SLOPE, 0, *[0] * size)
    slope, shift, *own = logistic(signs, truth, weights.repeat(list(map(len, kept))), usual, _TRUST_IN_USUAL)
    tuned = Boxes(labels, _SWAY_OF_SLOPE * slope, [shift + more for more in own], [])

    wanted = list(map(tuned._wanted, found))
    right = [
        np.array_equal(chances >= 0.5, is_kept) and is_kept.sum() == len(answer.boxes)
        for chances, is_kept, answer in zip(wanted, kept, answers, strict=True)
    ]
    signs, truth = np.array(list(map(_signs_of_whole, wanted))), np.array(right, dtype=np.float32)
    return Boxes(labels, tuned.slope, tuned.shifts, logistic(signs, truth, weights, _USUAL_WHOLE, _TRUST_IN_WHOLE))


def _candidates(detail: bytes, labels: Sequence[int]) -> _Candidates:
    """The findings that have a label, less the duplicates of surer ones."""
    rows = findings_in(detail)
    own = np.array([labels[kind] if kind < len(labels) else NO_LABEL for kind in rows["kind"].tolist()], dtype=np.intp)
    rows, own = rows[own != NO_LABEL], own[own != NO_LABEL]
    limits = np.where(own == own[:, np.newaxis], _DUPLICATE, _DUPLICATE_OF_ANOTHER_LABEL)
    hides = np.triu(_overlaps(rows["corners"], rows["corners"]) > limits, 1)
    stays = np.ones(len(rows), dtype=bool)
    for row in np.flatnonzero(hides.any(axis=1)).tolist():
        if stays[row]:
            stays[hides[row]] = False
    return _Candidates(own[stays], rows["lead"][stays].astype(np.float32), rows["corners"][stays])


def _matched(found: _Candidates, boxes: Sequence[Box]) -> NDArray[np.bool_]:
    """Which candidates are among the boxes. Each box vouches for one, and the surest chooses first."""
    drawn = np.array(boxes, dtype=np.float32).reshape(-1, len(Box._fields))
    overlaps = _overlaps(found.corners, drawn[:, 1:]) * (found.labels[:, np.newaxis] == drawn[:, 0])
    kept = np.zeros(len(overlaps), dtype=bool)
    for row in np.flatnonzero((overlaps >= _SAME_OBJECT).any(axis=1)).tolist():
        if overlaps[row, best := overlaps[row].argmax()] >= _SAME_OBJECT:
            kept[row], overlaps[:, best] = True, 0
    return kept


def _overlaps(these: Matrix, those: Matrix) -> Matrix:
    """Intersection over union, for each pair."""
    sides = np.minimum(these[:, np.newaxis, 2:], those[:, 2:]) - np.maximum(these[:, np.newaxis, :2], those[:, :2])
    shared = np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)
    one, other = ((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]) for boxes in (these, those))
    overlaps: Matrix = shared / (one[:, np.newaxis] + other - shared + 1e-12)
    return overlaps


def _signs_of_whole(wanted: Probabilities) -> Matrix:
    product = np.maximum(wanted, 1 - wanted).prod().clip(1e-3, 0.99)
    return np.array([1, special.logit(product), np.log1p((wanted >= 0.5).sum())], dtype=np.float32)
