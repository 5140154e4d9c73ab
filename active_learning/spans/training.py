"""Fitting a tagger in bounded time, and trying it on answers that it has not seen."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from active_learning.heads.tagger import LEAST_CONSIDERED, Tagger, Tags
from active_learning.spans.answers import Marked, Span
from active_learning.spans.chain import Stretch
from active_learning.spans.clues import Usage, clues_of
from active_learning.spans.field import Tagged, fit_field
from active_learning.spans.memory import Memory
from active_learning.spans.odds import Correction
from active_learning.spans.spelling import Spelling
from active_learning.spans.tokens import Tokens

_FOLDS = 5
_ENOUGH_TRIED = 250
"""Spans."""
_DELETING = 0.5
"""The cost of a needless span, where drawing one costs 1."""
_LEAST_SAVING = 3
_LEAST_SHOWN = 0.1
_ERRORS_UP = 2  # too low a chance would expect edits of careful people, and flag them


class Fitted(NamedTuple):
    tagger: Tagger
    helps: bool
    """Whether its suggestions for unseen texts would have saved more work than they made."""


def fit_tagger(answers: Sequence[Marked], labels: list[tuple[str, ...]], usage: Usage) -> Fitted:
    folds = {source: place % _FOLDS for place, source in enumerate(sorted({answer.source for answer in answers}))}
    trials: list[tuple[Tagger, list[Marked]]] = []
    for fold in range(min(_FOLDS, len(folds)) if len(folds) > 1 else 0):
        if sum(len(answer.spans) for _, unseen in trials for answer in unseen) < _ENOUGH_TRIED:
            tagger = _fit([answer for answer in answers if folds[answer.source] != fold], labels, usage)
            trials.append((tagger, [answer for answer in answers if folds[answer.source] == fold]))

    def tried(**corrected: Any) -> list[tuple[Tags, Marked]]:
        return [
            pair
            for tagger, unseen in trials
            for pair in zip(replace(tagger, **corrected).tags([answer.text for answer in unseen]), unseen, strict=True)
        ]

    of_spans = _span_corrections(tried())
    shown = tried(**of_spans)
    of_nothing, of_text = (
        Correction.fit(
            [
                (tags.chance, tags.spans.keys() == answer.spans, answer.weight)
                for tags, answer in shown
                if bool(tags.spans) == has_spans
            ],
            errors_up=_ERRORS_UP * has_spans,
        )
        for has_spans in (False, True)
    )
    saved = sum(answer.weight * saving(span, answer.spans) for tags, answer in shown for span in tags.spans)
    tagger = replace(_fit(answers, labels, usage), **of_spans, of_text=of_text, of_nothing=of_nothing)
    return Fitted(tagger, saved >= _LEAST_SAVING)


def saving(span: Span, right: frozenset[Span]) -> float:
    """Mending a span that points at the right words is taken to be as much work as finding and drawing it."""
    if span in right:
        return 1
    return 0 if any(span.start < other.end and other.start < span.end for other in right) else -_DELETING


def _span_corrections(tried: Sequence[tuple[Tags, Marked]]) -> dict[str, Any]:
    """A span is worth showing from the chance at which it is expected to save work."""
    spans = [
        (chance, saving(span, answer.spans), answer.weight)
        for tags, answer in tried
        for span, chance in tags.spans.items()
    ]
    right = Correction.fit([(chance, saved > 0, weight) for chance, saved, weight in spans])
    harmless = Correction.fit([(chance, saved >= 0, weight) for chance, saved, weight in spans])
    chances = np.geomspace(LEAST_CONSIDERED, 1, 200)
    loses = right(chances) < _DELETING * (1 - harmless(chances))
    return {"of_span": right, "least": float(right(chances)[loses].max(initial=_LEAST_SHOWN))}


def _fit(answers: Sequence[Marked], labels: list[tuple[str, ...]], usage: Usage) -> Tagger:
    """Spans snap to tokens, and of those that overlap the longest stays."""
    tokens = Tokens.of(texts := [answer.text for answer in answers])
    states = np.zeros(len(tokens), dtype=np.intp)
    for place, answer in enumerate(answers):
        for start, end, label in sorted(answer.spans, key=lambda span: (span.start - span.end, span)):
            covered = tokens.covered(place, start, end)
            if covered and not states[covered].any():
                states[covered] = Stretch(covered[0], covered[-1], label).states
    spelling = Spelling(tokens)
    weights = np.array([answer.weight for answer in answers], dtype=np.float32)[spelling.owners]
    sources = np.unique([answer.source for answer in answers], return_inverse=True)[1][spelling.owners]
    memory, remembered = Memory.of(spelling, states, weights, sources)
    tagged = Tagged(clues_of(texts, spelling, usage, remembered), states, weights, len(labels))
    return Tagger(fit_field(tagged, tokens.borders), usage, memory, labels)
