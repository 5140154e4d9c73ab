"""The report's tables and captions as plain text, so that the terminal and the panel say the same."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agreement.diagnostics.pairs import ENOUGH_SHARED, SMALL_TEAM
from agreement.estimate import Estimate
from agreement.report import region_outline
from agreement.report.records import ControlReport, Example, Figure, RegionReport
from agreement.study import Basis
from agreement.wording import BASES, MEASURES, counted, interval, listed, number

_ABOUT_BASIS: dict[Basis | None, str] = {
    "audit": "These are audit tasks: drawn at random, and answered with no suggestion on screen.",
    "pilot": "These are the tasks of the latest pilot round: drawn at random, and answered with no suggestion.",
    "earlier_pilot": "These are from earlier pilot rounds, as the latest has too few answers yet.",
    "recheck": "These tasks were rechecked for being doubtful, so people agree less here than on most.",
    "blind": "These are the tasks that two people answered with no suggestion on screen.",
    "assisted": "These tasks showed a suggestion, which makes people agree more than they would alone.",
}
_LONGEST_LABEL = 120


class Table(NamedTuple):
    """A cell is text, an estimate, or tasks to link to. `size` is the number of rows before any were cut."""

    kind: str
    title: str
    about: str
    header: tuple[str, ...]
    rows: Sequence[tuple[str | Estimate | tuple[Example, ...], ...]]
    size: int


def scope(control: ControlReport) -> str:
    """What the headline was measured on."""
    if not control.items:
        return ""
    drawn = f", {counted(control.regions, 'region')}" if isinstance(control, RegionReport) else ""
    counts = f"{counted(control.items, 'task')}, {counted(control.annotators, 'annotator')}{drawn}."
    return f"{counts} {_ABOUT_BASIS.get(control.basis, '')}".strip()


def figures(control: ControlReport) -> list[Figure]:
    """The figures beside the headline. Those that need an exact match are shown only where that is fair."""
    if not control.items:
        return []
    if isinstance(control, RegionReport):
        return region_outline.figures(control)
    if control.scale == "nominal":
        apt = ["krippendorff_alpha", "fleiss_kappa", "gwet_ac1"]
    else:
        apt = ["weighted_kappa", "gwet_ac2", *(["cohen_kappa"] if control.scale == "ordinal" else [])]
    return [
        Figure(MEASURES[name], control.estimates[name], percent=name == "raw_agreement")
        for name in ["raw_agreement", *apt]
        if name in control.estimates and name != control.headline.measure
    ]


def ceiling(control: ControlReport) -> str | None:
    if control.ceiling is None or not control.disputed_items:
        return None
    return (
        f"Tested against one person's labels, a model as good as an annotator would score about "
        f"{number(control.estimates['raw_agreement'].value, True)}, and a perfect one at most about "
        f"{number(control.ceiling, True)}. If yours scores well above that, look for a leak."
    )


def tables(control: ControlReport, most: int) -> Iterator[Table]:
    """The tables that have something to say, each cut to `most` rows."""
    found = [make(control, most) for make in (_groups, _confusions, _labels, _pairs, _camps, _people)]
    if isinstance(control, RegionReport):
        found = [_worst_tasks(control, most), *found, _consistency(control, most)]
    else:
        found.append(_disagreements(control, most))
    return (table for table in found if table.rows)


def with_interval(estimate: Estimate, percent: bool = False) -> str:
    if estimate.value is None:
        return f"undefined: {estimate.reason}"
    return f"{number(estimate.value, percent)} ({interval(estimate, percent)})"


def _groups(control: ControlReport, most: int) -> Table:
    rows = [
        (BASES[group.basis].capitalize(), f"{group.estimate.n:,}", group.estimate) for group in control.other_groups
    ]
    about = "Kept out of the headline. Suggestions raise agreement, and tasks picked for being hard lower it."
    return Table("groups", "Other tasks", about, ("Group", "Tasks", "Alpha"), rows, len(rows))


def _confusions(control: ControlReport, most: int) -> Table:
    rows = [
        (
            f"{_short(row.first)} ↔ {_short(row.second)}",
            f"{row.items:,}",
            number(row.share, True),
            number(row.alpha_if_merged.value),
            row.examples,
        )
        for row in control.confusions[:most]
        if len(control.labels) > 2
    ]
    if isinstance(control, RegionReport):
        counts, now = "Objects", control.class_alpha.value if control.class_alpha else None
        about = f"Share: their part of all disagreement on classes. Alpha on classes alone is {number(now)} now."
    else:
        counts, now = "Tasks", control.estimates["krippendorff_alpha"].value
        about = f"Share: their part of all disagreement. Alpha is {number(now)} now."
    header = ("Labels", counts, "Share", "Alpha if merged", "Examples")
    return Table("confusions", "Labels that get confused", about, header, rows, len(rows))


def _labels(control: ControlReport, most: int) -> Table:
    rows = [(_short(row.label), f"{row.uses:,}", number(row.matched, True), row.alpha) for row in control.labels[:most]]
    about = "Lowest first, and rarely used labels last. Matched: when one person chose it, how often another did too."
    header = ("Label", "Times chosen", "Matched", "Alpha")
    return Table("labels", "Agreement on each label", about, header, rows, len(control.labels))


def _pairs(control: ControlReport, most: int) -> Table:
    rows = [(f"{pair.first} and {pair.second}", f"{pair.kappa.n:,}", pair.kappa) for pair in control.pairs[:most]]
    about = "Lowest first. " + (
        f"Pairs that share fewer than {ENOUGH_SHARED} tasks say little, and "
        f"{'are left out' if control.annotators > SMALL_TEAM else 'come last'}."
    )
    measure = "Cohen's kappa" if control.scale == "nominal" else "Kappa"
    about += "" if control.scale == "nominal" else " Near misses count as they do in the headline."
    measure = "Alpha" if isinstance(control, RegionReport) else measure
    return Table("pairs", "Pairs of annotators", about, ("Pair", "Shared tasks", measure), rows, len(control.pairs))


def _camps(control: ControlReport, most: int) -> Table:
    rows = [
        (
            listed(camp.members) or counted(camp.size, "annotator"),
            number(camp.inside),
            number(camp.outside),
            f"“{_short(camp.says)}” where others choose “{_short(camp.others_say)}”",
        )
        for camp in control.camps[:most]
    ]
    about = "Each camp agrees with itself more than with the rest, which points to different rules, not carelessness."
    header = ("Camp", "Among themselves", "With the rest", "Often chooses")
    return Table("camps", "Camps", about, header, rows, len(control.camps))


def _people(control: ControlReport, most: int) -> Table:
    rows = [
        (
            f"{person.name}{' (stands out)' if person.stands_out else ''}",
            f"{person.agreement.n:,}",
            "–" if person.vitality is None else f"{person.vitality:+z.3f}",
            person.agreement,
        )
        for person in control.people[:most]
    ]
    about = "Vitality is how much a person adds to alpha. Below zero, the team would agree more without them."
    header = ("Annotator", "Shared tasks", "Vitality", "Agreement with the rest")
    return Table("people", "Annotators", about, header, rows, len(control.people))


def _disagreements(control: ControlReport, most: int) -> Table:
    rows = [((example,), example.excerpt, _votes(example)) for example in control.disagreements[:most]]
    table = Table(
        "disagreements", "Disagreements", "Widest first.", ("Task", "Content", "Answers"), rows, control.disputed_items
    )
    if any(example.excerpt for example in control.disagreements[:most]):
        return table
    return table._replace(header=table.header[::2], rows=[row[::2] for row in rows])


def _worst_tasks(control: RegionReport, most: int) -> Table:
    rows = [((task,), number(task.alpha), region_outline.dispute(task)) for task in control.disagreements[:most]]
    return Table(
        "worst", "Worst tasks", "Lowest alpha first.", ("Task", "Alpha", "Dispute"), rows, control.disputed_items
    )


def _consistency(control: RegionReport, most: int) -> Table:
    rows = [(own.annotator, f"{own.alpha.n:,}", own.alpha) for own in control.self_consistency[:most]]
    about = "Each annotator against their own other passes. A team can't be expected to agree more than this."
    header = ("Annotator", "Tasks", "Alpha")
    return Table("consistency", "Self-consistency", about, header, rows, len(control.self_consistency))


def _votes(example: Example) -> str:
    lines = [
        f"{_short(vote.label)} ({listed(vote.annotators, 3) or counted(vote.count, 'vote')})"
        for vote in example.votes[:5]
    ]
    return "\n".join([*lines, f"and {len(example.votes) - 5} more"] if len(example.votes) > 5 else lines)


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[:_LONGEST_LABEL]}…"
