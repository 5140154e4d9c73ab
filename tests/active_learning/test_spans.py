"""The tagger's parts: tokens, the chances of a chain, answers to learn from, and doubt."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from active_learning.features import pack, unpack
from active_learning.spans.answers import Marked, Span, marked, within
from active_learning.spans.chain import Batch, Passes, Stretch, allowed, likely_stretches, log_chances, passes
from active_learning.spans.clues import Usage
from active_learning.spans.odds import Correction
from active_learning.spans.tokens import Tokens
from active_learning.spans.training import fit_tagger
from active_learning.uncertainty import MEASURES

NAMES = ["Ada", "Omar", "Mei", "Tariq", "Lena"]
TEXTS = st.text(" \r\n\x00\x1c\xa0\u200d\u0301\ufe0faZ1_.北ก\U0001f680\U0001f1f3")


def named(number, label=0):
    name = NAMES[number % len(NAMES)]
    return Marked(f"we saw {name} at gate {number}", frozenset({Span(7, 7 + len(name), label)}), number)


def fitted(answers, labels=1):
    return fit_tagger(answers, [(str(label),) for label in range(labels)], Usage.of([one.text for one in answers]))


@pytest.fixture(scope="module")
def tagger():
    return fitted([named(number) for number in range(20)]).tagger


@given(st.lists(TEXTS, max_size=4))
def test_tokens_are_where_they_say_and_leave_out_only_white_space(texts):
    tokens = Tokens.of(texts)
    cut = [texts[text][start:end] for text, start, end in zip(tokens.owners, tokens.starts, tokens.ends, strict=True)]
    assert cut == tokens.words
    assert "".join(cut) == "".join("".join(texts).split())


@pytest.mark.parametrize(
    "word", ["\U0001f469\U0001f3fd\u200d\U0001f680", "\U0001f1f3\U0001f1f4", "नमस्ते", "ที่", "https://example.com/a?b=1"]
)
def test_no_span_can_end_inside_a_glyph_or_an_address(word):
    assert Tokens.of([f"({word})"]).words == ["(", word, ")"]


def test_a_span_off_the_borders_takes_the_tokens_that_it_mostly_covers():
    tokens = Tokens.of(["first", "in New Yorker towns"])
    spans = [(2, 14), (1, 13), (3, 11), (7, 9), (6, 7)]
    found = [[tokens.words[place] for place in tokens.covered(1, *span)] for span in spans]
    assert found == [["New", "Yorker"], ["in", "New", "Yorker"], ["New", "Yorker"], ["Yorker"], []]


def test_chances_are_those_of_counting_every_tagging():
    rng, length, possible = np.random.default_rng(0), 4, allowed(2)
    scores = np.pad(rng.normal(size=(length + 2, 8)), ((0, 0), (1, 0))).astype(np.float32)
    moves = (np.exp(rng.normal(size=possible.shape)) * possible).astype(np.float32)
    odds = {
        states: np.exp(scores[range(length), states].sum()) * moves[(0, *states), (*states, 0)].prod()
        for states in product(range(9), repeat=length)
    }
    total = sum(odds.values())
    batch = Batch.of([range(length), range(length, length + 2)])
    found = Passes(*(part[:length, 0] for part in passes(batch, scores[batch.tokens], moves)))
    stretches = likely_stretches(found, moves, 0)
    assert len(stretches) == 2 * (4 + 3 + 2 + 1)
    for chance, span in stretches:
        own = sum(one for states, one in odds.items() if list(states[span.first : span.last + 1]) == span.states)
        assert chance == pytest.approx(own / total, rel=1e-4)
    states = (0, *Stretch(1, 2, 1).states, *Stretch(3, 3, 0).states)
    assert np.exp(log_chances(found, moves, np.array(states)).sum()) == pytest.approx(odds[states] / total, rel=1e-4)


@given(st.lists(TEXTS, max_size=3))
def test_any_text_gets_spans_that_are_inside_it_and_apart(tagger, texts):
    for text, (spans, chance) in zip(texts, replace(tagger, least=0).tags(texts), strict=True):
        edges = [0, *(edge for span in spans for edge in span[:2]), len(text)]
        assert edges == sorted(edges)
        assert 0 <= chance <= 1


@pytest.mark.parametrize("texts", [["Ada"], ["Ada", " "], [" ", "\n"], ["Ada " * 300, "北" * 300]])
def test_very_few_answers_give_a_model_that_suggests_nothing(texts):
    assert not fitted(
        [Marked(text, frozenset({Span(0, len(text), 0)}), place) for place, text in enumerate(texts)]
    ).helps


def test_doubt_is_about_what_is_new_and_not_about_length(tagger):
    known, new = "we saw Ada at gate 3 ", "Quill told Harbour about Zed "
    features = unpack([pack(np.ones(1), detail=text.encode()) for text in (known * 60, new, new * 8, new * 60, " ")])
    for measure in MEASURES.values():
        long_known, short, longer, longest, empty = tagger.doubts(features, measure)
        assert short > long_known > empty == 0
        assert longest < 1.5 * longer


def test_a_discounted_crowd_loses_to_one_trusted_answer():
    def label(weight):
        answers = []
        for number in range(10):
            votes = [(named(number, 0).spans, 1), *[(named(number, 1).spans, weight)] * 3]
            answers += marked(named(number).text, number, votes)
        [span] = fitted(answers, labels=2).tagger.tags([named(77).text])[0].spans
        return span.label

    assert (label(0.1), label(1)) == (0, 1)


def test_a_long_text_keeps_its_spans_and_its_weight_but_little_of_the_rest():
    text = "Nothing to see here. " * 9000
    spans = frozenset(Span(start, start + 30, 0) for start in (1990, 100_000))
    parts = list(marked(text, 1, [(spans, 1)]))
    assert sorted(part.text[a:b] for part in parts for a, b, _ in part.spans) == sorted(text[a:b] for a, b, _ in spans)
    assert sum(len(part.text) for part in parts) < len(text) / 10
    assert sum(len(part.text) * part.weight for part in parts) == pytest.approx(len(text), rel=0.001)


def test_answers_past_the_bound_are_not_even_read():
    answers = map(named, range(1000))
    assert len(list(within(60, answers))) == 10
    assert next(answers).source == 10


def test_a_correction_finds_the_true_chances_and_can_lean_high():
    trials = [
        (said, outcome, 500 * (true if outcome else 1 - true))
        for said, true in ((0.1, 0.25), (0.9, 0.75))
        for outcome in (True, False)
    ]
    assert Correction.fit(trials)([0.1, 0.9]) == pytest.approx([0.25, 0.75], abs=0.005)
    assert Correction.fit([])(0.3) == pytest.approx(0.3)
    assert 0.51 < Correction.fit(trials, errors_up=1)(0.5) < Correction.fit(trials[:0], errors_up=1)(0.5)
