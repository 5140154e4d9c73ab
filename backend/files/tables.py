"""Finding the table of texts in a file, and its columns by their usual names."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path

from agreement.files import grid
from agreement.files.cells import folded
from agreement.files.reader import parse_file
from agreement.wording import listed
from ls_bridge.errors import InputError

# Narrower than the names in a table of answers: beside a text, `score` or `answer` is seldom its label.
TEXT = ("text", "sentence", "message", "content", "body", "comment", "review", "tweet", "utterance", "question")
LABEL = ("label", "goldlabel", "gold", "truelabel", "class", "category", "intent")
ITEM = ("item", "itemid", "id", "taskid")
_TITLE_ROWS = 20


def read_table(path: Path, names: Sequence[str]) -> grid.Grid:
    suffix = _suffix(path)
    if suffix in ("", ".csv", ".tsv", ".txt"):
        return _text_table(grid.decode(grid.read_bytes(path)), names, is_txt=suffix == ".txt")
    parsed = parse_file(path)
    assert isinstance(parsed, dict)  # only JSON gives anything else
    sheets = [sheet for sheet in parsed.values() if find_column(sheet, names)] or list(parsed.values())[:1]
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
    has_more = names[0] in found or not found.isdisjoint((*LABEL, *ITEM))
    return len(cells) > 1 and has_more and not found.isdisjoint(names)


def _lone_column(name: str, lines: Iterable[str], *, header_row: int, quoted: bool) -> grid.Grid:
    csv.field_size_limit(grid.LARGEST_FILE)
    rows = csv.reader(lines, delimiter="\0", strict=True) if quoted else ([line] for line in lines)
    try:
        table = grid.grid_of_rows(chain([[name]], rows))
    except csv.Error as error:
        raise InputError("A quotation mark is not closed. For one text on each line, name the file .txt.") from error
    return grid.Grid(table.columns, table.rows + header_row - 1)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name))


def names_for(chosen: str | None, usual: Sequence[str]) -> Sequence[str]:
    return [_plain(chosen)] if chosen else [*usual, *(f"{name}s" for name in usual)]


def find_column(table: grid.Grid, names: Sequence[str]) -> grid.Column | None:
    for name in names:
        if len(found := [column for column in table.columns if _plain(column.name) == name]) > 1:
            raise InputError(f"Two columns are named {found[0].name!r}. Rename one.")
        if found:
            return found[0]
    return None


def is_json(path: Path) -> bool:
    return _suffix(path) in (".json", ".jsonl", ".ndjson")


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def no_column(field: str, names: Sequence[str], flag: str = "--text-column") -> InputError:
    found = listed([repr(name[:40]) for name in names], 20)
    return InputError(f"It has no column named {field!r}, only {found}. Name the right one with {flag}.")
