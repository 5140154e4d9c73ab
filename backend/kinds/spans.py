"""Spans in text: a Labels control about a Text tag."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from more_itertools import sliced

from active_learning.features import Features
from active_learning.heads import Head
from active_learning.heads.tagger import LONGEST_WEIGHED, Tagger, texts_of
from active_learning.lanes import latest_then_steady
from active_learning.pool import MOST_CANDIDATES
from active_learning.spans.answers import Marked, Span, marked, within
from active_learning.spans.clues import Usage
from active_learning.spans.tokens import count_tokens
from active_learning.spans.training import fit_tagger
from active_learning.text import excerpt
from agreement.task_votes import labels_named
from backend.kinds.base import Given, Guess, Lesson
from backend.kinds.regions import Drawing
from ls_bridge.records import ResultItem
from ls_bridge.regions import region
from ls_bridge.results import result_item

_MOST_LABELS = 60
_LEARNT_TOKENS = 250_000
_LABELS_THAT_DOUBLE_THE_WORK = 20
_WEIGHED_TOKENS = 120_000
_SAMPLE_CHARACTERS = 600_000
_LATEST = 200
_STEP = 50


class Drawn(NamedTuple):
    start: int
    end: int
    labels: tuple[str, ...]


class Tagging(Drawing):
    @cached_property
    def labels(self) -> frozenset[str]:
        return frozenset(self.control.labels).difference(labels_named(self.control, self.unclear))

    @property
    def obstacle(self) -> str | None:
        return None if self.labels else "the labelling config lists no labels for it"

    def read(self, items: Sequence[ResultItem]) -> tuple[Drawn, ...] | None:
        """Spans that can't be read are left out, but an answer with only those doesn't say that there are none."""
        values = (item.get("value") for item in items if item.get("from_name") == self.control.name)
        spans = [self._drawn(value) for value in values if value]
        return tuple(sorted(set(filter(None, spans)))) if any(spans) or not spans else None

    def learn(self, lesson: Lesson) -> Head | None:
        counts = Counter(span.labels for given in lesson.answers for span in given.answer)
        if not (labels := sorted(labels for labels, _ in counts.most_common(_MOST_LABELS))):
            return None
        work = 1 + len(labels) / _LABELS_THAT_DOUBLE_THE_WORK
        if not (answers := list(within(_LEARNT_TOKENS / work, _marked(lesson, labels)))):
            return None
        sample = [excerpt(text, LONGEST_WEIGHED) for text in texts_of(lesson.pool.structure())]
        sample = sample[: bisect(list(accumulate(map(len, sample))), _SAMPLE_CHARACTERS)]
        tagger, helps = fit_tagger(answers, labels, Usage.of(sample))
        length = 1 + sum(map(count_tokens, sample)) / max(len(sample), 1)
        # With no share it suggests nothing, but still steers the queue.
        return Head(tagger, [], float(helps), most_scored=min(int(_WEIGHED_TOKENS / work / length), MOST_CANDIDATES))

    def suggest(self, head: Head, features: Features) -> list[Guess]:
        tagger, texts, shown = head.fitted, texts_of(features), self.control.shown
        assert isinstance(tagger, Tagger)
        assert shown
        guesses = []
        for text, (spans, chance) in zip(texts, tagger.tags(texts), strict=True):
            values = (
                {"start": start, "end": end, "text": text[start:end], "labels": list(tagger.labels[label])}
                for start, end, label in spans
            )
            items = [result_item(self.control, value, "") for value in values]
            guesses.append(self.guess(items, chance, min(spans.values(), default=0), {shown.fields[0]: text}))
        return guesses

    def _drawn(self, value: object) -> Drawn | None:
        match value:
            case {"labels": [*names]} if (place := region({"value": value}, None)) and place.kind == "span":
                start, end = map(int, place.numbers[:2])
                labels = tuple(sorted(self.labels.intersection(map(str, names))))
                return Drawn(start, end, labels) if labels and 0 <= start < end else None
        return None


def _marked(lesson: Lesson, labels: list[tuple[str, ...]]) -> Iterator[Marked]:
    """The latest texts first, and then the others in the random order of their hashes."""
    places = {label: place for place, label in enumerate(labels)}
    answers: dict[int, list[Given]] = {}
    for given in reversed(lesson.answers):
        answers.setdefault(given.content, []).append(given)
    contents = latest_then_steady(list(answers), _LATEST)

    def spans(drawn: Sequence[Drawn], text: str) -> frozenset[Span]:
        known = (span for span in drawn if span.labels in places and span.end <= len(text))
        return frozenset(Span(span.start, span.end, places[span.labels]) for span in known)

    for some in sliced(contents, _STEP):
        for content, text in zip(some, texts_of(lesson.pool.features(some)), strict=True):
            yield from marked(text, content, [(spans(given.answer, text), given.weight) for given in answers[content]])
