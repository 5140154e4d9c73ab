"""Turning a model's view of a task into one suggestion for all its controls."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from active_learning.features import Features, Packed, unpack
from active_learning.heads import Heads
from active_learning.lanes import Lane
from backend.kinds.base import Guess
from backend.learning.question import Question, Reading
from backend.store.ledger import Suggestion, new_key
from backend.store.models import Model
from ls_bridge.records import ResultItem
from ls_bridge.results import is_visible, keyed

_USUALLY_ANSWERED = 0.5


@dataclass(frozen=True, slots=True)
class Proposal:
    """A model's answers for one task."""

    result: list[ResultItem]
    """Without ids, and never empty."""
    guesses: dict[str, Guess]
    """For the controls that the result leaves in view."""

    @property
    def confidence(self) -> float:
        """That the whole result is left as it is. Answering a control that it leaves open is no edit."""
        filled = [guess for guess in self.guesses.values() if guess.items] or self.guesses.values()
        return math.prod(guess.chance for guess in filled) if self.guesses else 0

    @property
    def faults(self) -> list[tuple[str, Guess]]:
        return [(name, fault) for name, guess in self.guesses.items() if (fault := guess.spoil())]


def propose(question: Question, heads: Heads, features: Features) -> list[Proposal]:
    return [_composed(question, guesses) for guesses in _guesses(question, heads, features)]


def suggest(
    question: Question,
    model: Model,
    vector: Packed,
    reading: Reading,
    *,
    project_uid: str,
    task: int,
    score: float,
    as_canary: bool = False,
) -> Suggestion:
    """The likeliest answers. On an audit task they are withheld: only the ledger has them."""
    [guesses] = _guesses(question, model.heads, unpack([vector]))
    honest = shown = _composed(question, guesses)
    if as_canary and (faults := honest.faults):
        name, fault = faults[reading.content % len(faults)]
        shown = _composed(question, guesses | {name: fault})
    key, is_lone = new_key(), len(question.kinds) == 1
    return Suggestion(
        key=key,
        project_uid=project_uid,
        task=task,
        content=reading.content,
        lane=reading.lane if shown is honest else Lane.CANARY,
        withheld=reading.lane is Lane.AUDIT,
        result=keyed(shown.result, key),
        confidence=round(shown.confidence, 4),
        probabilities={
            label if is_lone else f"{name}: {label}": share
            for name, guess in shown.guesses.items()
            for label, share in guess.probabilities.items()
        },
        honest=None if shown is honest else (honest.result, round(honest.confidence, 4)),
        model=model.number,
        score=score,
    )


def still_learning(question: Question, heads: Heads) -> list[str]:
    """A sentence on each control that gets no suggestions until more people have answered it."""
    names = (kind.control.name for kind in question.kinds if not question.upstream and not kind.control.conditional)
    return [
        f'No suggestions for "{name}" yet. They begin by themselves once the model has enough answers to save work.'
        for name in names
        if name not in heads.of or not heads.of[name].share
    ]


def is_same(result: Sequence[ResultItem], other: Sequence[ResultItem]) -> bool:
    """Whether two of our results put the same on screen."""
    these, those = ([(item.get("from_name"), item.get("value")) for item in items] for items in (result, other))
    return these == those


def _guesses(question: Question, heads: Heads, features: Features) -> list[dict[str, Guess]]:
    columns = {
        kind.control.name: kind.suggest(head, features)
        for kind in question.kinds
        if (head := heads.of.get(kind.control.name)) and head.share >= _USUALLY_ANSWERED
    }
    return [{name: column[row] for name, column in columns.items()} for row in range(len(features))]


def _composed(question: Question, guesses: Mapping[str, Guess]) -> Proposal:
    result: list[ResultItem] = []
    in_view = {}
    for control in (kind.control for kind in question.kinds):
        if control.name in guesses and is_visible(control, result):
            in_view[control.name] = guesses[control.name]
            result += guesses[control.name].items
    return Proposal(result or question.blank, in_view)
