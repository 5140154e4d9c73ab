"""The one reader of users' texts: from a table, from tasks as JSON, or from a file with one on each line."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from agreement.files import grid
from agreement.files.cells import identifier, usual_spellings
from agreement.files.reader import blaming
from agreement.wording import listed
from backend.files.tables import ITEM, LABEL, TEXT, find_column, is_json, names_for, no_column, read_table
from backend.files.tasks import data_of, read_tasks, table_of_tasks
from backend.weak.texts import Row, Texts
from ls_bridge.config import Choice
from ls_bridge.errors import InputError
from ls_bridge.results import shown_text

_MOST_LABELS = 500

MACHINE = "model-labelled"
"""How the column `source` starts in what we write, so that those labels are never read back as a person's."""


class Item(NamedTuple):
    data: dict[str, Any]
    parts: tuple[str, ...]
    """What it holds for each field; empty where that is nothing."""

    @property
    def text(self) -> str:
        return "\n".join(filter(None, self.parts))


def read_labelled(path: Path, text_column: str | None = None, label_column: str | None = None) -> list[tuple[str, str]]:
    """Each text with its label, which is empty if it has none. Some text must have one."""
    texts = read_file(path, text_column=text_column, label_column=label_column)
    if not texts.choices:
        raise InputError(f"{path}: It holds no labels. Add a column named 'label', or name one with --label-column.")
    return [(row.text, "" if row.label is None else texts.choices[row.label].label) for row in texts.rows]


def read_file(
    path: Path, labels: Sequence[str] = (), text_column: str | None = None, label_column: str | None = None
) -> Texts:
    """Rows without text are left out. Without `labels`, the choices are those in the label column."""
    with blaming(str(path)):
        if is_json(path):
            table, controls = table_of_tasks(read_tasks(path, text_column or TEXT[0]))
            label_column = label_column or _answered(controls)
        else:
            table = read_table(path, names_for(text_column, TEXT))
        return _texts(table, labels, text_column, label_column)


def read_items(path: Path, fields: Sequence[str], text_column: str | None = None) -> list[Item]:
    """`fields` are those that the project shows. A lone one may also go by a usual name for a text."""
    with blaming(str(path)):
        wanted = [text_column] if text_column else fields
        read = _from_json if is_json(path) else _from_table
        items = read(path, wanted, TEXT if len(wanted) == 1 and not text_column else ())
        if not any(item.text for item in items):
            raise InputError("It holds no texts.")
        return items


def _answered(controls: Sequence[str]) -> str | None:
    """People's answers outrank a label in the tasks' data."""
    if len(controls) > 1:
        raise InputError(f"It has answers to {listed(list(map(repr, controls)))}. Name one with --label-column.")
    return next(iter(controls), None)


def _texts(table: grid.Grid, labels: Sequence[str], text_column: str | None, label_column: str | None) -> Texts:
    if not len(table.rows):
        raise InputError("It holds no texts.")
    texts, given = find_column(table, names_for(text_column, TEXT)), find_column(table, names_for(label_column, LABEL))
    if texts is None or (label_column and given is None):
        wanted, flag = (text_column or "text", "--text-column") if texts is None else (label_column, "--label-column")
        raise no_column(str(wanted), [column.name for column in table.columns], flag)
    items, sources = find_column(table, ITEM), find_column(table, ["source"])
    numbers, blank = table.rows.tolist(), [""] * len(table.rows)
    cells = zip(*(column.cells() if column else blank for column in (items, texts, given, sources)), strict=True)
    kept = [
        (identifier(item) or str(number), text, "" if source.startswith(MACHINE) else label)
        for number, (item, text, label, source) in zip(numbers, cells, strict=True)
        if text
    ]
    if not kept:
        raise InputError("It holds no texts.")
    spelling = usual_spellings(Counter(label for _, _, label in kept if label), labels)
    names = list(dict.fromkeys(labels)) or sorted(set(spelling.values()))
    if unknown := sorted(set(spelling.values()) - set(names)):
        raise InputError(f"Its label column holds {listed(list(map(repr, unknown)))}, which --labels does not list.")
    if len(names) > _MOST_LABELS:
        raise InputError(f"It has {len(names):,} different labels. If that is the wrong column, give --label-column.")
    places = {name: place for place, name in enumerate(names)}
    rows = [Row(item, text, places[spelling[label]] if label else None) for item, text, label in kept]
    return Texts(rows, tuple(Choice(name, name) for name in names), closed=bool(labels))


def _from_table(path: Path, fields: Sequence[str], usual: Sequence[str]) -> list[Item]:
    table = read_table(path, _spellings(fields[0], usual))
    if not len(table.rows):
        return []
    shown = [_column(table, field, usual) for field in fields]
    columns = [column for column in table.columns if column.name or column.filled().any()]
    names = [column.name for column in columns]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two columns are named {twice!r}. Rename one.")
    rows = zip(*(column.cells() for column in columns), strict=True)
    texts = zip(*(column.cells() for column in shown), strict=True)
    return [
        Item(dict(zip(names, row, strict=True)), tuple(map(str.strip, text)))
        for row, text in zip(rows, texts, strict=True)
    ]


def _column(table: grid.Grid, field: str, usual: Sequence[str]) -> grid.Column:
    if column := find_column(table, _spellings(field, usual)):
        return column
    raise no_column(field, [column.name for column in table.columns])


def _spellings(field: str, usual: Sequence[str]) -> list[str]:
    return [*names_for(field, ()), *names_for(None, usual)]


def _from_json(path: Path, fields: Sequence[str], usual: Sequence[str]) -> list[Item]:
    rows = list(map(data_of, read_tasks(path, fields[0])))
    keys = list(dict.fromkeys(key for row in rows for key in row))
    spelled = {key.strip().casefold(): key for key in keys}
    found = []
    for field in fields:
        names = [field, *(spelled[name] for name in (field.casefold(), *usual) if name in spelled)]
        if name := next((name for name in names if any(shown_text(row, [name]) for row in rows)), None):
            found.append(name)
        elif rows and field not in keys:
            raise no_column(field, keys)
        else:
            found.append(field)
    return [Item(row, tuple(shown_text(row, [name]) for name in found)) for row in rows]
