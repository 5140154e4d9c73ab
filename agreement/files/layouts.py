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
from ls_bridge.exports import check_controls

_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}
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


def layout(grid: Grid, owner: str, *, among_others: bool) -> Layout:
    """`owner` is the annotator of a table that names none. `among_others` says that there are more tables."""
    grid = _without_totals(grid)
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
        rest = [column for column in table if column is not item]
        if (
            among_others
            and item is not None
            and len(named := columns.label_columns([column.name for column in rest])) == 1
        ):
            # One person's file may also hold what a model predicted, in the same labels.
            rest = [rest[named[0]]]
        return _wide(grid, item, rest, owner)
    if item is None:
        others = [column for column in rest if column.name and not columns.is_label(column.name)]
        if len(others) != 1 or places.label is None:
            raise InputError(f"It has the column {annotator.name!r} but none for the item. {_HOW}")
        item, rest = others[0], [column for column in rest if column is not others[0]]
    elif _all_differ(item) and len(_used(annotator)) > 1:
        # `id` may number the rows, while another column names the item.
        other = columns.roles([column.name for column in rest]).item
        if other is not None and not _all_differ(rest[other]):
            item = rest.pop(other)
    return _long(grid, item, annotator, rest)


def _without_totals(grid: Grid) -> Grid:
    """A spreadsheet often ends in a row of sums or means."""
    first = next((column for column in grid.columns if column.filled().any()), None)
    if first is None or first.texts[first.codes[-1]].casefold().rstrip(":") not in _TOTALS:
        return grid
    if (first.codes[:-1] == first.codes[-1]).any():
        return grid
    return _without_totals(grid.where(grid.rows < grid.rows[-1]))


def _long(grid: Grid, item: Column, annotator: Column, rest: Sequence[Column]) -> Layout:
    question = next((column for column in rest if columns.is_question(column.name)), None)
    rest = [column for column in rest if column.name and column is not question]
    named = [rest[place] for place in columns.label_columns([column.name for column in rest])]
    labels = named or [column for column in rest if not columns.is_aside(column.name)]
    if not labels:
        raise InputError(f"It has no column of labels. {_HOW}")
    _check_names(labels)
    check_controls(len(labels) * (len(_used(question)) if question else 1))
    blocks = []
    for label in labels:
        _check_filled(grid, label, item, annotator)
        name = label.name if len(labels) > 1 or not named else "label"
        if question is None:
            blocks.append(Block(name, item, annotator, label))
            continue
        _check_filled(grid, label, question)
        rows_of = np.split(np.argsort(question.codes, kind="stable"), np.cumsum(np.bincount(question.codes)))
        for code in np.unique(question.codes[label.filled()]):
            parts = (column.part(rows_of[code]) for column in (item, annotator, label))
            blocks.append(Block(question.texts[code] + (f" {name}" if len(labels) > 1 else ""), *parts))
    return Layout(
        blocks, f"Items are from {item.name!r}, annotators from {annotator.name!r}, labels from {_names(labels)}."
    )


def _wide(grid: Grid, item: Column | None, rest: Sequence[Column], owner: str) -> Layout:
    if item is None and len(rest) > 1 and _names_items(rest[0], rest[1:]):
        item, rest = rest[0], rest[1:]
    candidates = [column for column in rest if column.name and not columns.is_aside(column.name)]
    people = _annotators(item, [column for column in candidates if column.filled().any()])
    rows = len(grid.rows)
    if item is None:
        _check_one_kind(people)
        items = Column("row", np.arange(1, rows + 1, dtype=np.int32), ["", *map(str, range(1, rows + 1))])
    else:
        _check_one_row_each(item, candidates)
        items = item
    blocks = []
    for column in people:
        _check_filled(grid, column, items)
        filled = column.filled()
        person = _constant(column.name if len(people) > 1 else owner, int(filled.sum()))
        blocks.append(Block("label", items.where(filled), person, column.where(filled)))
    source = "Each row is an item" if item is None else f"Items are from {item.name or 'the first column'!r}"
    used = set(map(id, people))
    unused = [column for column in rest if column.name and id(column) not in used]
    note = f"{source}, labels from {_names(people)}." + (f" Not used: {_names(unused)}." if unused else "")
    return Layout(blocks, note, rows if item is None else None)


def _annotators(item: Column | None, candidates: Sequence[Column]) -> Sequence[Column]:
    """The columns of a wide table that hold people's labels."""
    if _lacks_header(item, candidates):
        raise InputError(f"Its first row holds labels, not the names of columns. {_HOW}")
    named = [candidates[place] for place in columns.label_columns([column.name for column in candidates])]
    people = candidates if len(candidates) == 1 else _alike(candidates) or named[:1]
    if not people:
        raise InputError(f"No two of its columns use the same labels, and none is named as the labels. {_HOW}")
    _check_names(people)
    return people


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
    labels = set().union(*map(_vocabulary, people))
    return bool(people) and all(cells.folded(column.name) in labels for column in people)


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
    is_numbering = all(map(str.isdecimal, texts)) and list(map(float, texts)) == sorted(map(float, texts))
    if is_numbering and _all_differ(first):
        return len(others) > 1 or columns.is_label(others[0].name)
    return not any(first is column for column in _alike([first, *others])) or (
        _all_differ(first) and all(2 * len(_used(other)) < len(texts) for other in others)
    )


def _alike(candidates: Sequence[Column]) -> list[Column]:
    """The columns that share a label with another, or that like another hold measurements or lists."""
    marks: list[set[object]] = []
    for words in map(_vocabulary, candidates):
        is_lists = all(word.startswith("[") for word in words)
        marks.append({*words, *([list] if is_lists else [float] if cells.are_measurements(words) else [])})
    uses = Counter(mark for own in marks for mark in own)
    return [column for column, own in zip(candidates, marks, strict=True) if any(uses[mark] > 1 for mark in own)]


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


def _check_one_kind(people: Sequence[Column]) -> None:
    """A long table of numbers with unusual column names must not pass as three annotators."""
    sizes = sorted(len(_used(column)) for column in people)
    if len(people) == 3 and sizes[2] > max(10, 4 * sizes[0]) and all(column.filled().all() for column in people):
        raise InputError(f"Its columns {_names(people)} hold different kinds of values. {_HOW}")


def _check_one_row_each(item: Column, others: Sequence[Column]) -> None:
    """A few corrected rows are normal in a wide table. Many mean a long one whose annotators we did not find."""
    items = len(_used(item))
    for column in others:
        filled = column.filled()
        versions = distinct(item.codes[filled].astype(np.int64) * len(column.texts) + column.codes[filled])[0]
        if len(versions) > 1.25 * items + 1:
            raise InputError(f"Items repeat under {item.name!r}, but no column is named as the annotator. {_HOW}")
