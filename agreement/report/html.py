"""The report as HTML with inline SVG and no script: the panel in Label Studio, and the stand-alone page."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from agreement import wording
from agreement.diagnostics.pairs import SMALL_TEAM
from agreement.estimate import Estimate
from agreement.report import advice, outline, region_outline
from agreement.report.records import ControlReport, Figure, RegionReport, Report

_ROWS_OPEN = 8


class _Matrix(NamedTuple):
    names: list[str]
    cells: dict[tuple[str, str], Estimate]


def panel(report: Report) -> str:
    """A fragment that carries its own style, to set inside another page."""
    return templates().get_template("panel.html").render(report=report, most_rows=50)


def page(report: Report) -> str:
    """A whole page that needs no other file."""
    return templates().get_template("page.html").render(report=report, most_rows=1000)


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("agreement.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        wording=wording, outline=outline, advice=advice, matrix=_matrix, axis=_axis, tone=_tone, rows_open=_ROWS_OPEN
    )
    environment.globals.update(region_outline=region_outline, place=_place)
    environment.tests["regions"] = lambda control: isinstance(control, RegionReport)
    environment.tests["estimate"] = lambda cell: isinstance(cell, Estimate)
    return environment


def _matrix(control: ControlReport) -> _Matrix:
    """The annotators of the lowest pairs, as many as can be read."""
    names: dict[str, None] = {}
    for pair in control.pairs:
        if len(names.keys() | {pair.first, pair.second}) > SMALL_TEAM:
            break
        names |= {pair.first: None, pair.second: None}
    inside = [pair for pair in control.pairs if pair.first in names and pair.second in names]
    cells = {key: pair.kappa for pair in inside for key in ((pair.first, pair.second), (pair.second, pair.first))}
    return _Matrix(list(names), cells)


def _axis(trend: Sequence[Figure]) -> tuple[float, float]:
    """The bottom and top of a chart that holds every interval, and zero."""
    ends = [end for point in trend for end in (point.estimate.low, point.estimate.value, point.estimate.high) if end]
    return min([0, *ends]), max([0.1, *ends])


def _place(value: float, width: int) -> float:
    """Where a figure from 0 to 1 lies on a bar."""
    return round(4 + (width - 8) * min(max(0, value), 1), 1)


def _tone(value: float | None) -> str:
    return "lp-none" if value is None else f"lp-band{advice.BANDS.index(advice.band(value))}"
