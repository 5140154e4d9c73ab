"""What `rules` and `llm` share: texts from a file or a project, their labels as CSV, and figures for a terminal."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ls_bridge.errors import InputError

if TYPE_CHECKING:
    from agreement import Estimate
    from agreement.report.spreadsheet import Cell
    from backend.settings import ProjectSettings, Settings
    from backend.weak.texts import Row, Texts

TextFile = Annotated[
    Path | None, typer.Argument(help="A table with a text column, tasks as JSON, or a .txt with a text on each line.")
]
MirroredProject = Annotated[
    int | None, typer.Option("--project", min=1, max=10**18, help="Read this project from the data folder instead.")
]
Labels = Annotated[str | None, typer.Option(help="All the labels of a file, with commas between.")]
TextColumn = Annotated[str | None, typer.Option(help="The file's column of texts.", show_default="text")]
LabelColumn = Annotated[str | None, typer.Option(help="The file's column of people's labels.", show_default="label")]


def read_texts(
    settings: "Settings",
    file: Path | None,
    project: int | None,
    *,
    labels: str | None,
    text_column: str | None,
    label_column: str | None,
    out: Path | None,
) -> tuple["Texts", "ProjectSettings"]:
    from backend.cli.agree import check_outputs
    from backend.settings import SETTINGS_FILE

    if (file is None) == (project is None):
        raise InputError("Give either a file or --project N.")
    own = settings.defaults if project is None else settings.of_project(project)
    named = [Path(name).expanduser() for name in (own.rules_file, own.llm_guidelines) if name]
    check_outputs([out], [file, SETTINGS_FILE, *named])
    if out and (out.is_dir() or not out.resolve().parent.is_dir()):
        raise InputError(f"{out} can't be written. Give --out a file's name, in a folder that exists.")
    if file is not None:
        from backend.files.texts import read_file

        names = [name.strip() for name in (labels or "").split(",") if name.strip()]
        return read_file(file, names, text_column, label_column), own
    if labels or text_column or label_column:
        raise InputError("A project has its own config, so leave out --labels, --text-column and --label-column.")
    from backend.data_folder import DataFolder
    from backend.store.database import open_existing_store
    from backend.weak.project_texts import read_project

    assert project is not None
    return read_project(open_existing_store(DataFolder.of(settings)), project, own), own


def settings_table(project: int | None) -> str:
    """Where in labelproof.toml the settings for these texts go."""
    return "defaults" if project is None else f"project.{project}"


def write_labels(out: Path, columns: Sequence[str], rows: Iterable[tuple["Row", Sequence["Cell"]]]) -> None:
    from agreement.report.spreadsheet import write_rows
    from backend.cli.agree import written

    with written(out) as stream:
        write_rows(("item", "text", *columns), ((row.item, row.text, *cells) for row, cells in rows), stream)


def figure(estimate: "Estimate", *, percent: bool = True) -> str:
    from agreement.wording import interval, number

    span = interval(estimate, percent)
    return number(estimate.value, percent) + (f" ({span})" if span else "")
