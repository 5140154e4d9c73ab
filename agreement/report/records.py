"""What a report holds. `--json` is these records as they stand."""

from msgspec import Struct

from agreement.estimate import Estimate


class Figure(Struct, frozen=True):
    caption: str
    estimate: Estimate
    percent: bool = False


class Section(Struct, frozen=True):
    """More to show under the headline. `trend` is a figure's course over time, oldest first."""

    title: str
    paragraphs: tuple[str, ...] = ()
    figures: tuple[Figure, ...] = ()
    trend: tuple[Figure, ...] = ()
