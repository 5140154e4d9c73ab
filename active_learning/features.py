"""What the learner knows of an item, whatever its kind: a vector, and marks for the parts that it contains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Vectors = NDArray[np.float32]

Packed = NDArray[np.uint16]
"""One item as it is stored: the length of its vector, the vector in half precision, and its marks in rising order."""

MARKS = 2**16
SECOND_KIND = MARKS // 2
"""Marks below this and marks from this on are two kinds that weigh the same, such as words and parts of words."""


@dataclass(frozen=True, slots=True)
class Features:
    """A row for each item, of length one in either view. Items without marks have an empty row there."""

    vectors: Vectors
    marks: sparse.csr_array

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: slice | NDArray[np.intp] | NDArray[np.bool_]) -> "Features":
        return Features(self.vectors[rows], self.marks[rows])

    def __add__(self, more: "Features") -> "Features":
        return Features(np.concatenate([self.vectors, more.vectors]), sparse.vstack([self.marks, more.marks], "csr"))

    @classmethod
    def of_vectors(cls, vectors: Vectors) -> Self:
        return cls(vectors, sparse.csr_array((len(vectors), MARKS), dtype=np.float32))


def pack(vector: Vectors, marks: Sequence[int] = ()) -> Packed:
    halves = vector.astype(np.float16).view(np.uint16)
    return np.concatenate([np.array([len(vector)], dtype=np.uint16), halves, np.array(sorted(marks), dtype=np.uint16)])


def unpack(items: Sequence[Packed], width: int | None = None) -> Features:
    """`width` is the vectors' length, which only an empty list needs.

    >>> unpack([pack(np.array([0.5, 1]), [3, 9, SECOND_KIND])]).marks.power(2).data.round(2)
    array([0.25, 0.25, 0.5 ], dtype=float32)
    """
    if not items:
        return Features.of_vectors(np.zeros((0, width or 0), dtype=np.float32))
    end = 1 + int(items[0][0])
    vectors = np.array([item[1:end] for item in items]).view(np.float16).astype(np.float32)
    marks = np.concatenate([item[end:] for item in items]).astype(np.int32)
    counts = np.array([len(item) - end for item in items])
    group = 2 * np.repeat(np.arange(len(items)), counts) + (marks >= SECOND_KIND)
    values = (np.maximum(2 * np.bincount(group), 1) ** -0.5).astype(np.float32)[group]
    starts = np.append(0, counts.cumsum()).astype(np.int32)
    return Features(vectors, sparse.csr_array((values, marks, starts), shape=(len(items), MARKS)))


def unit_length(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-9))
    return scaled


def closeness(these: Vectors, those: Vectors, sharpness: float) -> NDArray[np.float32]:
    """A Gaussian kernel on vectors of length one: 1 for the same, falling toward 0."""
    close: NDArray[np.float32] = these @ those.T
    close -= 1
    close *= sharpness
    return np.exp(close, out=close)
