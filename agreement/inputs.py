"""Answers from lists, arrays and data frames."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from agreement.answers import Answers, Scale, checked, common_labels
from agreement.coding import encode
from agreement.columns import is_aside, roles
from ls_bridge.errors import InputError

Data = Any
"""`Answers`; a data frame or a dict of columns, long or wide; or rows, one for each item, with a label from each
annotator."""


def as_answers(data: Data, *, scale: Scale | None = None, order: Iterable[Any] | None = None) -> Answers:
    if isinstance(data, Answers):
        if order is not None:
            recoded, labels = common_labels([(data.label, data.labels)], order)
            data = replace(data, label=recoded[0], labels=labels, declared=True)
        answers: Answers = data if scale is None else replace(data, scale=checked(scale))
        return answers
    header, columns = _columns(data)
    item, annotator, label = roles(header)
    if item is not None and annotator is not None and label is not None:
        return Answers.from_columns(columns[item], columns[annotator], columns[label], scale=scale, order=order)
    if annotator is not None and label is not None:
        raise InputError("The table has columns for annotator and label but none for the item. Name that one 'item'.")
    if len({len(column) for column in columns}) > 1:
        raise InputError("The columns differ in length. Put None where an annotator gave no label.")
    people = [place for place, name in enumerate(header) if not is_aside(name)]
    rows = len(columns[0]) if columns else 0
    items = columns[item] if item is not None else data.index if hasattr(data, "iloc") else np.arange(rows)
    item_codes, item_names = encode(items)
    if len(item_names) < rows:
        item_codes, item_names = encode(np.arange(rows))
    codes, labels = common_labels([encode(columns[place]) for place in people])
    return Answers.from_codes(
        (np.tile(item_codes, len(people)), item_names),
        (np.repeat(np.arange(len(people)), rows), [header[place] for place in people]),
        (np.concatenate([np.zeros(0, dtype=np.int64), *codes]), labels),
        scale=scale,
        order=order,
    )


def _columns(data: Data) -> tuple[list[Any], list[Any]]:
    if hasattr(data, "columns") or isinstance(data, Mapping):
        header = list(data.columns if hasattr(data, "columns") else data)
        if len(set(header)) < len(header):
            raise InputError("Two columns have the same name. Give each its own.")
        return header, [data[name] for name in header]
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return list(range(data.shape[1])), list(data.T)
    rows = list(data) if isinstance(data, Iterable) else [data]
    if rows and all(isinstance(row, Mapping) for row in rows):
        header = list(dict.fromkeys(name for row in rows for name in row))
        return header, [[row.get(name) for row in rows] for name in header]
    if any(isinstance(row, str | bytes) or not isinstance(row, Sequence | np.ndarray) for row in rows):
        raise InputError("A table is needed: a row for each item, with a label from each annotator.")
    width = max(map(len, rows), default=0)
    return list(range(width)), [[row[place] if place < len(row) else None for row in rows] for place in range(width)]
