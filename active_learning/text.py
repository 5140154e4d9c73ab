"""Texts as features: an encoder's vector for their meaning, and hashed n-grams for their wording."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Protocol
from zlib import crc32

import numpy as np

from active_learning.features import SECOND_KIND, Packed, Vectors, pack, unit_length

_TOKEN = re.compile(r"\w+|[^\w\s]")
_PIECES = 8
LONGEST_READ = 16_000
_CHARACTERS_FOR_PARTS = 1200
_FIRST_UNSPACED_LETTER = "\u0e00"  # Thai; then Khmer, Chinese and Japanese, whose words are short and run together
_HASHED_WIDTH = 512
_ENCODING_STEP = 1024


class Encoder(Protocol):
    def encode(self, texts: Sequence[str]) -> Vectors: ...


class NgramEncoder:
    """Vectors from the n-grams themselves: no download, any language."""

    def encode(self, texts: Sequence[str]) -> Vectors:
        vectors = np.zeros((len(texts), _HASHED_WIDTH), dtype=np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            turn, place = np.divmod(np.fromiter(ngrams(text), dtype=np.intp), _HASHED_WIDTH)
            vector += np.bincount(place, 1 - 2 * (turn % 2), _HASHED_WIDTH)
        return unit_length(vectors)


def describe(encoder: Encoder, texts: Sequence[str], details: Sequence[bytes] = ()) -> list[Packed]:
    steps = (texts[start : start + _ENCODING_STEP] for start in range(0, len(texts), _ENCODING_STEP))
    vectors = (vector for step in steps for vector in encoder.encode(step))
    rows = zip(vectors, texts, details or [b""] * len(texts), strict=True)
    return [pack(vector, list(ngrams(text)), detail) for vector, text, detail in rows]


def ngrams(text: str) -> set[int]:
    """Marks for words, for pairs of words (the first word pairs with the start), and for parts of words."""
    words = _TOKEN.findall(excerpt(text, LONGEST_READ).casefold())
    marks = {_hash(gram) for gram in {*words, *map(" ".join, pairwise(["", *words]))}}
    return marks.union(*map(_parts, excerpt(text, _CHARACTERS_FOR_PARTS).casefold().split()))


def excerpt(text: str, characters: int) -> str:
    """The text, or evenly spaced pieces from its start to its end.

    >>> excerpt("abcdefghijklmnopqrstuv", 16)
    'ab cd fg ij lm op rs uv'
    """
    if len(text) <= characters:
        return text
    size = characters // _PIECES
    starts = (piece * (len(text) - size) // (_PIECES - 1) for piece in range(_PIECES))
    return " ".join(text[start : start + size] for start in starts)


def label_as_text(name: str, definition: str = "") -> str:
    """A label as words that an encoder knows.

    >>> label_as_text("lost_or-stolenCard"), label_as_text("LOC", "A place")
    ('lost or stolen Card', 'LOC: A place')
    """
    words = re.sub(r"[_\-/]+|(?<=[a-z])(?=[A-Z])", " ", name)
    return f"{words}: {definition}" if definition else words


@lru_cache(maxsize=2**14)
def _parts(word: str) -> tuple[int, ...]:
    sizes = (3, 4) if max(word) < _FIRST_UNSPACED_LETTER else (2, 3)
    word = f" {word} "
    return tuple(SECOND_KIND + _hash(word[at : at + size]) for size in sizes for at in range(len(word) - size + 1))


def _hash(gram: str) -> int:
    return crc32(gram.encode(errors="replace")) % SECOND_KIND
