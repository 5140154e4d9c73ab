"""The report in a terminal."""

import re
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from agreement.estimate import Estimate
from agreement.report import outline, region_outline
from agreement.report.records import ControlReport, Example, RegionReport, Report, Section
from agreement.wording import number

_ROWS = 8
_COLOURS = {"very low": "red", "low": "yellow", "workable": "blue", "very good": "green", None: ""}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def show(report: Report, console: Console) -> None:
    console.print(plain(f"Label quality: {report.title}", "bold"))
    if not report.controls:
        console.print(plain(report.summary))
    for control in report.controls:
        _show_control(control, console)
    for unscored in report.unscored:
        console.print(plain(f"Not scored: {unscored.name}. {unscored.reason}", "yellow"))
    for note in report.notes:
        console.print(plain(note, "dim"))


def show_section(section: Section, console: Console) -> None:
    console.print(plain(section.title, "bold"))
    figures = (*section.figures, *section.trend)
    if figures:
        console.print(_grid([(one.caption, outline.with_interval(one.estimate, one.percent)) for one in figures]))
    for paragraph in section.paragraphs:
        console.print(plain(paragraph))
    if section.rows:
        rows = [[content if isinstance(content, str) else content.text for content in row] for row in section.rows]
        console.print(_table(section.header, rows))
    for link in section.links:
        console.print(plain(f"{link.text}: {link.url}"), soft_wrap=True)


def plain(text: str, style: str = "") -> Text:
    """Text that the terminal shows and never obeys: no markup, no escape codes."""
    return Text(_CONTROL_CHARACTERS.sub(" ", text), style)


def _show_control(control: ControlReport, console: Console) -> None:
    headline = control.headline
    console.print()
    kind = control.geometry if isinstance(control, RegionReport) else control.scale
    console.rule(plain(f"{control.name} ({kind})"), align="left")
    console.print(plain(headline.summary, f"bold {_COLOURS[headline.band]}"))
    for paragraph in (headline.hedge, outline.scope(control), control.explanation):
        if paragraph:
            console.print(plain(paragraph))
    if isinstance(control, RegionReport) and control.regions:
        _show_regions(control, console)
    if control.steps:
        console.print(plain("\nWhat to do next", "bold"))
        console.print(_grid([(f"{place}.", step) for place, step in enumerate(control.steps, 1)]))
    if figures := outline.figures(control):
        console.print(plain("\nOther measures, with 95% intervals", "bold"))
        console.print(
            _grid([(shown.caption, outline.with_interval(shown.estimate, shown.percent)) for shown in figures])
        )
    if ceiling := outline.ceiling(control):
        console.print(plain(ceiling))
    for table in outline.tables(control, _ROWS):
        _show_table(table, console)
    for note in control.notes:
        console.print(plain(note, "dim"))


def _show_regions(control: RegionReport, console: Console) -> None:
    parts = [
        (part.caption, outline.with_interval(part.estimate, part.percent), "" if part.estimate.reason else meaning)
        for part, meaning in region_outline.parts(control)
    ]
    curve = ", ".join(f"{number(step.mean.value)} at {step.threshold:g}" for step in control.sensitivity)
    console.print()
    console.print(_grid(parts))
    console.print(plain(f"\n{region_outline.matching(control)} Alpha by threshold: {curve}."))


def _grid(rows: Sequence[tuple[str, ...]]) -> Table:
    grid = Table.grid(padding=(0, 1))
    for row in rows:
        grid.add_row(*map(plain, row))
    return grid


def _show_table(table: outline.Table, console: Console) -> None:
    cut = f" ({len(table.rows)} of {table.size:,}; --csv writes all)" if table.size > len(table.rows) else ""
    console.print(plain(f"\n{table.title}{cut}", "bold"))
    console.print(plain(table.about, "dim"))
    console.print(_table(table.header, [[_cell(content) for content in row] for row in table.rows]))


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        drawn.add_column(plain(name), overflow="fold")
    for row in rows:
        drawn.add_row(*map(plain, row))
    return drawn


def _cell(content: str | Estimate | tuple[Example, ...]) -> str:
    if isinstance(content, Estimate):
        return outline.with_interval(content)
    return content if isinstance(content, str) else ", ".join(example.item[:60] for example in content)
