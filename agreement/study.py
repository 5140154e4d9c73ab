"""What was asked and answered, whether it came from a server, an export or a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from msgspec import Struct

from agreement.answers import SETS, Answers, Scale, as_text
from agreement.inputs import as_answers
from ls_bridge.errors import InputError

Basis = Literal["audit", "blind", "assisted"]
"""How a task was served: set aside at random with no suggestion; otherwise with none; or with one."""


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

    def narrowed(self, control: str | None, scale: Scale | None = None, order: Sequence[str] | None = None) -> Self:
        """Only this control, on this scale. Of several controls, those that the scale can't fit keep their own."""
        questions = tuple(question for question in self.questions if control in (None, question.name))
        unscored = tuple(other for other in self.unscored if control in (None, other.name))
        if control is not None and not questions and not unscored:
            names = ", ".join(repr(question.name) for question in self.questions)
            raise InputError(f"There is no control {control!r}. Choose one of: {names}.")
        if order and len(questions) > 1:
            raise InputError("An order of labels is for one control. Name it with --control.")
        if scale or order:
            questions = tuple(
                replace(question, answers=as_answers(question.answers, scale=scale or "ordinal", order=order))
                if len(questions) == 1 or _kind(question.answers.scale) == _kind(scale)
                else question
                for question in questions
            )
        return replace(self, questions=questions, unscored=unscored)


def _kind(scale: Scale | None) -> str:
    return "sets" if scale in SETS else "text" if scale == "edit" else "one label"
