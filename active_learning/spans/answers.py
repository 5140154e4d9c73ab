"""People's spans, and choosing as many answers as can be learnt in seconds."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from active_learning.spans.tokens import count_tokens

_PASSAGE = 2000
"""Characters."""
_BREAKS = [re.compile(f"(?s).*(?:{end})") for end in (r"\n", r"[.!?]\s|[\u3002\uff01\uff1f]", r"\s")]
_SPARE_PASSAGES = 2


class Span(NamedTuple):
    start: int
    end: int
    label: int


class Marked(NamedTuple):
    """A text with one answer to it. No spans is an answer too."""

    text: str
    spans: frozenset[Span]
    source: int
    """The same for all answers to one text, and for all parts of a long one."""
    weight: float = 1


def marked(text: str, source: int, votes: Iterable[tuple[frozenset[Span], float]]) -> Iterator[Marked]:
    """Each different answer to a text. Several people count for more than one, but for less than several texts."""
    weights: dict[frozenset[Span], float] = {}
    for spans, weight in votes:
        weights[spans] = weights.get(spans, 0) + weight
    scale = max(sum(weights.values()), 1) ** -0.5
    for spans, weight in weights.items():
        if weight > 0:
            yield from _passages(Marked(text, spans, source, weight * scale))


def within(tokens: float, answers: Iterable[Marked]) -> Iterator[Marked]:
    """The first answers, up to about so many tokens."""
    for answer in answers:
        yield answer
        if (tokens := tokens - count_tokens(answer.text)) <= 0:
            return


def _passages(answer: Marked) -> Iterator[Marked]:
    """A long text in parts. Where few have a span, some of the others stand for them all."""
    text, cuts = answer.text, [0]
    while len(text) - cuts[-1] > _PASSAGE:
        low, high = cuts[-1] + _PASSAGE // 2, cuts[-1] + _PASSAGE
        cut = next((found.end() for pattern in _BREAKS if (found := pattern.match(text, low, high))), high)
        cuts.append(max((end for start, end, _ in answer.spans if start < cut < end), default=cut))
    parts = []
    for low, high in pairwise([*cuts, len(text)]):
        inside = (span for span in answer.spans if low <= span.start < high)
        spans = frozenset(Span(start - low, end - low, label) for start, end, label in inside)
        parts.append(answer._replace(text=text[low:high], spans=spans))
    empty = [part for part in parts if not part.spans]
    kept = empty[:: max(1, len(empty) // (len(parts) - len(empty) + _SPARE_PASSAGES))]
    scale = sum(len(part.text) for part in empty) / max(sum(len(part.text) for part in kept), 1)
    yield from (part for part in parts if part.spans)
    yield from (part._replace(weight=part.weight * scale) for part in kept)
