"""Which cells of a table are items, annotators and labels: long form, wide form, or one annotator's own file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agreement import columns
from agreement.coding import distinct
from agreement.files import cells
from agreement.files.grid import Column, Grid
from agreement.wording import listed
from ls_bridge.errors import InputError

_HOW = "Give it a header with the columns item, annotator and label, or with item and a column for each annotator."


class Block(NamedTuple):
    """Answers to one question, as three columns of one length."""

    question: str
    item: Column
    annotator: Column
    label: Column


@dataclass(frozen=True)
class Layout:
    blocks: Sequence[Block]
    note: str
    numbered_rows: int | None = None
    """Set where nothing names the items, which are then known by their row."""


def layout(grid: Grid, owner: str) -> Layout:
    """`owner` is the annotator of a table that names none."""
    table = [column for column in grid.columns if column.name or column.filled().any()]
    if not len(grid.rows):
        raise InputError("It has no rows under its header.")
    places = columns.roles([column.name for column in table])
    item, annotator, _ = (None if place is None else table[place] for place in places)
    rest = [column for column in table if column is not item and column is not annotator]
    if annotator is not None and item is None and places.label is None and _all_differ(annotator):
        return _row_for_each_annotator(grid, annotator, rest)
    if annotator is None or (
        places.label is None and (item is None or _all_differ(item)) and _fits_in(annotator, rest)
    ):
        return _wide(grid, item, [column for column in table if column is not item], owner)
    if item is None:
        others = [column for column in rest if column.name and not columns.is_label(column.name)]
        if len(others) != 1 or places.label is None:
            raise InputError(f"It has the column {annotator.name!r} but none for the item. {_HOW}")
        item, rest = others[0], [column for column in rest if column is not others[0]]
    return _long(grid, item, annotator, rest)


def _long(grid: Grid, item: Column, annotator: Column, rest: Sequence[Column]) -> Layout:
    question = next((column for column in rest if columns.is_question(column.name)), None)
    rest = [column for column in rest if column.name and column is not question]
    named = [rest[place] for place in columns.label_columns([column.name for column in rest])]
    labels = named or [column for column in rest if not columns.is_aside(column.name)]
    if not labels:
        raise InputError(f"It has no column of labels. {_HOW}")
    _check_names(labels)
    blocks = []
    for label in labels:
        _check_filled(grid, label, item, annotator)
        name = label.name if len(labels) > 1 or not named else "label"
        if question is None:
            blocks.append(Block(name, item, annotator, label))
            continue
        _check_filled(grid, label, question)
        for code in np.unique(question.codes[label.filled()]):
            parts = (column._replace(codes=column.codes[question.codes == code]) for column in (item, annotator, label))
            blocks.append(Block(question.texts[code] + (f" {name}" if len(labels) > 1 else ""), *parts))
    return Layout(
        blocks, f"Items are from {item.name!r}, annotators from {annotator.name!r}, labels from {_names(labels)}."
    )


def _wide(grid: Grid, item: Column | None, rest: Sequence[Column], owner: str) -> Layout:
    if item is None and len(rest) > 1 and _names_items(rest[0], rest[1:]):
        item, rest = rest[0], rest[1:]
    people = [column for column in rest if column.name and not columns.is_aside(column.name) and column.filled().any()]
    if _lacks_header(item, people):
        raise InputError(f"Its first row holds labels, not the names of columns. {_HOW}")
    if len(people) > 1:
        alike = _alike(people)
        people = alike or [people[place] for place in columns.label_columns([column.name for column in people])][:1]
    if not people:
        raise InputError(f"No two of its columns use the same labels, and none is named as the labels. {_HOW}")
    _check_names(people)
    rows = len(grid.rows)
    items = item or Column("row", np.arange(1, rows + 1, dtype=np.int32), ["", *map(str, range(1, rows + 1))])
    if len(people) > 1:
        _check_not_long(items, people, numbered=item is None)
    blocks = []
    for column in people:
        _check_filled(grid, column, items)
        filled = column.filled()
        person = _constant(column.name if len(people) > 1 else owner, int(filled.sum()))
        blocks.append(
            Block(
                "label", items._replace(codes=items.codes[filled]), person, column._replace(codes=column.codes[filled])
            )
        )
    source = "Each row is an item" if item is None else f"Items are from {item.name or 'the first column'!r}"
    unused = [column for column in rest if column.name and not any(column is person for person in people)]
    note = f"{source}, labels from {_names(people)}." + (f" Not used: {_names(unused)}." if unused else "")
    return Layout(blocks, note, rows if item is None else None)


def _row_for_each_annotator(grid: Grid, annotator: Column, rest: Sequence[Column]) -> Layout:
    items = [column for column in rest if column.name and not columns.is_aside(column.name)]
    _check_names(items)
    blocks = [Block("label", _constant(column.name, len(grid.rows)), annotator, column) for column in items]
    return Layout(blocks, f"Each row is an annotator, from {annotator.name!r}, and each other column an item.")


def _constant(text: str, rows: int) -> Column:
    return Column("", np.ones(rows, dtype=np.int32), ["", text])


def _names(some: Sequence[Column]) -> str:
    return listed([repr(column.name) for column in some])


def _used(column: Column) -> list[str]:
    return [column.texts[code] for code in np.flatnonzero(np.bincount(column.codes)) if code]


def _vocabulary(column: Column) -> set[str]:
    return set(map(cells.folded, _used(column)))


def _lacks_header(item: Column | None, people: Sequence[Column]) -> bool:
    if item is not None and columns.is_aside(item.name):
        return False
    return bool(people) and all(cells.folded(column.name) in _vocabulary(column) for column in people)


def _all_differ(column: Column) -> bool:
    return len(_used(column)) == int(column.filled().sum())


def _fits_in(column: Column, others: Sequence[Column]) -> bool:
    """Whether a column headed like "expert" holds that person's labels, and not the names of people."""
    own = _vocabulary(column)
    return len(own) > 1 and any(own & _vocabulary(other) for other in others)


