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


class Link(Struct, frozen=True):
    text: str
    url: str


class Section(Struct, frozen=True):
    """More to show under the headline. `trend` is a figure's course over time, oldest first."""

    title: str
    paragraphs: tuple[str, ...] = ()
    figures: tuple[Figure, ...] = ()
    trend: tuple[Figure, ...] = ()
    header: tuple[str, ...] = ()
    rows: tuple[tuple[str | Link, ...], ...] = ()
    links: tuple[Link, ...] = ()
    place: Literal["top", "middle", "end"] = "middle"
    """Above the headline, under it, or after the details of agreement."""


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


class Stroke(Struct, frozen=True, gc=False):
    path: str
    """SVG path data, on a canvas of 300 × 190."""
    label: str
    disputed: bool


class Layer(Struct, frozen=True):
    annotator: str | None
    regions: int
    strokes: tuple[Stroke, ...]


class Sketch(Struct, frozen=True):
    frame: str
    """The image's edge, as path data."""
    layers: tuple[Layer, ...]


class DisputedTask(Example, frozen=True, gc=False):
    alpha: float
    objects: int
    missed: int
    misclassed: int
    sketch: Sketch | None


class Step(Struct, frozen=True):
    """Mean and pooled alpha at one threshold."""

    threshold: float
    mean: Estimate
    pooled: Estimate


class Difficulty(Struct, frozen=True):
    label: str
    mean: float | None
    pooled: float | None


class Consistency(Struct, frozen=True):
    annotator: str
    alpha: Estimate


class RegionReport(ControlReport, frozen=True, kw_only=True):
    """A control that draws regions. In `pairs`, `kappa` holds the pair's mean alpha."""

    geometry: str
    regions: int
    similarity: str
    threshold: float
    threshold_from: Literal["calibration", "setting", "default"]
    matcher: str
    found: Estimate
    classed: Estimate
    placed: Estimate
    empty_items: int
    without_empty: Step
    at_half_iou: Step | None
    sensitivity: tuple[Step, ...]
    tau: float | None
    ks: float | None
    calibration_failure: str | None
    observed_distances: tuple[float, ...]
    chance_distances: tuple[float, ...]
    self_consistency: tuple[Consistency, ...]
    class_alpha: Estimate | None = None
    """Alpha on the classes of matched regions alone."""
    difficulty: tuple[Difficulty, ...] = ()
    disagreements: tuple[DisputedTask, ...] = ()


class Report(Struct, frozen=True, kw_only=True):
    title: str
    summary: str
    controls: tuple[ControlReport, ...]
    unscored: tuple[Unscored, ...] = ()
    sections: tuple[Section, ...] = ()
    notes: tuple[str, ...] = ()
