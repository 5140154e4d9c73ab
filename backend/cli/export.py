"""`labelproof export`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from backend.cli.options import DataDir, ProjectId
from backend.cli.projects import open_project
from backend.cli.terminal import plain
from ls_bridge.errors import InputError

if TYPE_CHECKING:
    from backend.desk import Desk
    from backend.workflow.export import Format


class FormatName(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    JSON = "json"


FormatOption = Annotated[
    FormatName | None,
    typer.Option("--format", case_sensitive=False, help="json is Label Studio's.", show_default="by the suffix"),
]


def export(
    project: ProjectId,
    out: Annotated[Path, typer.Option(help="The file to write: .csv, .jsonl, or .json for Label Studio.")],
    kind: FormatOption = None,
    model_labels: Annotated[
        bool, typer.Option("--model-labels", help="Add the model's labels for the remaining tasks, marked as such.")
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Write the final data set: one answer for each task, with its source, confidence, and train or test."""
    from backend.files.formats import write_whole
    from backend.workflow.data_set import DataSet
    from backend.workflow.export import export_bytes

    chosen = format_of(out, kind)
    desk = open_project(project, data_dir)
    check_out(out, desk)
    data_set = DataSet(desk, model_labels=model_labels)
    write_whole(out, export_bytes(data_set, chosen))
    first, *rest = data_set.notes()
    for note in (f"Wrote {out}, with {first}", *rest):
        print(plain(note))


def format_of(out: Path | None, kind: FormatName | None) -> "Format":
    name = kind or (out.suffix.lower().removeprefix(".").replace("ndjson", "jsonl") if out else FormatName.CSV)
    if name not in tuple(FormatName):
        raise InputError(f"The name {out} doesn't tell the format. End it in .csv, .jsonl or .json, or give --format.")
    return cast("Format", str(name))


def check_out(out: Path, desk: "Desk", *inputs: Path) -> None:
    from backend.cli.agree import check_outputs
    from backend.settings import SETTINGS_FILE

    check_outputs([out], [SETTINGS_FILE, *inputs])
    if (
        out.resolve().is_relative_to(desk.folder.path.resolve())
        and out.exists()
        and out.suffix[1:] not in tuple(FormatName)
    ):
        raise InputError(f"{out} belongs to the data folder. Choose another name for the output.")
