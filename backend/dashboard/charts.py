"""Where the marks of an annotator's chart go."""

from typing import NamedTuple

from backend.oversight.review import AnnotatorStatus

WIDTH, LEFT, TOP, BOTTOM = 470, 36, 8, 104


class Column(NamedTuple):
    """One run of suggestions. Heights are in pixels from the top."""

    left: float
    width: float
    rate: float
    band: tuple[float, float] | None
    is_low: bool
    caption: str
    title: str


class Chart(NamedTuple):
    columns: list[Column]
    ticks: list[tuple[float, str]]


def chart(person: AnnotatorStatus) -> Chart:
    rates = [period.edit_rate.value or 0 for period in person.over_time]
    highest = max([*rates, *(high for _, high in person.expected)], default=0)
    ceiling = next(step for step in (0.1, 0.2, 0.5, 1) if highest <= step or step == 1)

    def height(share: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * share / ceiling, 1)

    width = (WIDTH - LEFT) / max(1, len(rates))
    is_one_day = len({period.end.date() for period in person.over_time}) == 1
    columns = []
    for place, (period, rate) in enumerate(zip(person.over_time, rates, strict=True)):
        band = person.expected[place] if person.expected else None
        expected = f"; {band[0]:.0%} to {band[1]:.0%} expected" if band else ""
        columns.append(
            Column(
                left=round(LEFT + place * width, 1),
                width=round(width, 1),
                rate=height(rate),
                band=(height(band[1]), height(band[0])) if band else None,
                is_low=band is not None and rate < band[0],
                caption=f"{period.end:%H:%M}" if is_one_day else f"{period.end:%d %b}",
                title=f"{rate:.0%} of {period.edit_rate.n:,} up to {period.end:%d %b %H:%M} UTC{expected}",
            )
        )
    return Chart(columns, [(height(share), f"{share:.0%}") for share in (0, ceiling / 2, ceiling)])
