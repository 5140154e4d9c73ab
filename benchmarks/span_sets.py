"""The public data of the span benchmarks."""

import gzip
import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

Span = tuple[int, int, str]
SETS = ("ner-wnut17", "spans-oei-crowd")


class Sentence(NamedTuple):
    text: str
    tokens: list[tuple[int, int]]
    """The data set's own words, or characters for Chinese. They measure the effort."""
    spans: frozenset[Span]
    split: str
    crowd: dict[str, frozenset[Span]]


def load(folder: Path, name: str) -> list[Sentence]:
    with gzip.open(folder / name / "data.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = map(json.loads, lines)
        sentences = [_opinions(row) if "gold" in row else _entities(row) for row in rows]
    return list({sentence.text: sentence for sentence in sentences}.values())


def f1(found: Sequence[Collection[Span]], sentences: Sequence[Sentence]) -> float:
    """A span is right only with the right label and both ends."""
    right = sum(len(sentence.spans.intersection(spans)) for spans, sentence in zip(found, sentences, strict=True))
    return 2 * right / (sum(map(len, found)) + sum(len(sentence.spans) for sentence in sentences))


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
