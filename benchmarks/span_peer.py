"""The rival of the span benchmarks: a plain lexical CRF from python-crfsuite, with the usual features."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pycrfsuite

from benchmarks.span_sets import Sentence, Span


def peer_spans(train: Sequence[Sentence], test: Sequence[Sentence], c1: float, c2: float) -> list[set[Span]]:
    trainer = pycrfsuite.Trainer(verbose=False)
    trainer.set_params({"c1": c1, "c2": c2, "max_iterations": 100, "feature.possible_transitions": True})
    for sentence in train:
        trainer.append(_features(sentence), _tags(sentence))
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(model := str(Path(folder) / "model"))
        tagger = pycrfsuite.Tagger()
        with tagger.open(model):
            return [_spans(sentence, tagger.tag(_features(sentence))) for sentence in test]


def _features(sentence: Sentence) -> list[list[str]]:
    words = ["<s>"] * 2 + [sentence.text[start:end] for start, end in sentence.tokens] + ["</s>"] * 2
    lower = [word.lower() for word in words]
    shapes = [
        re.sub(r"(.)\1+", r"\1", re.sub(r"\d", "0", re.sub("[a-z]", "x", re.sub("[A-Z]", "X", word)))) for word in words
    ]
    rows = []
    for at in range(2, len(words) - 2):
        row = ["bias", *(f"word{by}={lower[at + by]}" for by in range(-2, 3))]
        row += [f"pair{by}={lower[at + by]} {lower[at + by + 1]}" for by in (-1, 0)]
        if len(words[at]) > 1 or words[at].isascii():
            row += [f"shape{by}={shapes[at + by]}" for by in (-1, 0, 1)]
            row += [f"prefix={lower[at][:size]}" for size in (2, 3)]
            row += [f"suffix={lower[at][-size:]}" for size in (2, 3)]
        rows.append(row)
    return rows


def _tags(sentence: Sentence) -> list[str]:
    tags = ["O"] * len(sentence.tokens)
    for start, end, label in sorted(sentence.spans):
        inside = [place for place, token in enumerate(sentence.tokens) if start <= token[0] < end]
        for place in inside:
            tags[place] = f"{'B' if place == inside[0] else 'I'}-{label}"
    return tags


def _spans(sentence: Sentence, tags: Sequence[str]) -> set[Span]:
    spans: list[Span] = []
    for (start, end), tag, before in zip(sentence.tokens, tags, ["O", *tags], strict=False):
        if tag[0] == "I" and tag[2:] == before[2:]:
            spans[-1] = (spans[-1][0], end, tag[2:])
        elif tag != "O":
            spans.append((start, end, tag[2:]))
    return set(spans)
