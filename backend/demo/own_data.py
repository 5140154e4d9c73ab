"""The user's own texts for the demo: a table with the columns `text` and `label`."""

from collections import Counter
from pathlib import Path

from agreement.columns import roles
from agreement.files import cells, grid
from backend.demo.mails import Example
from ls_bridge.errors import InputError

_MOST_LABELS = 500


def read_examples(path: Path) -> list[Example]:
    """Rows without text are left out. Rows without a label become tasks that simulated annotators skip."""
    try:
        return _examples(grid.grid_of_text(grid.decode(grid.read_bytes(path))))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _examples(table: grid.Grid) -> list[Example]:
    names = [cells.folded(column.name) for column in table.columns]
    label_place = roles(names).label
    if "text" not in names or label_place is None:
        found = ", ".join(repr(column.name) for column in table.columns)
        raise InputError(f"It needs a column named 'text' and one named 'label'. Its columns are {found}.")
    columns = table.columns[names.index("text")].cells(), table.columns[label_place].cells()
    rows = [(text, label) for text, label in zip(*columns, strict=True) if text]
    spelling = cells.usual_spellings(Counter(label for _, label in rows if label))
    labels = set(spelling.values())
    if not 2 <= len(labels) <= _MOST_LABELS:
        raise InputError(f"Its label column must hold from 2 to {_MOST_LABELS} different labels, not {len(labels)}.")
    if variable := next((label for label in sorted(labels) if "$" in label), None):
        raise InputError(f"Label Studio would take the $ in the label {variable!r} for a variable. Rename the label.")
    return [Example(text, (spelling[label],) if label else ()) for text, label in rows]
