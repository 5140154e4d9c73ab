"""What was asked and answered, whether it came from a server, an export or a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, get_args

import numpy as np
from msgspec import Struct

from agreement.answers import SETS, Answers, Scale, as_text
from agreement.inputs import as_answers
from ls_bridge.errors import InputError

if TYPE_CHECKING:
    from agreement.regions import Fused, Regions
    from agreement.regions.matching import Matcher
    from agreement.regions.shapes.base import Similarity

_ENOUGH_FOR_A_HEADLINE = 20

Basis = Literal["audit", "pilot", "blind", "earlier_pilot", "assisted", "recheck"]
"""How a task was served, the most honest way first."""
Table = TypeVar("Table", Answers, "Regions")


class Unscored(Struct, frozen=True):
    name: str
    reason: str


@dataclass(frozen=True)
class Question:
    """One control and its answers."""

    name: str
    answers: Answers
    captions: Mapping[Any, str] = field(default_factory=dict)
    """What annotators read, where a label is an alias."""
    notes: tuple[str, ...] = ()

    def caption(self, label: Any) -> str:
        """A label or an answer, in words."""
        if isinstance(label, frozenset):
            return " + ".join(sorted(map(self.caption, label))) or "(none)"
        if isinstance(label, tuple):
            return " / ".join(map(self.caption, label))
        return self.captions.get(label) or as_text(label)


@dataclass(frozen=True)
class Drawing:
    """One control and the regions drawn with it."""

    name: str
    regions: "Regions"
    captions: Mapping[Any, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    frames: Mapping[Any, tuple[float, float]] = field(default_factory=dict)
    """For each item, its image's width and height."""
    details: tuple[Question, ...] = ()
    """Questions about each region. Their items are places in the input of `regions`."""
    write: "Callable[[Sequence[Fused]], object] | None" = None
    """Turns fused regions into JSON of the kind that was read."""
    similarity: "Similarity | None" = None
    threshold: float | None = None
    matcher: "Matcher" = "greedy"

    def caption(self, label: Any) -> str:
        return self.captions.get(label) or as_text(label)


@dataclass(frozen=True)
class Study:
    title: str
    questions: tuple[Question, ...]
    unscored: tuple[Unscored, ...] = ()
    notes: tuple[str, ...] = ()
    excerpts: Mapping[Any, str] = field(default_factory=dict)
    """For each item, a little of what annotators saw."""
    bases: Mapping[Any, Basis | None] | None = None
    """For each item, how it was served. Only Label Studio's data tells."""
    task_url: str | None = None
    """An address that opens a task when its id is added."""
    drawings: tuple[Drawing, ...] = ()
    prompted: frozenset[tuple[Any, str]] = frozenset()
    """Item and annotator of each extra answer that was asked for because of the others. It would skew agreement."""

    def reference(self, item: Any) -> tuple[str, str, str | None]:
        """An item's name, excerpt and address."""
        return str(item), self.excerpts.get(item, ""), self.task_url and f"{self.task_url}{item}"

    def groups(self, table: Table) -> dict[Basis | None, Table]:
        """The answers or regions by how their tasks were served, the most honest group first."""
        if self.bases is None:
            return {None: table}
        if self.prompted:
            pairs = zip(table.item.tolist(), table.annotator.tolist(), strict=True)
            unasked = [(table.items[item], table.annotators[who]) not in self.prompted for item, who in pairs]
            table = table.where(np.array(unasked, dtype=bool))
        # Tasks with one answer are left out: in a ranked queue they are not like the tasks that two people got.
        shared, names = table.shared(), (*get_args(Basis), None)
        place = np.array([names.index(self.bases[item]) for item in table.items], dtype=np.int64)[shared.item]
        return {names[code]: shared.where(place == code) for code in np.flatnonzero(np.bincount(place))}

    def matched(self, similarity: "Similarity | None", threshold: float | None, matcher: "Matcher | None") -> Self:
        """With regions matched in this way. Of several controls, those that the similarity can't fit keep their own."""
        if (similarity, threshold, matcher) == (None, None, None):
            return self
        if not self.drawings:
            raise InputError("--similarity, --threshold and --matcher are for regions, and there are none here.")
        fits = [similarity in drawing.regions.shapes.similarities for drawing in self.drawings]
        drawings = (
            replace(drawing, similarity=similarity, threshold=threshold, matcher=matcher or "greedy")
            if fit or not any(fits)
            else replace(drawing, matcher=matcher or "greedy")
            for drawing, fit in zip(self.drawings, fits, strict=True)
        )
        return replace(self, drawings=tuple(drawings))

    def narrowed(self, control: str | None, scale: Scale | None = None, order: Sequence[str] | None = None) -> Self:
        """Only this control, on this scale. Of several controls, those that the scale can't fit keep their own."""
        questions = tuple(question for question in self.questions if control in (None, question.name))
        unscored = tuple(other for other in self.unscored if control in (None, other.name))
        drawings = tuple(
            drawing
            for drawing in self.drawings
            if control in (None, *(own.name for own in drawing.details), drawing.name)
        )
        if control is not None and not questions and not unscored and not drawings:
            names = ", ".join(repr(part.name) for parts in (self.questions, self.drawings) for part in parts)
            raise InputError(f"There is no control {control!r}. Choose one of: {names}.")
        if (scale or order) and drawings and not questions:
            raise InputError("--scale and --order are for labels of whole tasks, and these are regions.")
        if order and len(questions) > 1:
            raise InputError("An order of labels is for one control. Name it with --control.")
        if scale or order:
            questions = tuple(
                replace(question, answers=as_answers(question.answers, scale=scale or "ordinal", order=order))
                if len(questions) == 1 or _kind(question.answers.scale) == _kind(scale)
                else question
                for question in questions
            )
        return replace(self, questions=questions, unscored=unscored, drawings=drawings)


def headline_basis(sizes: dict[Basis | None, int]) -> Basis | None:
    """`sizes` lists the most honest group first."""
    for basis, size in sizes.items():
        if size >= _ENOUGH_FOR_A_HEADLINE:
            return basis
    if sizes.get("audit") == max(sizes.values(), default=0):
        return "audit"
    return next((basis for basis in sizes if basis != "audit"), None)


def _kind(scale: Scale | None) -> str:
    return "sets" if scale in SETS else "text" if scale == "edit" else "one label"
