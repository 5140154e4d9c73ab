"""`labelproof simulate`: the learning curve that a labelled file would have given."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backend.cli.agree import check_outputs
from backend.cli.options import AsJson
from backend.cli.progress import progress_bar
from backend.cli.terminal import plain, print_json
from backend.cli.text_options import LabelColumn, TextColumn
from ls_bridge.errors import InputError

if TYPE_CHECKING:
    from active_learning.simulation import Point

_PICTURES = (".png", ".svg", ".pdf")


def simulate(
    pool: Annotated[Path, typer.Argument(help="Labelled texts to pick from: a table, or tasks as JSON.")],
    test: Annotated[Path, typer.Option(help="Another such file, to measure accuracy on.")],
    budget: Annotated[int, typer.Option(min=1, help="How many labels to train on.")],
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another run.")] = 0,
    plot: Annotated[Path | None, typer.Option(help="Draw the curves to a PNG, SVG or PDF file.")] = None,
    batch: Annotated[int | None, typer.Option(min=1, help="A fixed number of labels between two models.")] = None,
    encoder: Annotated[str | None, typer.Option(help="A hub name, a folder, or ngrams.")] = None,
    config: Annotated[Path | None, typer.Option(help="A labelling config, for its captions and hints.")] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    as_json: AsJson = False,
) -> None:
    """Replay labelproof's learner and queue on labelled texts, beside random order."""
    from active_learning import simulation
    from active_learning.encoders import find_encoder
    from agreement.wording import counted
    from backend.files.replay import read_trial
    from backend.settings import load_settings

    check_outputs([plot], [pool, test, config])
    if plot and (plot.suffix.lower() not in _PICTURES or not plot.resolve().parent.is_dir()):
        raise InputError("Give --plot a name that ends in .png, .svg or .pdf, in a folder that exists.")
    settings = load_settings(encoder=encoder)
    trial = read_trial(pool, test, config, text_column, label_column, settings.defaults.unclear_label)
    if budget > len(trial.pool):
        raise InputError(f"{pool} holds {counted(len(trial.pool), 'labelled text')}. Lower --budget to that or less.")
    source = find_encoder(settings.encoder)
    if source.problem:
        raise InputError(
            f"The encoder {settings.encoder} is no folder, and could not be downloaded from huggingface.co. "
            "Check its name, or give --encoder a folder or ngrams."
        )
    model = source.load(threads=os.cpu_count() or 1)
    for note in trial.notes:
        typer.echo(plain(note), err=True)
    if not as_json:
        typer.echo(plain(f"Encoding {counted(len(trial.pool) + len(trial.test), 'text')} with {source.name}…"))
    own = settings.defaults
    loop = simulation.Loop(own.uncertainty, own.random_share, own.audit_share, own.retrain_every, batch)
    with progress_bar("Texts", len(trial.pool) + len(trial.test)) as advance:
        replay = simulation.Replay.of_texts(model, trial.names, trial.pool, trial.test, advance)
    if not as_json:
        typer.echo("\nLabels  Accuracy  Random order  Confidence  Calibration error")
    curve = []
    for point in simulation.simulate(replay, budget, seed=seed, loop=loop):
        curve.append(point)
        if not as_json:
            typer.echo(
                f"{point.labels:6,}{point.accuracy:10.3f}{point.random_accuracy:14.3f}{point.confidence:12.3f}"
                f"{point.calibration_error:19.3f}"
            )
    audit = round(2 * budget * own.audit_share / (1 - own.audit_share))
    if as_json:
        sizes = {"pool": len(trial.pool), "test": len(trial.test), "audit_answers": audit}
        print_json({"curve": curve, "encoder": source.name, "seed": seed, **sizes, "notes": trial.notes})
    else:
        typer.echo(f"\n{_verdict(curve[-1], len(trial.test))}")
        if audit:
            typer.echo(f"In a live project, the audit lane would take about {counted(audit, 'more answer')}.")
    if plot:
        from active_learning.curve_plot import plot_curve

        try:
            plot_curve(curve, plot)
        except OSError as error:
            raise InputError(f"{plot} can't be written: {error.strerror}.") from error


def _verdict(last: "Point", tested: int) -> str:
    from agreement.wording import counted

    lead = last.accuracy - last.random_accuracy
    start = f"At {counted(last.labels, 'label')}, the queue is"
    if abs(lead) <= last.luck:
        return f"{start} level with random order, as far as {counted(tested, 'test text')} can show."
    side = "ahead of" if lead > 0 else "behind"
    return f"{start} {100 * abs(lead):.1f} points {side} random order in this run. Try another --seed to see it vary."
