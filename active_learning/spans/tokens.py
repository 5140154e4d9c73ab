"""Cutting text into the smallest parts that a span can cover. Offsets are in code points."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.intp]

# Thai, Lao, Tibetan, Burmese, Khmer, Chinese and Japanese; and Korean, whose endings follow a name with no space.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
_JOINED = "\u200c\u200d\U0001f3fb-\U0001f3ff\U000e0020-\U000e01ef"  # joiners, skin tones, tags and variants


@dataclass(frozen=True, slots=True)
class Tokens:
    """Those of several texts, one text after another.

    >>> Tokens.of(["Zoe\u0308's 5mg", "去北京"]).words == ["Zoe\u0308", "'", "s", "5", "mg", "去", "北", "京"]
    True
    """

    words: list[str]
    gaps: list[str]
    """The white space before each."""
    starts: Places
    ends: Places
    borders: Places
    """Where each text's tokens begin, and where the last one's end."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        found = [_pattern().findall(text.rstrip()) for text in texts]
        parts = list(chain.from_iterable(chain.from_iterable(found)))
        borders = np.cumsum([0, *map(len, found)])
        reached = np.append(0, np.fromiter(map(len, parts), np.intp, len(parts)).cumsum())
        origins = np.repeat(reached[2 * borders[:-1]], np.diff(borders))
        return cls(parts[1::2], parts[::2], reached[1::2] - origins, reached[2::2] - origins, borders)

    def __len__(self) -> int:
        return len(self.words)

    @property
    def owners(self) -> Places:
        """The text of each token."""
        return np.repeat(np.arange(len(self.borders) - 1), np.diff(self.borders))

    def covered(self, text: int, start: int, end: int) -> range:
        """The tokens of which a span covers half or more; failing that, those that it touches."""
        low, high = self.borders[text : text + 2].tolist()
        starts, ends = self.starts[low:high], self.ends[low:high]
        first, last = int(ends.searchsorted(start, "right")), int(starts.searchsorted(end))
        if last - first > 1 and 2 * start > starts[first] + ends[first]:
            first += 1
        if last - first > 1 and 2 * end < starts[last - 1] + ends[last - 1]:
            last -= 1
        return range(low + first, low + last)


def count_tokens(text: str) -> int:
    return len(_pattern().findall(text.rstrip()))


@cache
def _pattern() -> re.Pattern[str]:
    marks = "".join(mark for mark in map(chr, range(0x300, 0x10000)) if unicodedata.category(mark)[0] == "M") + _JOINED
    letters, flag = rf"[^\W\d_{_UNSPACED}]+", "[\U0001f1e6-\U0001f1ff]{2}"
    return re.compile(
        rf"(\s*)(https?://[!-~]*[\w/]|{letters}(?:[{marks}]+(?:{letters})?)*|\d+|{flag}|\S(?:\u200d[^\w\s]|[{marks}])*)"
    )
