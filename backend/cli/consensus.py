"""`labelproof consensus`: one label for each item."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from backend.cli.agree import ConfigFile, ControlName, check_outputs, written
from ls_bridge.errors import InputError

_UNSURE = 0.7


class MethodName(StrEnum):
    MODEL = "model"
    MAJORITY = "majority"


def consensus(
    files: Annotated[list[Path], typer.Argument(help="Label Studio exports, or tables (CSV, TSV, xlsx).")],
    out: Annotated[Path, typer.Option(help="Where to write item, label and confidence, as CSV.")],
    method: Annotated[MethodName, typer.Option(help="The model learns whom to trust.")] = MethodName.MODEL,
    confusions: Annotated[Path | None, typer.Option(help="Write each annotator's confusion matrix, as CSV.")] = None,
    probabilities: Annotated[Path | None, typer.Option(help="A classifier's probabilities, as one more voter.")] = None,
    config: ConfigFile = None,
    control: ControlName = None,
) -> None:
    """Settle on one label for each item, with the chance that it is right."""
    from agreement import voting
    from agreement.answers import as_text
    from agreement.files import read_files
    from agreement.files.probabilities import read_probabilities
    from agreement.report.spreadsheet import write_rows
    from agreement.wording import counted, listed

    check_outputs([out, confusions], [*files, probabilities, config])
    study = read_files(*files, config=config, control=control)
    if len(study.questions) > 1:
        names = listed([repr(question.name) for question in study.questions], 20)
        raise InputError(f"There are answers for {names}. Choose one with --control.")
    if not study.questions:
        reasons = " ".join(f"{other.name!r}: {other.reason}" for other in study.unscored)
        raise InputError(f"There is no control to find a consensus on. {reasons}")
    found = voting.consensus(
        study.questions[0].answers,
        method="majority" if method is MethodName.MAJORITY else "model",
        probabilities=read_probabilities(probabilities) if probabilities else None,
    )
    with written(out) as file:
        rows = zip(found.items, map(as_text, found.labels), found.confidence.round(4).tolist(), strict=True)
        write_rows(("item", "label", "confidence"), rows, file)
    if confusions:
        cells = (
            (name, as_text(true), as_text(given), count)
            for name, matrix in found.confusions.items()
            for (true, given), count in matrix.items()
        )
        with written(confusions) as file:
            write_rows(("annotator", "consensus", "answer", "count"), cells, file)
    typer.echo(f"Wrote {counted(len(found.items), 'label')} to {out}.")
    if unsure := int((found.confidence < _UNSURE).sum()):
        typer.echo(f"Confidence is below {_UNSURE} on {counted(unsure, 'item')}: review those, or get another answer.")
