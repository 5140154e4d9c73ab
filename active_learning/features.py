"""What the learner knows of an item, whatever its kind: a vector, and marks for the parts that it contains."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Vectors = NDArray[np.float32]

Packed = bytes
"""One item as it is stored: where its next two parts end, its vector in half precision, its marks, and its detail."""
_ENDS = struct.Struct("<II")

MARKS = 2**16
SECOND_KIND = MARKS // 2
"""Marks below this and marks from this on are two kinds that weigh the same, such as words and parts of words."""


@dataclass(frozen=True, slots=True)
class Features:
    """A row for each item, of length one in either view. Items without marks have an empty row there."""

    vectors: Vectors
    marks: sparse.csr_array
    details: tuple[bytes, ...] = ()
    """The bytes that a learner of regions works on, such as the text itself. Only unpacked items have them."""

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: slice | NDArray[np.intp] | NDArray[np.bool_]) -> "Features":
        details = tuple(self.details[row] for row in np.arange(len(self))[rows]) if self.details else ()
        return Features(self.vectors[rows], self.marks[rows], details)

    def __add__(self, more: "Features") -> "Features":
        return Features(np.concatenate([self.vectors, more.vectors]), sparse.vstack([self.marks, more.marks], "csr"))

    @classmethod
    def of_vectors(cls, vectors: Vectors) -> Self:
        return cls(vectors, sparse.csr_array((len(vectors), MARKS), dtype=np.float32))


def pack(vector: Vectors, marks: ArrayLike = (), detail: bytes = b"") -> Packed:
    halves, numbers = vector.astype("<f2").tobytes(), np.sort(np.asarray(marks, dtype="<u2")).tobytes()
    return _ENDS.pack(_ENDS.size + len(halves), _ENDS.size + len(halves) + len(numbers)) + halves + numbers + detail


def unpack(items: Sequence[Packed], width: int | None = None) -> Features:
    """`width` is the vectors' length, which only an empty list needs.

    >>> unpack([pack(np.array([0.5, 1]), [3, 9, SECOND_KIND])]).marks.power(2).data.round(2)
    array([0.25, 0.25, 0.5 ], dtype=float32)
    """
    if not items:
        return Features.of_vectors(np.zeros((0, width or 0), dtype=np.float32))
    start, ends = _ENDS.unpack_from(items[0])[0], [_ENDS.unpack_from(item)[1] for item in items]
    halves = np.frombuffer(b"".join(item[_ENDS.size : start] for item in items), "<f2")
    vectors = halves.astype(np.float32).reshape(len(items), len(halves) // len(items))
    pairs = list(zip(items, ends, strict=True))
    marks = np.frombuffer(b"".join(item[start:end] for item, end in pairs), "<u2").astype(np.int32)
    starts = np.append(0, ((np.array(ends) - start) // 2).cumsum()).astype(np.int32)
    # Each item's marks are sorted, so it has a run of each kind.
    of_second = np.diff(np.flatnonzero(marks >= SECOND_KIND).searchsorted(starts))
    runs = np.column_stack([np.diff(starts) - of_second, of_second]).ravel()
    values = (np.maximum(2 * runs, 1) ** -0.5).astype(np.float32).repeat(runs)
    details = tuple(item[end:] for item, end in pairs)
    return Features(vectors, sparse.csr_array((values, marks, starts), shape=(len(items), MARKS)), details)


def unit_length(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-9))
    return scaled


def closeness(these: Vectors, those: Vectors, sharpness: float) -> NDArray[np.float32]:
    """A Gaussian kernel on vectors of length one: 1 for the same, falling toward 0."""
    close: NDArray[np.float32] = these @ those.T
    close -= 1
    close *= sharpness
    return np.exp(close, out=close)
