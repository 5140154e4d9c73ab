"""Figures and lists as a reader sees them, the same in every output."""

from collections.abc import Sequence

from agreement.estimate import Estimate
from agreement.study import Basis

MEASURES = {
    "cohen_kappa": "Cohen's kappa",
    "weighted_kappa": "Linear kappa",
    "krippendorff_alpha": "Krippendorff's alpha",
    "fleiss_kappa": "Fleiss' kappa",
    "gwet_ac1": "Gwet's AC1",
    "gwet_ac2": "Gwet's AC2",
    "raw_agreement": "Raw agreement",
    "kalos_mean": "KαLOS alpha",
    "kalos_global": "Pooled KαLOS alpha",
}
BASES: dict[Basis, str] = {
    "audit": "audit tasks",
    "pilot": "tasks of the latest pilot round",
    "blind": "tasks with no suggestion",
    "earlier_pilot": "tasks of earlier pilot rounds",
    "assisted": "tasks with a suggestion",
    "recheck": "tasks rechecked for being doubtful",
}


def number(value: float | None, percent: bool = False) -> str:
    """
    >>> number(0.7), number(-0.001), number(0.85, percent=True), number(None)
    ('0.70', '0.00', '85%', '–')
    """
    if value is None:
        return "–"
    return f"{value:z.0%}" if percent else f"{value:z.2f}"


def interval(estimate: Estimate, percent: bool = False) -> str:
    if estimate.low is None:
        return ""
    return f"{number(estimate.low, percent)} to {number(estimate.high, percent)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ago(seconds: float) -> str:
    """
    >>> ago(-3), ago(119.5), ago(7200)
    ('0 seconds ago', '119 seconds ago', '2 hours ago')
    """
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    unit, length = next((one for one in units if seconds >= 2 * one[1]), ("second", 1))
    return f"{counted(int(max(0, seconds) // length), unit)} ago"


def listed(names: Sequence[str], most: int = 6) -> str:
    """
    >>> listed(["a", "b", "c"]), listed(["a", "b", "c", "d"], most=2)
    ('a, b and c', 'a, b and 2 more')
    """
    shown = list(names) if len(names) <= most else [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join([", ".join(shown[:-1]), shown[-1]] if len(shown) > 1 else shown)
