"""A model's probabilities, from a table with a column of items and a column for each label."""

from pathlib import Path

from agreement.columns import roles
from agreement.files import cells, grid
from agreement.files.reader import blaming
from ls_bridge.errors import InputError


def read_probabilities(path: Path) -> dict[str, dict[str, float]]:
    with blaming(str(path)):
        columns = [column for column in grid.grid_of_bytes(grid.read_bytes(path)).columns if column.filled().any()]
        if len(columns) < 3:
            raise InputError("It needs a column of items and a column for each label.")
        items = columns.pop(roles([column.name for column in columns]).item or 0)
        rows: list[dict[str, float]] = [{} for _ in items.codes]
        for column in columns:
            for row, text in zip(rows, column.cells(), strict=True):
                if not cells.is_number(text):
                    raise InputError(f"{text!r} under {column.name!r} is not a probability.")
                row[cells.identifier(column.name)] = float(text.replace(",", "."))
    return dict(zip(map(cells.identifier, items.cells()), rows, strict=True))
