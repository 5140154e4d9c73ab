"""Kernel ridge regression from features to any columns of targets, with leave-one-out predictions in closed form.

The kernel is a Gaussian on the vectors plus the inner product of the marks; `mix` is the marks' share.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse, special

from active_learning.features import MARKS, Features, closeness

Matrix = NDArray[np.float32]

_SHARPNESS = 2.0
_CONSTANT = 0.1
_MIXES = (0.1, 0.5, 0.95)
_ROWS_FOR_MIX = 500
_MOST_EXACT = 4000
_LANDMARKS = 3000
_JITTER = 0.01
_STEP = 2048
_COMMON_MARK = 0.03


@dataclass(frozen=True)
class Ridge:
    """Its size, and the cost of a prediction, are bounded however many rows it learnt from."""

    support: Features
    on_vectors: Matrix
    on_marks: Matrix
    constant: Matrix

    def predict(self, features: Features) -> Matrix:
        row_of, weights = self._mark_weights
        marks = features.marks
        known = sparse.csr_array((marks.data, row_of[marks.indices], marks.indptr), (len(features), len(weights)))
        scores: Matrix = known @ weights + self.constant
        for rows in _steps(len(features)):
            scores[rows] += closeness(features.vectors[rows], self.support.vectors, _SHARPNESS) @ self.on_vectors
        return scores

    def plus(self, other: "Ridge", times: float) -> "Ridge":
        return Ridge(
            self.support + other.support,
            np.concatenate([self.on_vectors, times * other.on_vectors]),
            np.concatenate([self.on_marks, times * other.on_marks]),
            self.constant + times * other.constant,
        )

    @cached_property
    def _mark_weights(self) -> tuple[NDArray[np.int32], Matrix]:
        """A row of weights for each mark of the support, and one row of zeros for all other marks."""
        marks = self.support.marks
        is_used = np.bincount(marks.indices, minlength=MARKS) > 0
        row_of = (is_used.cumsum() * is_used).astype(np.int32)
        used = sparse.csr_array((marks.data, row_of[marks.indices], marks.indptr), (marks.shape[0], row_of.max() + 1))
        return row_of, used.T @ self.on_marks


def solve(
    features: Features, targets: Matrix, noise: Matrix, mix: float, *, leave_out: slice = slice(0)
) -> tuple[Ridge, Matrix]:
    """The regression, and what it would predict for each row of `leave_out` had it not seen that row.

    `noise` is each row's variance: the higher, the less the row counts.
    """
    if len(features) > _MOST_EXACT:
        return _solve_on_landmarks(features, targets, noise, mix, leave_out)
    factor = _cholesky(_kernel(features, features, mix), noise)
    duals = linalg.cho_solve((factor, True), targets, check_finite=False)
    unseen = targets[leave_out]
    if len(unseen):
        inverse, _ = linalg.lapack.strtri(factor, lower=True, overwrite_c=True)
        unseen = unseen - (duals / np.einsum("ij,ij->j", inverse, inverse)[:, np.newaxis])[leave_out]
    return _ridge(features, duals, mix), unseen


def best_mix(features: Features, targets: Matrix, noise: Matrix, *, given: int = 0) -> float:
    """The marks' share, as a mean weighted by how well each share explains the targets after the first `given`."""
    if not features.marks.nnz:
        return 0.0
    if len(features) == given:
        return _MIXES[0]
    later = given + _sample(len(features) - given, _ROWS_FOR_MIX)
    rows = np.concatenate([np.arange(given), later])
    some = features[rows]
    close, shared = closeness(some.vectors, some.vectors, _SHARPNESS), _shared_marks(some.marks, some.marks)
    evidence = []
    for mix in _MIXES:
        factor = _cholesky(((1 - mix) * close + mix * shared + _CONSTANT).astype(np.float32), noise[rows])
        surprise = linalg.solve_triangular(factor, targets[rows], lower=True, check_finite=False)[given:]
        evidence.append(-len(later) / 2 * np.log((surprise**2).sum() + 1e-9) - np.log(factor.diagonal()[given:]).sum())
    return float(special.softmax(evidence) @ _MIXES)


