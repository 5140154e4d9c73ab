"""A file as cells of text, whichever way it was saved."""

import codecs
import csv
import gzip
import io
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import msgspec
import numpy as np
from numpy.typing import NDArray

from agreement.columns import roles
from ls_bridge.errors import InputError

LARGEST_FILE = 2**30
LARGEST_JSON = 4 * 2**30  # an export spends two kilobytes on a task with two choices
MOST_COLUMNS = 100_000
MOST_CELLS = 100_000_000  # as in the library that reads workbooks

_SEPARATORS = ",;\t|"
_BYTES_AT_ONCE = 2**22
_HEAD_ROWS = 60
_CELLS_AT_ONCE = 20_000


class Column(NamedTuple):
    """Each cell as a place in `texts`, so that a million cells are cleaned by cleaning their few distinct texts."""

    name: str
    codes: NDArray[np.int32]
    texts: list[str]

    def cells(self) -> list[str]:
        return [self.texts[code] for code in self.codes.tolist()]

    def filled(self) -> NDArray[np.bool_]:
        return self.codes > 0

    def where(self, keep: NDArray[np.bool_]) -> "Column":
        return self._replace(codes=self.codes[keep])

    def part(self, rows: NDArray[np.int64]) -> "Column":
        """These rows, with only their own texts."""
        used, codes = np.unique(np.append(0, self.codes[rows]), return_inverse=True)
        return Column(self.name, codes[1:].astype(np.int32), [self.texts[code] for code in used.tolist()])


@dataclass(frozen=True)
class Grid:
    """The columns under a header, less empty rows. `rows` holds each row's number in the file."""

    columns: Sequence[Column]
    rows: NDArray[np.int64]

    def where(self, keep: NDArray[np.bool_]) -> "Grid":
        return Grid([column.where(keep) for column in self.columns], self.rows[keep])


def read_bytes(path: Path, limit: int = LARGEST_FILE) -> bytes:
    is_packed, content = path.suffix.lower() == ".gz", io.BytesIO()
    try:
        if (_unpacked_size(path, limit) if is_packed and path.is_file() else path.stat().st_size) <= limit:
            with gzip.open(path) if is_packed else path.open("rb") as file:
                while content.tell() <= limit:  # a pipe does not tell its size
                    if not content.write(file.read(_BYTES_AT_ONCE)):
                        return content.getvalue()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"It can't be read: {getattr(error, 'strerror', None) or error}.") from error
    raise _too_large(limit)


def checked_text(content: bytes) -> memoryview:
    """UTF-8 bytes, less a byte-order mark. As a string, one emoji would make them four times as large."""
    view, done = memoryview(content), 0
    try:
        while done < len(view):
            stop = done + _BYTES_AT_ONCE
            done += codecs.utf_8_decode(view[done:stop], "strict", stop >= len(view))[1]
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, done + error.start) + 1
        raise InputError(f"Line {line} is not UTF-8 text. Save the file as “CSV UTF-8”, or as xlsx.") from error
    return view[len(codecs.BOM_UTF8) :] if content.startswith(codecs.BOM_UTF8) else view


def decode(content: bytes) -> str:
    return str(checked_text(content), "utf-8")


def grid_of_text(text: str) -> Grid:
    return grid_of_bytes(text.encode())


def grid_of_bytes(content: bytes) -> Grid:
    checked_text(content)
    if b"\0" in content:
        raise InputError("It is not UTF-8 text. Save the file as “CSV UTF-8”, or as xlsx.")
    csv.field_size_limit(LARGEST_FILE)
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline="")
    head = list(islice(lines, _HEAD_ROWS))
    separator = max(_SEPARATORS, key=lambda separator: _regularity(head, separator))
    reader = csv.reader(chain(head, lines), delimiter=separator, skipinitialspace=True, strict=separator != "\t")
    try:
        return grid_of_rows(reader)
    except csv.Error as error:
        raise InputError(
            f"A quotation mark is not closed, or stands inside a cell, by line {reader.line_num}."
        ) from error


def grids_of_workbook(content: bytes) -> Iterator[tuple[str, Grid]]:
    """The sheets that hold anything, with their names."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if sum(part.file_size for part in ZipFile(io.BytesIO(content)).infolist()) > LARGEST_FILE:
            raise _too_large(LARGEST_FILE)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.height:
                yield (
                    name,
                    grid_of_rows(
                        # One stray cell far down the sheet makes a million empty rows.
                        list(map(_text, row)) if row.count("") < len(row) else ()
                        for row in sheet.iter_rows()
                    ),
                )
    except (BadZipFile, CalamineError) as error:
        raise InputError(f"It is not a workbook that can be read ({error}). Save it again as xlsx.") from error


def grid_of_records(entries: Sequence[msgspec.Raw]) -> Grid:
    """JSON objects as rows. A cell that is a list or an object stays JSON, as in Label Studio's CSV."""
    header = list(dict.fromkeys(chain.from_iterable(map(msgspec.json.Decoder(dict[str, msgspec.Raw]).decode, entries))))
    _check_size(len(entries), len(header))
    records = map(msgspec.json.Decoder(dict[str, Any]).decode, entries)
    return _grid(header, ([_text(record.get(name)) for name in header] for record in records), first_row=1)


