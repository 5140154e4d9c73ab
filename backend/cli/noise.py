"""`labelproof noise`: simulated annotators of boxes."""

from pathlib import Path
from typing import Annotated

import typer

from backend.cli.agree import check_outputs, written


def noise(
    clean: Annotated[Path, typer.Argument(help="The true boxes, as COCO.")],
    out: Annotated[Path, typer.Option(help="Where to write the simulated boxes, as multi-rater COCO.")],
    annotators: Annotated[int, typer.Option(help="How many annotators to simulate.")] = 3,
    strength: Annotated[float, typer.Option(help="0 is flawless, and 1 is as the fitted annotators were.")] = 1,
    fit: Annotated[Path | None, typer.Option(help="Multi-rater COCO whose errors to imitate.")] = None,
    proposals: Annotated[Path | None, typer.Option(help="A detector's boxes, as COCO, to draw ghosts from.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same boxes.")] = 0,
) -> None:
    """Simulate annotators who miss, split, misclass and misplace clean boxes."""
    import msgspec

    from agreement.files.coco import rated_coco
    from agreement.files.reader import collector_paused, read_boxes
    from agreement.regions.noise import fit_noise, simulate
    from agreement.wording import counted

    check_outputs([out], [clean, fit, proposals])
    truth = read_boxes(clean)
    simulated = simulate(
        truth.regions,
        annotators,
        strength=strength,
        model=fit_noise(read_boxes(fit).regions) if fit else None,
        proposals=read_boxes(proposals).regions if proposals else None,
        seed=seed,
    ).regions
    with written(out) as file, collector_paused():
        file.write(msgspec.json.encode(rated_coco(simulated, truth.frames)).decode())
    typer.echo(
        f"Wrote {counted(len(simulated.label), 'region')} by {counted(annotators, 'simulated annotator')} to {out}."
    )
