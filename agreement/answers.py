"""The long table of who gave which label to which item. Every figure is computed from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal, Self, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from agreement.coding import MISSING, Codes, encode, in_order, tally
from ls_bridge.errors import InputError

Scale = Literal["nominal", "ordinal", "interval", "ratio", "masi", "jaccard", "tree", "edit"]
ORDERED: tuple[Scale, ...] = ("ordinal", "interval", "ratio")
SETS: tuple[Scale, ...] = ("masi", "jaccard", "tree")


@dataclass(frozen=True)
class Counts:
    """How often each item got each label. Only cells above zero are held, sorted by item."""

    item: Codes
    label: Codes
    count: Codes
    size: Codes
    """For each cell, the number of answers that its item has."""

    @cached_property
    def shared(self) -> "Counts":
        """The items with two answers or more, numbered afresh."""
        keep = self.size > 1
        item = self.item[keep]
        return Counts(np.cumsum(np.diff(item, prepend=-1) > 0) - 1, self.label[keep], self.count[keep], self.size[keep])


@dataclass(frozen=True, repr=False)
class Answers:
    """The answers to one question: at most one for each item and annotator. Make it with `Answers.from_columns`.

    `item`, `annotator` and `label` are parallel arrays of places in `items`, `annotators` and `labels`,
    sorted by item and then annotator.
    """

    item: Codes
    annotator: Codes
    label: Codes
    items: Sequence[Any]
    annotators: Sequence[Any]
    labels: Sequence[Any]
    scale: Scale = "nominal"
    declared: bool = False
    """Whether the labels stand in an order that the user gave."""
    repeats: int = 0
    """How many rows were dropped because the same annotator answered the same item again later."""

    @classmethod
    def from_columns(
        cls,
        items: Iterable[Any],
        annotators: Iterable[Any],
        labels: Iterable[Any],
        *,
        scale: Scale | None = None,
        order: Iterable[Any] | None = None,
    ) -> Self:
        """Read three columns with a row for each answer. None, NaN and "" are no answer; of repeats the last counts.

        A label may be a list of choices. `order` lists all possible labels, lowest first.

        >>> Answers.from_columns([1, 1, 2], ["ana", "ben", "ana"], ["cat", "dog", "cat"])
        <Answers: 3 from 2 annotators on 2 items, nominal>
        """
        return cls.from_codes(encode(items), encode(annotators), encode(labels), scale=scale, order=order)

    @classmethod
    def from_codes(
        cls,
        items: tuple[Codes, Sequence[Any]],
        annotators: tuple[Codes, Sequence[Any]],
        labels: tuple[Codes, Sequence[Any]],
        *,
        scale: Scale | None = None,
        order: Iterable[Any] | None = None,
    ) -> Self:
        item, annotator = items[0], annotators[0]
        (label,), names = common_labels([labels], order)
        if not len(item) == len(annotator) == len(label):
            raise InputError(
                f"The columns differ in length: {len(item)} items, {len(annotator)} annotators, {len(label)} labels."
            )
        rows = np.flatnonzero(label != MISSING)
        for name, column in (("item", item), ("annotator", annotator)):
            if len(blank := rows[column[rows] == MISSING]):
                raise InputError(f"Row {blank[0] + 1} has a label but no {name}.")
        kept = rows[_last_of_each(item[rows] * len(annotators[1]) + annotator[rows])]
        if scale is None:
            scale = "masi" if any(isinstance(name, frozenset) for name in names) else "nominal"
        columns = item[kept], annotator[kept], label[kept]
        return cls(*columns, items[1], annotators[1], names, checked(scale), order is not None, len(rows) - len(kept))

    def __repr__(self) -> str:
        return (
            f"<Answers: {len(self.label)} from {len(self.annotators)} annotators "
            f"on {len(self.items)} items, {self.scale}>"
        )

    @cached_property
    def size(self) -> Codes:
        """The number of answers to each item."""
        return np.bincount(self.item, minlength=len(self.items))

    @cached_property
    def counts(self) -> Counts:
        keys, count = tally(self.item * len(self.labels) + self.label)
        item, label = np.divmod(keys, len(self.labels) or 1)
        return Counts(item, label, count, self.size[item])

    def where(self, keep: NDArray[np.bool_]) -> Self:
        """Only these rows. Codes keep their meaning."""
        return replace(self, item=self.item[keep], annotator=self.annotator[keep], label=self.label[keep])

    def shared(self) -> Self:
        """Only the items with two answers or more."""
        return self.where(self.size[self.item] > 1)


def checked(scale: Scale) -> Scale:
    if scale not in get_args(Scale):
        raise InputError(f"There is no scale {scale!r}. Choose one of: {', '.join(get_args(Scale))}.")
    return scale


def as_text(label: object) -> str:
    """A label as a table's cell holds it. Several choices, or paths, are a JSON list.

    >>> as_text(3.0), as_text(frozenset("ba"))
    ('3', '["a","b"]')
    """
    if isinstance(label, frozenset):
        return msgspec.json.encode(in_order(label)).decode()
    return f"{label:.15g}" if isinstance(label, float) else str(label)


def common_labels(
    columns: Sequence[tuple[Codes, Sequence[Any]]], order: Iterable[Any] | None = None
) -> tuple[list[Codes], list[Any]]:
    """Recode encoded columns to one list of labels, in which 1, 1.0 and "1" are the same."""
    seen = list(dict.fromkeys(chain.from_iterable(values for _, values in columns)))
    known = seen if order is None else list(dict.fromkeys(order))
    every = [*seen, *known] if str in set(map(type, chain(seen, known))) else []
    spelled = {as_text(value): value for value in every if isinstance(value, int | float)}
    names = list(dict.fromkeys(spelled.get(value, value) for value in known)) if spelled else known
    names = in_order(names) if order is None else names
    code_of = {name: code for code, name in enumerate(names)}
    recoded = []
    for codes, values in columns:
        if values == names:
            recoded.append(codes)
            continue
        places = [code_of.get(spelled.get(value, value), MISSING) for value in values]
        if MISSING in places:
            raise InputError(f"The label {values[places.index(MISSING)]!r} is not in the given order of labels.")
        recoded.append(np.array([*places, MISSING])[codes])
    return recoded, names


def _last_of_each(keys: Codes) -> Codes:
    """The last row of each key, in the keys' order."""
    rows = len(keys)
    if int(keys.max(initial=0)) * rows < 2**62:
        # Sorting keys that carry their row is several times faster than a stable argsort.
        ordered, row = np.divmod(np.sort(keys * rows + np.arange(rows)), rows or 1)
    else:
        row = np.argsort(keys, kind="stable")
        ordered = keys[row]
    last: Codes = row[np.diff(ordered, append=-1) != 0]
    return last
