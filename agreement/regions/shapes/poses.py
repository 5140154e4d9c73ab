"""Keypoints: poses of several joints, and single points, which are poses of one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from agreement.coding import Codes, Floats
from agreement.regions.shapes.base import Shapes, Similarity, coordinates, share
from ls_bridge.errors import InputError

_JOINT = "A pose is a list of joints, each with x, y and a visibility, which is 0 if the joint is not marked."
_AT_ONCE = 30_000


class Poses(Shapes):
    geometry = "keypoints"
    similarities = ("keypoints",)

    def __init__(self, poses: Sequence[Any], sizes: Floats | None = None) -> None:
        """`sizes` are the width and height to divide each pose by."""
        if len(set(map(len, poses))) == 1:
            joints = coordinates(poses, (len(poses), -1, 3), _JOINT)
        else:
            # Classes may have skeletons of different lengths.
            ragged = [coordinates(pose, (-1, 3), _JOINT) for pose in poses]
            joints = np.zeros((len(poses), max(map(len, ragged), default=0), 3))
            for row, pose in enumerate(ragged):
                joints[row, : len(pose)] = pose
        self.joints = joints.shape[1]
        self._marked = joints[..., 2] > 0
        points = joints[..., :2] if sizes is None else joints[..., :2] / sizes[:, None]
        if sizes is None and self._marked.any() and np.median(points[self._marked]) > 2:
            raise InputError("These keypoints seem to be in pixels. Divide them by the image's width and height.")
        self._x, self._y = np.ascontiguousarray(points.transpose(2, 0, 1))
        self.area = self._marked.sum(axis=1).astype(np.float64)
        low, high = (
            pick([self._x, self._y], axis=2, where=self._marked, initial=start)
            for pick, start in ((np.min, math.inf), (np.max, -math.inf))
        )
        self.bounds = np.where(self.area > 0, np.concatenate([low, high]), 0)

    def compare(self, similarity: Similarity, one: Codes, other: Codes) -> Floats:
        scores, block = np.empty(len(one)), _AT_ONCE // max(self.joints, 1) + 1
        for start in range(0, len(one), block):
            first, second = one[start : start + block], other[start : start + block]
            across, down = (axis.take(first, axis=0) - axis.take(second, axis=0) for axis in (self._x, self._y))
            both = (self._marked.take(first, axis=0) & self._marked.take(second, axis=0)).astype(np.float64)
            common = np.einsum("ij->i", both)
            cost = np.einsum("ij,ij->i", np.sqrt(across * across + down * down), both) / math.sqrt(2)
            either = self.area[first] + self.area[second] - common
            scores[start : start + block] = share(common - cost, either) + (either == 0)
        return np.maximum(scores, 0)

    def outline(self, row: int) -> list[Floats]:
        return list(np.column_stack([self._x[row], self._y[row]])[self._marked[row], None])
