"""The one reader of users' texts: from a table, from tasks as JSON, or from a file with one on each line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from agreement.files import grid
from agreement.files.cells import folded, identifier, usual_spellings
from agreement.files.reader import blaming, parse_file
from agreement.wording import listed
from backend.weak.texts import Row, Texts
from ls_bridge.columns import PREFIX
from ls_bridge.config import Choice
from ls_bridge.errors import InputError
from ls_bridge.results import shown_text

# Narrower than the names in a table of answers: beside a text, `score` or `answer` is seldom its label.
_TEXT = ("text", "sentence", "message", "content", "body", "comment", "review", "tweet", "utterance", "question")
_LABEL = ("label", "goldlabel", "gold", "truelabel", "class", "category", "intent")
_ITEM = ("item", "itemid", "id", "taskid")
_MOST_LABELS = 500
_TITLE_ROWS = 20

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
        return _texts(_table(path, _names(text_column, _TEXT)), labels, text_column, label_column)


def read_items(path: Path, fields: Sequence[str], text_column: str | None = None) -> list[Item]:
    """`fields` are those that the project shows. A lone one may also go by a usual name for a text."""
    with blaming(str(path)):
        wanted = [text_column] if text_column else fields
        read = _from_json if _suffix(path) in (".json", ".jsonl", ".ndjson") else _from_table
        items = read(path, wanted, _TEXT if len(wanted) == 1 and not text_column else ())
        if not any(item.text for item in items):
            raise InputError("It holds no texts.")
        return items


def _table(path: Path, names: Sequence[str]) -> grid.Grid:
    suffix = _suffix(path)
    if suffix in ("", ".csv", ".tsv", ".txt"):
        return _text_table(grid.decode(grid.read_bytes(path)), names, is_txt=suffix == ".txt")
    if not isinstance(parsed := parse_file(path), dict):
        raise InputError("It is an export, not a table of texts. Export as CSV, or give --project N.")
    sheets = [sheet for sheet in parsed.values() if _find(sheet, names)] or list(parsed.values())[:1]
    if len(sheets) != 1:
        raise InputError(f"It needs one sheet of texts, and has {len(sheets)}.")
    return sheets[0]


def _text_table(text: str, names: Sequence[str], *, is_txt: bool) -> grid.Grid:
    """In a lone column, commas and semicolons belong to the texts."""
    lines = io.StringIO(text, newline=None)
    head = [re.split("\t" if is_txt else r"[,;\t|]", line) for line in islice(lines, _TITLE_ROWS)]
    for number, cells in enumerate(head, 1):
        if any(_plain(cell) in names for cell in cells):
            # A title such as "Reviews" looks like the header of a lone column.
            if len(cells) > 1 or any(_is_header(later, names) for later in head[number:]):
                return grid.grid_of_text(text)
            rest = islice(io.StringIO(text, newline=None), number, None)
            return _lone_column(names[0], rest, header_row=number, quoted=not is_txt)
        if is_txt and "".join(cells).strip():
            return _lone_column(names[0], io.StringIO(text, newline=None), header_row=0, quoted=False)
    return grid.grid_of_text(text)


def _is_header(cells: Sequence[str], names: Sequence[str]) -> bool:
    """A text may start with "Question," too, so it takes a second usual name, or the first choice of name."""
    found = set(map(_plain, cells))
    has_more = names[0] in found or not found.isdisjoint((*_LABEL, *_ITEM))
    return len(cells) > 1 and has_more and not found.isdisjoint(names)


def _lone_column(name: str, lines: Iterable[str], *, header_row: int, quoted: bool) -> grid.Grid:
    csv.field_size_limit(grid.LARGEST_FILE)
    rows = csv.reader(lines, delimiter="\0", strict=True) if quoted else ([line] for line in lines)
    try:
        table = grid.grid_of_rows(chain([[name]], rows))
    except csv.Error as error:
        raise InputError("A quotation mark is not closed. For one text on each line, name the file .txt.") from error
    return grid.Grid(table.columns, table.rows + header_row - 1)


def _texts(table: grid.Grid, labels: Sequence[str], text_column: str | None, label_column: str | None) -> Texts:
    if not len(table.rows):
        raise InputError("It holds no texts.")
    texts, given = _find(table, _names(text_column, _TEXT)), _find(table, _names(label_column, _LABEL))
    if texts is None or (label_column and given is None):
        wanted, flag = (text_column or "text", "--text-column") if texts is None else (label_column, "--label-column")
        raise _no_field(str(wanted), [column.name for column in table.columns], flag)
    items, sources = _find(table, _ITEM), _find(table, ["source"])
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


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name))


def _names(chosen: str | None, usual: Sequence[str]) -> Sequence[str]:
    return [_plain(chosen)] if chosen else [*usual, *(f"{name}s" for name in usual)]


def _find(table: grid.Grid, names: Sequence[str]) -> grid.Column | None:
    for name in names:
        if len(found := [column for column in table.columns if _plain(column.name) == name]) > 1:
            raise InputError(f"Two columns are named {found[0].name!r}. Rename one.")
        if found:
            return found[0]
    return None


def _from_table(path: Path, fields: Sequence[str], usual: Sequence[str]) -> list[Item]:
    table = _table(path, _spellings(fields[0], usual))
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
    if column := _find(table, _spellings(field, usual)):
        return column
    raise _no_field(field, [column.name for column in table.columns])


def _spellings(field: str, usual: Sequence[str]) -> list[str]:
    return [*_names(field, ()), *_names(None, usual)]


def _from_json(path: Path, fields: Sequence[str], usual: Sequence[str]) -> list[Item]:
    text = grid.decode(grid.read_bytes(path)).strip()
    try:
        entries = [
            entry
            for value in msgspec.json.Decoder().decode_lines(text)
            for entry in (value if isinstance(value, list) else [value])
        ]
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"It is not valid JSON ({error}).") from error
    records: list[Any] = [{fields[0]: entry} if isinstance(entry, str) else entry for entry in entries]
    if not all(isinstance(record, dict) for record in records):
        raise InputError("It is JSON, but not a list of tasks or of rows.")
    inner = (record["data"] if isinstance(record.get("data"), dict) else record for record in records)
    rows = [{key: value for key, value in data.items() if not key.startswith(PREFIX)} for data in inner]
    keys = list(dict.fromkeys(key for row in rows for key in row))
    spelled = {key.strip().casefold(): key for key in keys}
    found = []
    for field in fields:
        names = [field, *(spelled[name] for name in (field.casefold(), *usual) if name in spelled)]
        if name := next((name for name in names if any(shown_text(row, [name]) for row in rows)), None):
            found.append(name)
        elif rows and field not in keys:
            raise _no_field(field, keys)
        else:
            found.append(field)
    return [Item(row, tuple(shown_text(row, [name]) for name in found)) for row in rows]


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _no_field(field: str, names: Sequence[str], flag: str = "--text-column") -> InputError:
    found = listed([repr(name[:40]) for name in names], 20)
    return InputError(f"It has no column named {field!r}, only {found}. Name the right one with {flag}.")
