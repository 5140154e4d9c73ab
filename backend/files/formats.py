"""Rows as CSV, JSON Lines or a JSON list, a piece at a time, and a file that appears whole or not at all."""

import io
import secrets
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from agreement.report.spreadsheet import Cell, write_rows
from ls_bridge.errors import InputError

T = TypeVar("T")

_ROWS_AT_ONCE = 500
_encoder = msgspec.json.Encoder()


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    """A spreadsheet runs none of it. A cell that is a list or an object is JSON."""
    for piece in _pieces(chain([header], rows)):
        text = io.StringIO(newline="")
        # The header holds users' text too, so it goes as a row, after an empty one.
        write_rows((), ([_cell(value) for value in row] for row in piece), text)
        yield text.getvalue().removeprefix("\r\n").encode()


def json_lines_bytes(rows: Iterable[object]) -> Iterator[bytes]:
    return map(_encoder.encode_lines, _pieces(rows))


def json_list_bytes(rows: Iterable[object]) -> Iterator[bytes]:
    yield b"["
    for number, piece in enumerate(_pieces(rows)):
        yield (b",\n" if number else b"\n") + b",\n".join(map(_encoder.encode, piece))
    yield b"\n]\n"


def distinct_names(names: Iterable[str], taken: Iterable[str], prefix: str) -> list[str]:
    """
    >>> distinct_names(["text", "Source"], ["source"], "data.")
    ['text', 'data.Source']
    """
    used, found = {name.casefold() for name in taken}, []
    for name in names:
        free = name
        while free.casefold() in used:
            free = prefix + free
        used.add(free.casefold())
        found.append(free)
    return found


def write_whole(path: Path, pieces: Iterable[bytes]) -> None:
    """After any failure, an earlier file of that name is as it was."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not a file. Give --out a file's name.")
    draft = target.with_name(f".labelproof-{secrets.token_hex(4)}.part")
    try:
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                file.writelines(pieces)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}.") from error


def _cell(value: Any) -> Cell:
    if value is None or (isinstance(value, str | int | float) and not isinstance(value, bool)):
        return value
    return _encoder.encode(value).decode()


def _pieces(rows: Iterable[T]) -> Iterator[list[T]]:
    stream = iter(rows)
    while piece := list(islice(stream, _ROWS_AT_ONCE)):
        yield piece
