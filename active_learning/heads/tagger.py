"""Spans in a text, which is each item's detail in UTF-8."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from active_learning.features import Features, Vectors
from active_learning.spans.answers import Span
from active_learning.spans.chain import ROLES, Passes, likely_stretches, log_chances
from active_learning.spans.clues import Usage, clues_of
from active_learning.spans.field import Field
from active_learning.spans.memory import Memory
from active_learning.spans.odds import Correction
from active_learning.spans.spelling import Spelling
from active_learning.spans.tokens import Tokens
from active_learning.text import excerpt
from active_learning.uncertainty import Measure, Uncertainty

LONGEST_WEIGHED = 1600
"""Characters. The doubt of a longer text is that of an excerpt."""
LEAST_CONSIDERED = 0.02
_TOKENS_TO_OPEN_A_TASK = 10
_CELLS_AT_ONCE = 8_000_000
_CELLS_OF_CLUES = 50


class Tags(NamedTuple):
    spans: dict[Span, float]
    """In the order of the text, each with the chance that a person would draw just that."""
    chance: float
    """That a person would draw all of them, and no others."""


class Tagger(Struct, frozen=True, tag=True):
    field: Field
    usage: Usage
    memory: Memory
    labels: list[tuple[str, ...]]
    """A span may have several."""
    least: float = 0
    """The chance from which a span is worth showing."""
    of_span: Correction = Correction()
    of_text: Correction = Correction()
    of_nothing: Correction = Correction()
    """For a text in which no span is found."""

    def tags(self, texts: Sequence[str]) -> list[Tags]:
        return [tags for tokens, found in self._read(texts) for tags in self._tags(tokens, found)]

    def doubts(self, features: Features, measure: Measure) -> Uncertainty:
        """The doubt for each token of effort. Opening a task takes some too, or the shortest texts would win."""
        parts = [np.zeros(0)]
        for tokens, found in self._read([excerpt(text, LONGEST_WEIGHED) for text in texts_of(features)]):
            shares, lengths = found.shares, np.diff(tokens.borders)
            by_label = np.column_stack(
                [shares[:, 0], shares[:, 1:].reshape(len(shares), len(self.labels), ROLES).sum(axis=2)]
            )
            parts.append(
                np.bincount(tokens.owners, measure(by_label), len(lengths)) / (lengths + _TOKENS_TO_OPEN_A_TASK)
            )
        return np.concatenate(parts).clip(0, 1).astype(np.float32)

    def directions(self, features: Features) -> Vectors:
        return features.vectors

    def _read(self, texts: Sequence[str]) -> Iterator[tuple[Tokens, Passes]]:
        """Some texts at a time, to bound the memory."""
        steps = np.cumsum(list(map(len, texts))) // (_CELLS_AT_ONCE // (_CELLS_OF_CLUES + len(self.field.bias)))
        for places in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(steps)) + 1):
            tokens = Tokens.of(some := [texts[place] for place in places])
            spelling = Spelling(tokens)
            clues = clues_of(some, spelling, self.usage, self.memory.clues(spelling))
            yield tokens, self.field.read(clues, tokens.borders)

    def _tags(self, tokens: Tokens, found: Passes) -> Iterator[Tags]:
        """The likeliest spans first. The single likeliest tagging would leave out most of those worth showing."""
        likely = sorted(likely_stretches(found, self.field.moves, LEAST_CONSIDERED), reverse=True)
        states, owners = np.zeros(len(tokens), dtype=np.intp), tokens.owners
        spans: list[dict[Span, float]] = [{} for _ in tokens.borders[1:]]
        for chance, (_, stretch) in zip(self.of_span([raw for raw, _ in likely]).tolist(), likely, strict=True):
            first, last, label = stretch
            if chance >= self.least and not states[first : last + 1].any():
                states[first : last + 1] = stretch.states
                spans[owners[first]][Span(int(tokens.starts[first]), int(tokens.ends[last]), label)] = chance
        raw = np.exp(np.bincount(owners, log_chances(found, self.field.moves, states), len(spans)))
        chances = np.where(list(map(bool, spans)), self.of_text(raw), self.of_nothing(raw))
        return map(Tags, (dict(sorted(own.items())) for own in spans), chances.tolist())


def texts_of(features: Features) -> list[str]:
    return [detail.decode() for detail in features.details] or [""] * len(features)
