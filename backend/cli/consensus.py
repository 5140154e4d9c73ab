"""`labelproof consensus`: one label for each item."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from backend.cli.agree import (
    ConfigFile,
    ControlName,
    GeometryOption,
    SimilarityOption,
    Threshold,
    check_outputs,
    written,
)
from ls_bridge.errors import InputError

if TYPE_CHECKING:
    from agreement.study import Drawing

_UNSURE = 0.7


def consensus(
    files: Annotated[list[Path], typer.Argument(help="Label Studio exports, tables (CSV, TSV, xlsx), or COCO.")],
    out: Annotated[Path, typer.Option(help="Where to write item, label and confidence as CSV, or regions as JSON.")],
    method: Annotated[Literal["model", "majority"], typer.Option(help="The model learns whom to trust.")] = "model",
    confusions: Annotated[Path | None, typer.Option(help="Write each annotator's confusion matrix, as CSV.")] = None,
    probabilities: Annotated[Path | None, typer.Option(help="A classifier's probabilities, as one more voter.")] = None,
    config: ConfigFile = None,
    control: ControlName = None,
    similarity: SimilarityOption = None,
    threshold: Threshold = None,
    geometry: GeometryOption = None,
) -> None:
    """Settle on one label for each item, with the chance that it is right; or on one region for each object."""
    from agreement import voting
    from agreement.answers import as_text
    from agreement.files import read_files
    from agreement.files.probabilities import read_probabilities
    from agreement.report.spreadsheet import write_rows
    from agreement.wording import counted, listed

    check_outputs([out, confusions], [*files, probabilities, config])
    study = read_files(*files, config=config, control=control, geometry=geometry, old_votes=False)
    study = study.matched(similarity, threshold, None)
    if len(names := [repr(part.name) for parts in (study.questions, study.drawings) for part in parts]) > 1:
        raise InputError(f"There are answers for {listed(names, 20)}. Choose one with --control.")
    if study.drawings:
        if confusions or probabilities:
            raise InputError("--confusions and --probabilities are for labels of whole tasks, and these are regions.")
        _write_fused(study.drawings[0], out)
        return
    if not study.questions:
        reasons = " ".join(f"{other.name!r}: {other.reason}" for other in study.unscored)
        raise InputError(f"There is no control to find a consensus on. {reasons}")
    found = voting.consensus(
        study.questions[0].answers,
        method=method,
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


def _write_fused(drawing: "Drawing", out: Path) -> None:
    import msgspec

    from agreement.regions import fuse
    from agreement.wording import counted

    if drawing.write is None:
        raise InputError("Regions are fused from Label Studio's full JSON export or from COCO. Give one of those.")
    if out.suffix.lower() != ".json":
        raise InputError("Fused regions are written as JSON, so give --out a name that ends in .json.")
    fused = fuse(drawing.regions, similarity=drawing.similarity, threshold=drawing.threshold)
    with written(out) as file:
        file.write(msgspec.json.encode(drawing.write(fused)).decode())
    typer.echo(f"Wrote {counted(len(fused), 'region')} to {out}.")
    if tied := sum(region.support == 0.5 for region in fused):
        typer.echo(f"Only half of the annotators drew {tied:,} of them (score 0.5): review those.")
