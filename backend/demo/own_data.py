"""The user's own texts for the demo: a table with the columns `text` and `label`."""

import re
from pathlib import Path

from backend.demo.mails import Example
from backend.files.texts import read_labelled
from ls_bridge.errors import InputError


def read_examples(path: Path) -> list[Example]:
    """Rows without text are left out. Rows without a label become tasks that simulated annotators skip."""
    try:
        rows = read_labelled(path)
    except InputError as error:  # the demo has no flags for columns
        raise InputError(re.sub(r"(, or name one| Name the right one) with --\S+-column\.", "", str(error))) from error
    labels = sorted({label for _, label in rows if label})
    if len(labels) < 2:
        raise InputError(f"{path}: Its label column must hold 2 or more different labels, not {len(labels)}.")
    if variable := next((label for label in labels if "$" in label), None):
        raise InputError(f"{path}: Label Studio would take the $ in {variable!r} for a variable. Rename the label.")
    return [Example(text, (label,) if label else ()) for text, label in rows]
