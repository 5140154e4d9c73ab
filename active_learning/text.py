"""Texts as features: an encoder's vector for their meaning, and hashed n-grams for their wording."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, pairwise, repeat
from typing import Protocol
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from active_learning.features import MARKS, SECOND_KIND, Packed, Vectors, pack, unit_length

_TOKEN = re.compile(r"\w+|[^\w\s]")
_PIECES = 8
LONGEST_READ = 16_000
_CHARACTERS_FOR_PARTS = 1200
_FIRST_UNSPACED_LETTER = "\u0e00"  # Thai; then Khmer, Chinese and Japanese, whose words are short and run together
_HASHED_WIDTH = 512
_SIGNS = 1.0 - 2 * (np.arange(MARKS) // _HASHED_WIDTH % 2)
_LONGEST_REMEMBERED = 20  # without spaces, a whole text is one word, which never comes again
_ENCODING_STEP = 1024


class Encoder(Protocol):
    def encode(self, texts: Sequence[str]) -> Vectors: ...


class NgramEncoder:
    """Vectors from the n-grams themselves: no download, any language."""

    def encode(self, texts: Sequence[str]) -> Vectors:
        return _hashed(list(map(ngrams, texts)))


def describe(
    encoder: Encoder,
    texts: Sequence[str],
    details: Sequence[bytes] = (),
    *,
    advance: Callable[[int], None] | None = None,
) -> list[Packed]:
    """`advance` is told how many more are done."""
    items: list[Packed] = []
    for start in range(0, len(texts), _ENCODING_STEP):
        some = texts[start : start + _ENCODING_STEP]
        marks = list(map(ngrams, some))
        vectors = _hashed(marks) if isinstance(encoder, NgramEncoder) else encoder.encode(some)
        items += map(pack, vectors, marks, details[start : start + _ENCODING_STEP] or repeat(b""))
        if advance:
            advance(len(some))
    return items


def ngrams(text: str) -> NDArray[np.uint16]:
    """Marks for words, for pairs of words (the first word pairs with the start), and for parts of words."""
    words = " ".join(_TOKEN.findall(excerpt(text, LONGEST_READ).casefold())).encode(errors="replace").split()
    marks = {mark % SECOND_KIND for mark in map(crc32, chain(words, map(b" ".join, pairwise([b"", *words]))))}
    for word in excerpt(text, _CHARACTERS_FOR_PARTS).casefold().split():
        marks.update(_remembered_parts(word) if len(word) <= _LONGEST_REMEMBERED else _parts(word))
    return np.fromiter(marks, np.uint16, len(marks))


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


def _hashed(marks: Sequence[NDArray[np.uint16]]) -> Vectors:
    vectors = np.zeros((len(marks), _HASHED_WIDTH), dtype=np.float32)
    for vector, own in zip(vectors, marks, strict=True):
        vector[:] = np.bincount(own % _HASHED_WIDTH, _SIGNS[own], _HASHED_WIDTH)
    return unit_length(vectors)


def _parts(word: str) -> tuple[int, ...]:
    sizes = (3, 4) if max(word) < _FIRST_UNSPACED_LETTER else (2, 3)
    word = f" {word} "
    parts = [word[at : at + size].encode(errors="replace") for size in sizes for at in range(len(word) - size + 1)]
    return tuple([SECOND_KIND + mark % SECOND_KIND for mark in map(crc32, parts)])


_remembered_parts = lru_cache(maxsize=2**14)(_parts)
