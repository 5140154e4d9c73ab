"""What the tagger sees of each token: its spelling, its neighbours, and how the project's other texts use it."""

from collections.abc import Sequence
from typing import Self
from zlib import crc32

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from active_learning.spans.spelling import Hashes, Spelling, mix, steps
from active_learning.spans.tokens import Tokens

Clues = NDArray[np.int32]
"""A row of numbers below `CLUES` for each token."""

_CLUE_BITS = 21
CLUES = 2**_CLUE_BITS
_USAGE_BITS = 19
_NEARBY = 3


class Usage(Struct, frozen=True):
    """How often words and runs of words occur in a sample of texts. It needs no answers."""

    counts: NDArray[np.uint16]
    counted: Hashes
    """The texts in the sample."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        counts = np.bincount(_usage_keys(Spelling(Tokens.of(texts))).ravel(), minlength=2**_USAGE_BITS)
        return cls(counts.clip(max=2**16 - 1).astype(np.uint16), _hashes(texts))


def clues_of(texts: Sequence[str], spelling: Spelling, usage: Usage, remembered: list[Hashes]) -> Clues:
    owners = spelling.owners
    near, word, shape, gap = spelling.near, spelling.folded, spelling.shape, spelling.gap
    # A text's own words don't count, or those in the sample would look unlike the rest.
    is_counted = np.isin(_hashes(texts), usage.counted)[owners]
    counts = (usage.counts[_usage_keys(spelling)].astype(np.float32) - is_counted).clip(min=0)
    anyhow, as_written, pair, triple = counts
    common = steps(np.log2(1 + anyhow))
    usual_case = mix(steps(4 * (as_written + 0.5) / (anyhow + 1)), anyhow > 1, shape)
    # How firmly a token sticks to the one before it, which shows the words of a text without spaces.
    bond = mix(steps(np.log2((pair + 0.1) / np.sqrt((anyhow + 1) * (near(anyhow, -1) + 1))) + 20), pair > 0)
    triples = steps(np.log2(1 + triple))
    before, after = near(word, -1), near(word, 1)
    capitals = steps(4 * np.bincount(owners, spelling.is_capital)[owners] / np.bincount(owners)[owners])
    shape_before, shape_after, gap_after = near(shape, -1), near(shape, 1), near(gap, 1)
    columns = [
        *(word, spelling.exact, shape, *spelling.parts, *remembered),
        *(near(word, -2), before, after, near(word, 2), mix(before, word), mix(word, after)),
        *(mix(near(word, -2), before, word), mix(before, word, after), mix(word, after, near(word, 2))),
        *(mix(shape_before, gap, shape), mix(shape, gap_after, shape_after), mix(shape_before, shape, shape_after)),
        *(mix(before, gap, shape), mix(shape, gap_after, after), mix(capitals, shape)),
        *(mix(common, shape), usual_case, near(usual_case, -1), near(usual_case, 1)),
        *(bond, near(bond, 1), mix(bond, near(bond, 1)), mix(triples, near(triples, 1), near(triples, 2))),
    ]
    salted = [mix(column, np.uint32(place)) for place, column in enumerate(columns)]
    # These share a salt, so they tell what is nearby on whichever side.
    salted += [mix(near(word, by), np.uint32(len(columns))) for by in range(-_NEARBY, _NEARBY + 1)]
    return (np.stack(salted, axis=1) >> (32 - _CLUE_BITS)).astype(np.int32)


def _usage_keys(spelling: Spelling) -> Hashes:
    word = spelling.folded
    pair = mix(spelling.near(word, -1), word)
    keys = [mix(word), mix(spelling.exact, spelling.shape), pair, mix(spelling.near(word, -2), pair)]
    return np.stack(keys) >> np.uint32(32 - _USAGE_BITS)


def _hashes(texts: Sequence[str]) -> Hashes:
    return np.array([crc32(text.encode()) for text in texts], dtype=np.uint32)
