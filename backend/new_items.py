"""Items to predict for, from a table or from tasks as JSON."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from agreement.files import grid
from agreement.files.reader import blaming
from agreement.wording import listed
from backend.weak.file_texts import _TEXT, _find, _names, _table
from ls_bridge.columns import PREFIX
from ls_bridge.errors import InputError
from ls_bridge.results import shown_text


class Item(NamedTuple):
    data: dict[str, Any]
    text: str
    """Empty where the item has none."""


def read_items(path: Path, fields: Sequence[str], text_column: str | None = None) -> list[Item]:
    """`fields` are those that the project shows. A lone one may also go by a usual name for a text."""
    with blaming(str(path)):
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        wanted = [text_column] if text_column else fields
        read = _from_json if suffix in (".json", ".jsonl", ".ndjson") else _from_table
        items = read(path, wanted, _TEXT if len(wanted) == 1 and not text_column else ())
        if not any(item.text for item in items):
            raise InputError("It holds no texts.")
        return items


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
        Item(dict(zip(names, row, strict=True)), "\n".join(text).strip()) for row, text in zip(rows, texts, strict=True)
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
    return [Item(row, shown_text(row, found)) for row in rows]


def _no_field(field: str, names: Sequence[str]) -> InputError:
    found = listed([repr(name[:40]) for name in names], 20)
    return InputError(f"It has no column named {field!r}, only {found}. Name the right one with --text-column.")