def _solve_on_landmarks(
    features: Features, targets: Matrix, noise: Matrix, mix: float, leave_out: slice
) -> tuple[Ridge, Matrix]:
    """Every row teaches, but only a sample is kept as support (the FITC approximation), so time grows linearly."""
    support = features[_sample(len(features), _LANDMARKS)]
    basis = _cholesky(_kernel(support, support, mix), _JITTER)

    def project(rows: slice | NDArray[np.intp]) -> tuple[Matrix, Matrix]:
        kernel = _kernel(features[rows], support, mix)
        projected = linalg.solve_triangular(basis, kernel.T, lower=True, overwrite_b=True, check_finite=False).T
        unexplained = np.maximum(1 + _CONSTANT - np.einsum("ij,ij->i", projected, projected), 0)
        scale = (noise[rows] + unexplained)[:, np.newaxis] ** -0.5
        return projected * scale, scale

    gram = np.zeros((_LANDMARKS, _LANDMARKS), dtype=np.float32)
    moments = np.zeros((_LANDMARKS, targets.shape[1]), dtype=np.float32)
    for rows in _steps(len(features)):
        scaled, scale = project(rows)
        gram += scaled.T @ scaled
        moments += scaled.T @ (targets[rows] * scale)
    factor = _cholesky(gram, 1)
    weights = linalg.cho_solve((factor, True), moments, check_finite=False)

    wanted = np.arange(len(features))[leave_out]
    unseen = targets[wanted]
    for rows in _steps(len(wanted)):
        scaled, scale = project(wanted[rows])
        leverage = (linalg.solve_triangular(factor, scaled.T, lower=True, check_finite=False) ** 2).sum(axis=0)
        unseen[rows] -= (unseen[rows] - scaled @ weights / scale) / (1 - leverage[:, np.newaxis])
    return _ridge(support, linalg.solve_triangular(basis, weights, lower=True, trans="T"), mix), unseen


def _ridge(support: Features, duals: Matrix, mix: float) -> Ridge:
    duals = np.ascontiguousarray(duals)
    return Ridge(support, (1 - mix) * duals, mix * duals, _CONSTANT * duals.sum(axis=0))


def _kernel(these: Features, those: Features, mix: float) -> Matrix:
    kernel = closeness(these.vectors, those.vectors, _SHARPNESS)
    kernel *= 1 - mix
    shared = _shared_marks(these.marks, those.marks)
    kernel += np.multiply(shared, mix, out=shared)
    kernel += _CONSTANT
    return kernel


def _shared_marks(these: sparse.csr_array, those: sparse.csr_array) -> Matrix:
    # A sparse product pays for each pair of rows that share a mark, so common marks are cheaper in a dense one.
    is_common = np.bincount(those.indices, minlength=MARKS) > _COMMON_MARK * those.shape[0] + 5
    shared: Matrix = (these[:, ~is_common] @ those[:, ~is_common].T).toarray()
    common = np.flatnonzero(is_common)
    for some in _steps(len(common)):  # in long texts, most marks are common
        dense = these[:, common[some]].toarray()
        shared += dense @ (dense if those is these else those[:, common[some]].toarray()).T
    return shared


def _cholesky(symmetric: Matrix, diagonal: Matrix | float) -> Matrix:
    symmetric[np.diag_indices(len(symmetric))] += diagonal
    factor: Matrix = linalg.cholesky(symmetric.T, lower=True, overwrite_a=True, check_finite=False)
    return factor


def _sample(rows: int, most: int) -> NDArray[np.intp]:
    return np.random.default_rng(0).permutation(rows)[:most]


def _steps(rows: int) -> Iterator[slice]:
    return (slice(start, start + _STEP) for start in range(0, rows, _STEP))