def _names_items(first: Column, others: Sequence[Column]) -> bool:
    if not first.name:
        return True
    texts = _used(first)
    if len(texts) < 0.5 * len(first.codes) or not first.filled().all():
        return False
    if all(map(str.isdigit, texts)) and _all_differ(first) and list(map(int, texts)) == sorted(map(int, texts)):
        return len(others) > 1 or columns.is_label(others[0].name)
    return not any(first is column for column in _alike([first, *others])) or (
        _all_differ(first) and all(2 * len(_used(other)) < len(texts) for other in others)
    )


def _alike(candidates: Sequence[Column]) -> list[Column]:
    """The columns that share a label with another, or that all hold measurements or lists."""
    words = [_vocabulary(column) for column in candidates]
    kinds = [
        {"(list)"}
        if all(word.startswith("[") for word in own)
        else {"(fraction)"}
        if all(map(cells.is_number, own)) and not all(map(str.isdigit, own))
        else set()
        for own in words
    ]
    uses = Counter(word for own, kind in zip(words, kinds, strict=True) for word in own | kind)
    return [
        column
        for column, own, kind in zip(candidates, words, kinds, strict=True)
        if any(uses[word] > 1 for word in own | kind)
    ]


def _check_names(some: Sequence[Column]) -> None:
    for name, uses in Counter(cells.folded(column.name) for column in some).items():
        if uses > 1:
            raise InputError(f"Two columns are named {name!r}. Give each its own name.")


def _check_filled(grid: Grid, label: Column, *others: Column) -> None:
    for column in others:
        if (blank := label.filled() & ~column.filled()).any():
            raise InputError(
                f"Row {grid.rows[blank.argmax()]} has a label but nothing under {column.name or 'the first column'!r}. "
                "Fill it in, or remove the row."
            )


def _check_not_long(items: Column, people: Sequence[Column], *, numbered: bool) -> None:
    """A long table with unusual column names must not pass as a wide one."""
    if numbered:
        sizes = sorted(len(_used(column)) for column in people)
        if len(people) == 3 and sizes[2] > max(10, 4 * sizes[0]) and all(column.filled().all() for column in people):
            raise InputError(f"Its columns {_names(people)} hold different kinds of values. {_HOW}")
        return
    named = len(_used(items))
    for column in people:
        filled = column.filled()
        versions = distinct(items.codes[filled].astype(np.int64) * len(column.texts) + column.codes[filled])[0]
        if len(versions) > 1.25 * named + 1:
            raise InputError(f"Items repeat under {items.name!r}, but no column is named as the annotator. {_HOW}")
