"""`labelproof predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from backend.cli.export import FormatOption, check_out, format_of
from backend.cli.options import DataDir, ProjectId
from backend.cli.progress import progress_bar
from backend.cli.projects import open_project
from backend.cli.terminal import plain
from ls_bridge.errors import InputError


def predict(
    file: Annotated[
        Path, typer.Argument(help="A table, tasks as JSON or JSON Lines, or a .txt with a text on each line.")
    ],
    project: ProjectId,
    out: Annotated[
        Path | None, typer.Option(help="The file to write: .csv, .jsonl or .json.", show_default="standard output")
    ] = None,
    kind: FormatOption = None,
    text_column: Annotated[
        str | None, typer.Option(help="The file's column of texts.", show_default="as in the project")
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Apply a project's model to new items, and give each a label and a confidence."""
    from agreement.wording import counted
    from backend.files.formats import write_whole
    from backend.files.texts import read_items
    from backend.learning.stored_model import StoredModel
    from backend.workflow.predictions import as_shown, prediction_bytes

    chosen = format_of(out, kind)
    desk = open_project(project, data_dir)
    if out:
        check_out(out, desk, file)
    model = StoredModel(desk)
    if not model.question.is_text:
        raise InputError("`predict` reads texts. Import new images into the project, and run `export --model-labels`.")
    items, failed = as_shown(desk, model.question, read_items(file, model.question.fields, text_column))
    with progress_bar("Texts", len(items), is_wanted=bool(out) or not sys.stdout.isatty()) as advance:
        pieces = prediction_bytes(model, items, chosen, advance)
        if out:
            write_whole(out, pieces)
        else:
            sys.stdout.buffer.writelines(pieces)
            sys.stdout.flush()
    blank = sum(not item.text for item in items)
    note = (
        f"Labelled {counted(len(items) - blank, 'item')} with a model that learnt from {counted(model.tasks, 'task')}."
    )
    note += f" No text, and so no label: {counted(blank, 'item')}." if blank else ""
    note += f" {counted(len(failed), 'link')} failed; the first {failed[0]}." if failed else ""
    print(plain(f"{note} Wrote {out}." if out else note), file=sys.stdout if out else sys.stderr)
