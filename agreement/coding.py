"""Turning columns of any values into small integers, and grouping integers without a table of all combinations."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ls_bridge.errors import InputError

Codes = NDArray[np.int64]
Floats = NDArray[np.float64]

MISSING = -1
_BLOCK = 1_000_000
_SAMPLE = 5000


def encode(column: Iterable[Any]) -> tuple[Codes, list[Any]]:
    """A code for each entry, and the distinct values in sorted order. None, NaN and "" get `MISSING`.

    >>> encode(["b", None, "a", "b"])
    (array([ 1, -1,  0,  1]), ['a', 'b'])
    """
    if isinstance(column, str | bytes) or not isinstance(column, Iterable):
        raise InputError(f"A list, array or series of values is needed here, not one {type(column).__name__}.")
    if isinstance(column, np.ma.MaskedArray):
        column = column.tolist()
    if hasattr(column, "to_numpy") or isinstance(column, np.ndarray):
        array = np.asarray(column)
        if array.ndim != 1:
            raise InputError(f"One value for each item is needed here, not an array of shape {array.shape}.")
        if array.dtype.kind in "iuf" and array.size:
            return _encode_numbers(array)
        if array.dtype.kind == "U" and (found := _encode_few_strings(array)):
            return found
        column = array.tolist()
    entries = column if isinstance(column, list) else list(column)
    if entries and type(entries[0]) is int:
        # Class numbers nearly always fit a byte, and nothing reads a list faster than `bytearray`.
        with suppress(TypeError, ValueError):
            return _encode_numbers(np.frombuffer(bytearray(entries), dtype=np.uint8))
    try:
        return _encode_objects(entries)
    except TypeError:
        return _encode_objects([_frozen(entry) for entry in entries])


def in_order(values: Collection[Any]) -> list[Any]:
    """Values sorted so that the order of the input never shows, with "2" before "10"."""
    kinds = set(map(type, values))
    if kinds <= {str}:
        return sorted(sorted(values), key=len) if all(map(str.isdigit, values)) else sorted(values)
    if kinds <= {int, float}:
        return sorted(values)
    return sorted(values, key=lambda value: sorted(map(str, value)) if isinstance(value, frozenset) else [str(value)])


def distinct(keys: Codes) -> tuple[Codes, Codes]:
    """The distinct keys in order, and each key's place among them. Keys are not negative."""
    if not _is_dense(keys):
        return np.unique(keys, return_inverse=True)
    found = np.flatnonzero(np.bincount(keys))
    if len(found) == found[-1] + 1:
        return found, keys
    place = np.empty(found[-1] + 1, dtype=np.int64)
    place[found] = np.arange(len(found))
    return found, place[keys]


def tally(keys: Codes) -> tuple[Codes, Codes]:
    """The distinct keys in order, and how often each occurs."""
    if not _is_dense(keys):
        return np.unique(keys, return_counts=True)
    counts = np.bincount(keys)
    found = np.flatnonzero(counts)
    return found, counts[found]


def total(group: Codes, values: NDArray[Any], groups: int = 0) -> Floats:
    """The sum of the values in each group."""
    return np.bincount(group, values, groups).astype(np.float64, copy=False)


def spans(lengths: Codes) -> Iterator[tuple[Codes, Codes]]:
    """Every (row, step) with `step < lengths[row]`, in blocks that keep memory small."""
    ends = np.cumsum(lengths)
    cuts = np.searchsorted(ends, np.arange(_BLOCK, int(lengths.sum()), _BLOCK), side="right")
    for start, stop in pairwise(sorted({0, *cuts.tolist(), len(lengths)})):
        part = lengths[start:stop]
        row = np.repeat(np.arange(start, stop), part)
        yield row, np.arange(len(row)) - np.repeat(np.cumsum(part) - part, part)


def later_in_group(group: Codes) -> Codes:
    """For each entry of a sorted column, how many later entries share its value."""
    return np.cumsum(np.bincount(group))[group] - np.arange(len(group)) - 1


class Remembered:
    """A costly symmetric function of two codes, worked out once for each pair."""

    def __init__(self, function: Callable[[Codes, Codes], Floats]) -> None:
        self._function = function
        self._keys: Codes = np.array([-1])
        self._values: Floats = np.zeros(1)

    def __call__(self, one: Codes, other: Codes) -> Floats:
        keys, back = np.unique(np.minimum(one, other) << 32 | np.maximum(one, other), return_inverse=True)
        new = keys[self._keys[np.searchsorted(self._keys, keys, side="right") - 1] != keys]
        if len(new):
            places = np.searchsorted(self._keys, new)
            self._values = np.insert(self._values, places, self._function(new >> 32, new & 0xFFFFFFFF))
            self._keys = np.insert(self._keys, places, new)
        values: Floats = self._values[np.searchsorted(self._keys, keys)][back]
        return values


def _is_dense(keys: Codes) -> bool:
    return len(keys) > 0 and int(keys.max()) < 4 * len(keys) + 1024


def _encode_numbers(array: NDArray[Any]) -> tuple[Codes, list[Any]]:
    if array.dtype.kind != "f" and max(-int(array.min()), int(array.max())) < 2**62:
        least = min(0, int(array.min()))
        keys = array.astype(np.int64, copy=False)
        found, codes = distinct(keys - least if least else keys)
        return codes, (found + least).tolist()
    values = np.unique(array)
    values = values[~np.isnan(values)]
    return np.where(np.isnan(array), MISSING, np.searchsorted(values, array)), values.tolist()


def _encode_few_strings(array: NDArray[np.str_]) -> tuple[Codes, list[Any]] | None:
    """Labels are few, so a sample finds nearly all of them, and the whole array need not be sorted."""
    known = np.unique(array[:: len(array) // _SAMPLE + 1])
    if not 0 < len(known) < _SAMPLE // 10:
        return None
    places = np.minimum(np.searchsorted(known, array), len(known) - 1)
    missed = np.flatnonzero(known[places] != array)
    places[missed] = len(known) + np.arange(len(missed))
    codes, values = _encode_objects([*known.tolist(), *array[missed].tolist()])
    return codes[places], values


def _encode_objects(entries: list[Any]) -> tuple[Codes, list[Any]]:
    code_of = dict.fromkeys(entries, MISSING)
    values = in_order([value for value in code_of if not _is_missing(value)])
    code_of.update(zip(values, range(len(values)), strict=True))
    return np.fromiter(map(code_of.__getitem__, entries), np.int64, len(entries)), values


def _is_missing(value: object) -> bool:
    if isinstance(value, str):
        return not value
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _frozen(entry: Any) -> Any:
    """Several choices become a set, and each path through a taxonomy a tuple."""
    if isinstance(entry, dict):
        raise InputError("A label must be a string, a number, or a list of choices, not a dict.")
    if isinstance(entry, list | set | np.ndarray):
        return frozenset(tuple(part) if isinstance(part, list) else part for part in entry)
    return entry
