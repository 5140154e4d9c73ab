"""What a report holds. `--json` is these records as they stand."""

from typing import Literal

from msgspec import Struct

from agreement.answers import Scale
from agreement.estimate import Estimate
from agreement.study import Basis, Unscored

Band = Literal["very low", "low", "workable", "very good"]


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


class Headline(Struct, frozen=True):
    measure: str
    """The key in `estimates` of the figure that the advice rests on."""
    band: Band | None
    verdict: str
    advice: str
    hedge: str | None
    """Set where the interval reaches into another band."""
    summary: str


class Group(Struct, frozen=True):
    """Tasks that were served in another way than the headline's, with the same measure on them."""

    basis: Basis
    estimate: Estimate


class Pair(Struct, frozen=True, gc=False):
    first: str
    second: str
    kappa: Estimate


class Annotator(Struct, frozen=True):
    name: str
    agreement: Estimate
    vitality: float | None
    stands_out: bool


class Camp(Struct, frozen=True):
    size: int
    members: tuple[str, ...]
    inside: float
    outside: float
    says: str
    others_say: str


class Label(Struct, frozen=True):
    label: str
    uses: int
    matched: float
    alpha: Estimate


class Vote(Struct, frozen=True, gc=False):
    label: str
    count: int
    annotators: tuple[str, ...]


class Example(Struct, frozen=True, gc=False):
    item: str
    excerpt: str
    url: str | None
    votes: tuple[Vote, ...]


class Confusion(Struct, frozen=True):
    first: str
    second: str
    items: int
    share: float
    alpha_if_merged: Estimate
    examples: tuple[Example, ...]


class ControlReport(Struct, frozen=True, kw_only=True):
    name: str
    scale: Scale
    basis: Basis | None
    items: int
    """The items with two answers or more; `annotators` and `answers` are counted on them."""
    annotators: int
    answers: int
    repeats: int
    estimates: dict[str, Estimate]
    headline: Headline
    other_groups: tuple[Group, ...] = ()
    steps: tuple[str, ...] = ()
    explanation: str | None = None
    ceiling: float | None = None
    """The most accuracy that any model can be expected to score against one annotator's labels."""
    pairs: tuple[Pair, ...] = ()
    people: tuple[Annotator, ...] = ()
    camps: tuple[Camp, ...] = ()
    labels: tuple[Label, ...] = ()
    confusions: tuple[Confusion, ...] = ()
    disputed_items: int = 0
    disagreements: tuple[Example, ...] = ()
    notes: tuple[str, ...] = ()


class Report(Struct, frozen=True, kw_only=True):
    title: str
    summary: str
    controls: tuple[ControlReport, ...]
    unscored: tuple[Unscored, ...] = ()
    sections: tuple[Section, ...] = ()
    notes: tuple[str, ...] = ()
