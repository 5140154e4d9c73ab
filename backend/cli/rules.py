"""`labelproof rules`: what each rule does, and the probable labels."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backend.cli import text_options
from backend.cli.options import AsJson, DataDir
from backend.cli.terminal import plain, print_json
from backend.cli.text_options import LabelColumn, Labels, MirroredProject, TextColumn, TextFile, figure
from ls_bridge.errors import InputError

if TYPE_CHECKING:
    from active_learning.rules.report import RulesReport


def rules(
    file: TextFile = None,
    project: MirroredProject = None,
    out: Annotated[Path | None, typer.Option(help="Write the probable labels as CSV.")] = None,
    labels: Labels = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Run the rules of labelproof.toml, show how good each is, and write probable labels."""
    from active_learning.rules.label_model import probable_labels
    from active_learning.rules.report import build_report
    from backend.files.texts import MACHINE
    from backend.settings import load_settings
    from backend.weak.sources import start_rules

    settings = load_settings(data_dir=data_dir)
    texts, own = text_options.read_texts(
        settings, file, project, labels=labels, text_column=text_column, label_column=label_column, out=out
    )
    voting = start_rules(own, texts.choices, any_label=not texts.closed)
    if voting is None:
        table = text_options.settings_table(project)
        raise InputError(
            f"There are no rules. In labelproof.toml, add [[{table}.rules]] with a `label` and `keywords` or a "
            f"`pattern`, or name a Python file as `rules_file` under [{table}]."
        )
    # Rules that were tuned on audit tasks would spoil them as a test set.
    rows = [row for row in texts.rows if not row.audit]
    with voting:
        voting.add({place: row.text for place, row in enumerate(rows)})
        voting.work()
        votes = voting.votes()
    answers = {place: row.label for place, row in enumerate(rows) if row.label is not None}
    probable = probable_labels(votes, answers)
    report = build_report(votes, probable, answers)
    if out:
        labelled = zip(probable.keys, probable.likeliest.tolist(), probable.confidence.tolist(), strict=True)
        found = {key: (votes.labels[label], round(sure, 4), f"{MACHINE} (rules)") for key, label, sure in labelled}
        cells = ((row, found.get(place, (None,) * 3)) for place, row in enumerate(rows))
        text_options.write_labels(out, ("label", "confidence", "source"), cells)
    if as_json:
        print_json(report)
        return
    _show(report)
    if out:
        typer.echo(plain(f"Wrote {report.covered:,} probable labels to {out}."))


def _show(report: "RulesReport") -> None:
    from rich.console import Console
    from rich.table import Table

    from agreement.wording import counted, listed, number

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(
        f"Rules vote on {report.covered:,} of {counted(report.texts, 'text')}, and conflict on {report.conflicting:,}.",
        style="bold",
    )
    if measured := report.accuracy.n:
        console.print(
            f"Probable labels match people's on {figure(report.accuracy)} of {counted(measured, 'text')}.",
            soft_wrap=True,
        )
    table = Table(box=None, pad_edge=False, collapse_padding=True)
    table.add_column("Rule", overflow="fold")
    table.add_column("Label", overflow="fold")
    for heading in ("Coverage", "Overlap", "Conflict", "Accuracy (95%)" if measured else "Accuracy"):
        table.add_column(heading, justify="right", no_wrap=True)
    for rule in report.rules:
        guess = f"about {number(rule.estimated_accuracy, percent=True)}" if rule.votes else "–"
        shares = (f"{share:.1%}" for share in (rule.coverage, rule.overlap, rule.conflict))
        table.add_row(
            plain(rule.name),
            plain(listed(rule.labels, 2)),
            *shares,
            figure(rule.accuracy) if rule.accuracy.n else guess,
        )
    console.print()
    console.print(table)
    console.print()
    if any(rule.votes and not rule.accuracy.n for rule in report.rules):
        console.print("“About” is the label model's estimate, where people have labelled none of a rule's texts.")
    for sentence in [*(f"{rule.name}: {rule.advice}" for rule in report.rules if rule.advice), *report.advice]:
        console.print(plain(f"• {sentence}"), soft_wrap=True)
