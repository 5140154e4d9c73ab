"""Tokens as hashes of their forms, so that all later work is on arrays."""

import re
import unicodedata
from functools import lru_cache
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from active_learning.spans.tokens import Tokens

Hashes = NDArray[np.uint32]

_MIXER = np.uint32(0x9E3779B1)
_REPEATS = re.compile(r"(.)\1+")


class Spelling:
    def __init__(self, tokens: Tokens) -> None:
        kinds = {word: place for place, word in enumerate(dict.fromkeys(tokens.words))}
        table = np.array(list(map(_spelt, kinds)), dtype=np.uint32).reshape(len(kinds), len(_spelt("a")))
        rows = table[np.fromiter(map(kinds.__getitem__, tokens.words), np.intp, len(tokens))]
        self.is_capital, self.exact, self.folded, self.shape, *self.parts = np.ascontiguousarray(rows.T)
        self.gap = np.fromiter(map(_gap, tokens.gaps), np.uint32, len(tokens))
        self.owners = tokens.owners

    def near(self, values: NDArray[Any], by: int) -> NDArray[Any]:
        """The value so many tokens on, or 0 outside the text."""
        moved: NDArray[Any] = np.roll(values, -by) * (np.roll(self.owners, -by) == self.owners)
        moved[slice(-by) if by <= 0 else slice(-by, None)] = 0
        return moved


@lru_cache(maxsize=2**16)
def _spelt(word: str) -> tuple[int, ...]:
    word = unicodedata.normalize("NFKC", word[:40])
    folded = word.casefold()
    shape = _REPEATS.sub(r"\1\1", "".join(map(_class_of, word)))
    parts = (folded[:2], folded[:3], folded[:4], folded[-2:], folded[-3:], folded[-4:], f"{shape}{min(len(word), 12)}")
    return word[0].isupper(), *(crc32(part.encode()) for part in (word, folded, shape, *parts))


@lru_cache(maxsize=2**14)
def _class_of(character: str) -> str:
    """One character that stands for all of its kind. Scripts without capitals, as in Japanese, are kinds apart."""
    category = unicodedata.category(character)
    if category == "Lo":
        return chr(0x100 + crc32(unicodedata.name(character, "?")[:3].encode()) % 0x1000)
    return character if category[0] == "P" else {"Lu": "X", "Ll": "x", "Nd": "0"}.get(category, category[0])


def _gap(space: str) -> int:
    return 3 if "\n" in space else 2 if space else 1


def steps(values: NDArray[Any]) -> Hashes:
    return values.astype(np.uint32) + np.uint32(1)


def mix(first: Hashes, *more: Hashes | NDArray[np.bool_] | np.uint32) -> Hashes:
    mixed = first * _MIXER
    for part in more:
        mixed = ((mixed ^ (mixed >> np.uint32(15))) + part) * _MIXER
    return mixed
