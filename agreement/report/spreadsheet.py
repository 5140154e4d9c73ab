"""The report as one CSV table, and writing CSV that a spreadsheet shows and never runs."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from agreement.estimate import Estimate
from agreement.report.records import ControlReport, RegionReport, Report
from agreement.report.region_outline import dispute

_HEADER = ("control", "part", "subject", "other", "value", "low", "high", "n", "detail")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"[-+]?\d*+\.?\d*([eE][-+]?\d+)?")

Cell = str | float | None


def write_report(report: Report, file: TextIO) -> None:
    rows = [(control.name, *row) for control in report.controls for row in _rows(control)]
    rows += [(control.name, "unscored", "", "", None, None, None, None, control.reason) for control in report.unscored]
    write_rows(_HEADER, rows, file)


def write_rows(header: Sequence[str], rows: Iterable[Sequence[Cell]], file: TextIO) -> None:
    """Text that would start a formula gets a leading apostrophe. Plain numbers such as -1 stay as they are."""
    writer = csv.writer(file)
    writer.writerow(header)
    writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: Cell) -> Cell:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell) else cell


def _row(part: str, subject: str, other: str, estimate: Estimate, detail: str = "") -> tuple[Cell, ...]:
    return part, subject, other, estimate.value, estimate.low, estimate.high, estimate.n, estimate.reason or detail


def _rows(control: ControlReport) -> Iterator[tuple[Cell, ...]]:
    headline = control.headline
    yield _row("headline", headline.measure, control.basis or "", control.estimates[headline.measure], headline.summary)
    for name, estimate in control.estimates.items():
        yield _row("measure", name, "", estimate)
    for group in control.other_groups:
        yield _row("group", group.basis, "", group.estimate)
    for pair in control.pairs:
        yield _row("pair", pair.first, pair.second, pair.kappa)
    for person in control.people:
        yield _row("annotator", person.name, "", person.agreement, "stands out" if person.stands_out else "")
        yield _row("vitality", person.name, "", Estimate(person.vitality, None, None, person.agreement.n))
    for number, camp in enumerate(control.camps, 1):
        for member in camp.members:
            yield "camp", member, str(number), camp.inside, None, None, camp.size, f"{camp.says} for {camp.others_say}"
    for label in control.labels:
        yield _row("label", label.label, "", label.alpha, f"chosen {label.uses} times")
    for confusion in control.confusions:
        detail = f"confused on {confusion.items} {'objects' if isinstance(control, RegionReport) else 'tasks'}"
        yield _row("alpha_if_merged", confusion.first, confusion.second, confusion.alpha_if_merged, detail)
    if isinstance(control, RegionReport):
        yield from _region_rows(control)
        return
    for example in control.disagreements:
        votes = "; ".join(f"{vote.label}: {', '.join(vote.annotators)}" for vote in example.votes)
        answers = sum(vote.count for vote in example.votes)
        yield "disagreement", example.item, example.excerpt, None, None, None, answers, votes


def _region_rows(control: RegionReport) -> Iterator[tuple[Cell, ...]]:
    yield "threshold", control.similarity, control.threshold_from, control.threshold, None, None, None, control.matcher
    for name, estimate in (("found", control.found), ("classed", control.classed), ("placed", control.placed)):
        yield _row("part", name, "", estimate)
    steps = [("without_empty", control.without_empty), ("at_half_iou", control.at_half_iou)]
    for part, step in [*steps, *(("sensitivity", step) for step in control.sensitivity)]:
        if step:
            yield _row(part, "kalos_mean", f"{step.threshold:g}", step.mean)
            yield _row(part, "kalos_global", f"{step.threshold:g}", step.pooled)
    for row in control.difficulty:
        yield "difficulty", row.label, "mean", row.mean, None, None, None, ""
        yield "difficulty", row.label, "pooled", row.pooled, None, None, None, ""
    for own in control.self_consistency:
        yield _row("self_consistency", own.annotator, "", own.alpha)
    for task in control.disagreements:
        yield "disagreement", task.item, task.excerpt, task.alpha, None, None, task.objects, dispute(task)
