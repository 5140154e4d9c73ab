"""The public data of the span benchmarks, and the product's loop on it."""

import gzip
import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from active_learning.features import Packed, unpack
from active_learning.heads import Heads
from active_learning.lanes import Lane, exact_content, lane_of
from active_learning.pool import Pool
from active_learning.text import describe
from backend.kinds.base import Given, Lesson
from backend.learning.finding import find_question
from backend.learning.suggest import propose
from backend.settings import Settings
from benchmarks.learning_sets import CachedEncoder
from ls_bridge.results import result_item

Span = tuple[int, int, str]
SETS = ("ner-wnut17", "spans-oei-crowd")


class Sentence(NamedTuple):
    text: str
    tokens: list[tuple[int, int]]
    """The data set's own words, or characters for Chinese. They measure the effort."""
    spans: frozenset[Span]
    split: str
    crowd: dict[str, frozenset[Span]]


class Found(NamedTuple):
    spans: frozenset[Span]
    chance: float


class Project:
    """The product's learner and queue with default settings, but no audit lane, which teaches nothing."""

    def __init__(self, sentences: Sequence[Sentence], items: dict[str, Packed]) -> None:
        labels = sorted({label for sentence in sentences for _, _, label in sentence.spans})
        options = "".join(f'<Label value="{label}"/>' for label in labels)
        config = f'<View><Labels name="spans" toName="text">{options}</Labels><Text name="text" value="$text"/></View>'
        self._question, self._items = find_question(config)[0], items
        [self._kind], self._settings = self._question.kinds, Settings().defaults
        self._pool = Pool(
            unpack([]), uncertainty=self._settings.uncertainty, random_share=self._settings.random_share, audit_share=0
        )
        self._pool.items.update({_content(sentence): items[sentence.text] for sentence in sentences})
        self.answers: list[Given] = []
        self.heads = Heads({})

    def answer(self, sentence: Sentence, spans: Collection[Span], annotator: int = 0) -> None:
        values = ({"start": start, "end": end, "labels": [label]} for start, end, label in spans)
        given = self._kind.read([result_item(self._kind.control, value, "") for value in values])
        self.answers.append(Given(_content(sentence), annotator, given, 1))

    def learn(self) -> None:
        head = self._kind.learn(Lesson(self._pool, self._pool.names, self.answers))
        self.heads = Heads({"spans": head} if head else {})

    def most_useful(self, waiting: Sequence[Sentence], size: int) -> list[Sentence]:
        contents, known = list(map(_content, waiting)), [given.content for given in self.answers]
        lanes = (lane_of(content, audit_share=0, random_share=self._settings.random_share) for content in contents)
        is_random = [lane is Lane.RANDOM for lane in lanes]
        places = self._pool.most_useful(
            self.heads, contents, is_random, known, size=size, seed=len(known), most_scored=self.heads.most_scored
        )
        return [waiting[place] for place in places]

    def suggest(self, sentences: Sequence[Sentence]) -> list[Found]:
        found = []
        for proposal in propose(self._question, self.heads, unpack([self._items[one.text] for one in sentences])):
            drawn = self._kind.read(proposal.result)
            found.append(Found(frozenset((one.start, one.end, *one.labels) for one in drawn), proposal.confidence))
        return found


def encoded(sentences: Sequence[Sentence], cache: Path) -> dict[str, Packed]:
    texts = [sentence.text for sentence in sentences]
    items = describe(CachedEncoder(folder=cache), texts, [text.encode() for text in texts])
    return dict(zip(texts, items, strict=True))


def load(folder: Path, name: str) -> list[Sentence]:
    with gzip.open(folder / name / "data.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = map(json.loads, lines)
        sentences = [_opinions(row) if "gold" in row else _entities(row) for row in rows]
    return list({sentence.text: sentence for sentence in sentences}.values())


def f1(found: Sequence[Collection[Span]], sentences: Sequence[Sentence]) -> float:
    """A span is right only with the right label and both ends."""
    right = sum(len(sentence.spans.intersection(spans)) for spans, sentence in zip(found, sentences, strict=True))
    return 2 * right / (sum(map(len, found)) + sum(len(sentence.spans) for sentence in sentences))


def _content(sentence: Sentence) -> int:
    return exact_content(sentence.text.encode())


def _entities(row: dict) -> Sentence:
    tokens, spans, start = [], [], 0
    for word, tag in zip(row["tokens"], row["tags"], strict=True):
        end = start + len(word)
        tokens.append((start, end))
        if tag != "O":
            spans.append((start if tag[0] == "B" else spans.pop()[0], end, tag[2:]))
        start = end + 1
    return Sentence(" ".join(row["tokens"]), tokens, frozenset(spans), row["split"], {})


def _opinions(row: dict) -> Sentence:
    tokens = [character.span() for character in re.finditer(r"\S", row["text"])]
    crowd = {who: frozenset(map(tuple, spans)) for who, spans in row["spans"].items()}
    return Sentence(row["text"], tokens, frozenset(map(tuple, row["gold"])), row["split"], crowd)