def grid_of_rows(rows: Iterable[Sequence[str]]) -> Grid:
    rows = iter(rows)
    head = list(islice(rows, _HEAD_ROWS))
    if not any(cell.strip() for row in head for cell in row):
        raise InputError("It is empty.")
    _check_size(len(head), max(map(len, head)))
    top = _header_row(head)
    return _grid(head[top], chain(head[top + 1 :], rows), first_row=top + 2)


def _unpacked_size(path: Path, limit: int) -> int:
    """Counted with nothing kept, and no further than the limit."""
    with gzip.open(path) as file:
        return file.seek(limit + 1)


def _check_size(rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise InputError(
            f"It has over {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells, counting empty ones. "
            "Give it the three columns item, annotator and label."
        )


def _too_large(limit: int) -> InputError:
    remedy = (
        "Export it as CSV, or read the project with --project N"
        if limit == LARGEST_JSON
        else "Keep only what is needed"
    )
    return InputError(f"It holds more than {limit // 2**30} GB. {remedy}.")


def _text(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, list | dict):
        return msgspec.json.encode(cell).decode()
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _regularity(lines: Sequence[str], separator: str) -> tuple[int, int]:
    """How well a separator cuts these lines into rows of one width."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if len(row) > 1)
    width, rows = max(widths.items(), key=lambda entry: entry[1], default=(0, 0))
    return widths.total() + rows, width


def _header_row(head: Sequence[Sequence[str]]) -> int:
    """The first row that is as wide as the table; above it there may be a title."""
    filled = [[place for place, cell in enumerate(row) if cell.strip()] for row in head]
    widths = sorted(len(places) for places in filled if places)
    for top, (row, places) in enumerate(zip(head, filled, strict=True)):
        named = sum(place is not None for place in roles(row))
        if named > 1 or (named and len(places) > 2):
            return top
    usual = widths[len(widths) * 3 // 4]
    # A data frame's index has no name, so a header may lack its first cell.
    return next(top for top, places in enumerate(filled) if places and len(places) + (places[0] == 1) >= usual)


def _grid(header: Sequence[str], rows: Iterator[Sequence[str]], first_row: int) -> Grid:
    coders: list[defaultdict[str, int]] = []
    parts: list[list[NDArray[np.int32]]] = []
    height = 0
    while chunk := list(islice(rows, max(200, _CELLS_AT_ONCE // (len(header) + 1)))):
        width = max(len(header), len(coders), *map(len, chunk))
        _check_size(height + len(chunk), width)
        while len(coders) < width:
            coders.append(defaultdict(count(1).__next__, {"": 0}))
            parts.append([np.zeros(height, dtype=np.int32)])
        empty = np.zeros(len(chunk), dtype=np.int32)
        for coder, part, cells in zip_longest(coders, parts, zip_longest(*chunk, fillvalue="")):
            part.append(np.fromiter(map(coder.__getitem__, cells), np.int32, len(chunk)) if cells else empty)
        height += len(chunk)
    names = [name.strip(" \t\ufeff\xa0") for name in header]
    found = [
        _trimmed(name, part, coder)
        for name, part, coder in zip(chain(names, [""] * len(parts)), parts, coders, strict=False)
    ]
    keep, repeats_header = np.zeros(height, dtype=bool), np.ones(height, dtype=bool)
    for column in found:
        keep |= column.filled()
        repeats_header &= column.codes == (column.texts.index(column.name) if column.name in column.texts else -1)
    # Files joined end to end repeat their header.
    if any(place is not None for place in roles(names)):
        keep &= ~repeats_header
    grid = Grid(found, np.arange(height) + first_row).where(keep)
    for column in grid.columns[len(header) :]:
        if column.filled().any():
            raise InputError(
                f"Row {grid.rows[column.filled().argmax()]} has more cells than the header. "
                "Put quotation marks around a cell that holds the separator."
            )
    return grid


def _trimmed(name: str, parts: Sequence[NDArray[np.int32]], texts: Iterable[str]) -> Column:
    coder: defaultdict[str, int] = defaultdict(count().__next__)  # "" comes first, so empty cells stay at 0
    places = np.array([coder[text.strip().lstrip("\ufeff")] for text in texts], dtype=np.int32)
    return Column(name, places[np.concatenate(parts)], list(coder))
