"""`labelproof edits`: what annotators did to suggestions, from exports."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backend.cli.agree import ConfigFile
from backend.cli.options import AsJson
from backend.cli.terminal import plain, print_json

if TYPE_CHECKING:
    from rich.table import Table

    from agreement import Estimate
    from backend.editing.report import EditReport, Figures


def edits(
    files: Annotated[list[Path], typer.Argument(help="Label Studio exports, as JSON.", show_default=False)],
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show how often annotators edit suggestions, and who accepts them unread."""

    from agreement.files.full_exports import read_exports
    from agreement.files.reader import collector_paused, read_config
    from agreement.wording import listed
    from backend.editing.report import edit_report

    labelling = read_config(config) if config else None
    with collector_paused():
        report = edit_report(listed([file.name for file in files], 3), read_exports(files), labelling)
    if as_json:
        print_json(report)
    else:
        _show(report)


def _show(report: "EditReport") -> None:
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(plain(f"Edits in {report.title}"), style="bold")
    if report.team.suggestions:
        everyone: list[tuple[str, Figures]] = [(plain(person.name), person) for person in report.annotators]
        everyone.append(("Team", report.team))
        console.print(_rates(everyone), "")
        if len(report.team.over_time) > 1:
            console.print(_courses(everyone), "")
        console.print(_controls(report.team), "")
        if report.team.approximate:
            console.print("~ marks an approximate rate; see below.\n")
        for person in sorted(report.annotators, key=lambda person: not person.flagged):
            verdict = "FLAGGED" if person.flagged else "not flagged" if person.judged else "not judged"
            sentence = f"{person.name}: {verdict}. {person.evidence} {person.advice}"
            console.print(plain(sentence), style="bold red" if person.flagged else None, soft_wrap=True)
    if report.notes:
        console.print()
    for note in report.notes:
        console.print(plain(note), style="yellow", soft_wrap=True)


def _rates(rows: list[tuple[str, "Figures"]]) -> "Table":
    table = _table("Annotator", "Suggestions", "Edit rate (95%)", "Seconds\nto accept", "Seconds\nto edit")
    for name, figures in rows:
        times = ("–" if time is None else f"{time:.1f}" for time in (figures.seconds.accepted, figures.seconds.edited))
        table.add_row(name, f"{figures.suggestions:,}", _percent(figures.edit_rate, figures), *times)
    return table


def _courses(rows: list[tuple[str, "Figures"]]) -> "Table":
    table = _table("Annotator", "Edit rate over time, in %", "From", "To")
    for name, figures in rows:
        if periods := figures.over_time:
            course = " ".join(f"{100 * (period.edit_rate.value or 0):2.0f}" for period in periods)
            table.add_row(name, course, f"{periods[0].start:%Y-%m-%d}", f"{periods[-1].end:%Y-%m-%d}")
    return table


def _controls(team: "Figures") -> "Table":
    fates = [
        fate
        for fate in team.controls[0].counts.__struct_fields__
        if any(getattr(control.counts, fate) for control in team.controls)
    ]
    table = _table("Control", "Edit rate (95%)", *map(str.capitalize, fates))
    for control in team.controls:
        counts = (f"{getattr(control.counts, fate):,}" for fate in fates)
        table.add_row(plain(control.name), _percent(control.edit_rate, team), *counts)
    return table


def _table(*headings: str) -> "Table":
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _percent(estimate: "Estimate", figures: "Figures") -> str:
    from agreement.wording import interval, number

    if estimate.value is None:
        return "none"
    return (
        f"{'~' * bool(figures.approximate)}{number(estimate.value, percent=True)} ({interval(estimate, percent=True)})"
    )
