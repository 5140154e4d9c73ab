"""How often each phrase was tagged where it occurred. It lets a few answers about a name count at once."""

from typing import Self

import numpy as np
from msgspec import Struct

from active_learning.spans.chain import FIRST, LAST, ONLY, ROLES, Numbers
from active_learning.spans.spelling import Hashes, Spelling, mix, steps
from active_learning.spans.tokens import Places

_LONGEST_PHRASE = 8
_LEAST_SHARE = 0.02
_LEVELS = 5


class Memory(Struct, frozen=True):
    phrases: Hashes
    """In rising order."""
    counts: Numbers
    """For each phrase: how often it occurred, and how often it was a span with each label."""

    @classmethod
    def of(cls, spelling: Spelling, states: Places, weights: Numbers, sources: Places) -> tuple[Self, list[Hashes]]:
        """Also the tokens' clues, each from the other sources alone, as they will be for a new text."""
        label, role = np.divmod(states - 1, ROLES)
        firsts, lasts = (np.flatnonzero((states > 0) & np.isin(role + 1, (edge, ONLY))) for edge in (FIRST, LAST))
        short = lasts - firsts < _LONGEST_PHRASE
        firsts, lasts = firsts[short], lasts[short]
        keys = _phrases(spelling)
        phrases = np.unique(keys[lasts - firsts, firsts])
        more, starts, which = _matches(keys, phrases)
        # For each match: one for its occurrence, and one for its label if it is a span there.
        tagged = np.zeros(keys.shape, dtype=np.int16)
        tagged[lasts - firsts, firsts] = label[firsts] + 1
        each = np.eye(int(label.max(initial=0)) + 2, dtype=np.float32)[tagged[more, starts]]
        each[:, 0] = 1
        each *= weights[starts, np.newaxis]
        counts = _sums(which, each)
        own = np.unique(sources[starts] * len(phrases) + which, return_inverse=True)[1]
        return cls(phrases, counts), _clues(keys.shape[1], more, starts, counts[which] - _sums(own, each)[own])

    def clues(self, spelling: Spelling) -> list[Hashes]:
        more, starts, which = _matches(keys := _phrases(spelling), self.phrases)
        return _clues(keys.shape[1], more, starts, self.counts[which])


def _phrases(spelling: Spelling) -> Hashes:
    """A row for each length, and a column for each first token."""
    keys = [spelling.folded]
    for more in range(1, _LONGEST_PHRASE):
        keys.append(mix(keys[-1], spelling.near(spelling.folded, more)))
    return np.stack(keys)


def _matches(keys: Hashes, phrases: Hashes) -> tuple[Places, Places, Places]:
    """For each, how many tokens follow its first, where that is, and the phrase."""
    more, starts = np.nonzero(np.isin(keys % 2**20, phrases % 2**20, kind="table"))
    which = phrases.searchsorted(keys[more, starts]).clip(max=len(phrases) - 1)
    is_same = (phrases[which] == keys[more, starts]) & (starts + more < keys.shape[1])
    return more[is_same], starts[is_same], which[is_same]


def _sums(groups: Places, rows: Numbers) -> Numbers:
    return np.stack([np.bincount(groups, column) for column in rows.T], axis=1).astype(np.float32)


def _clues(size: int, more: Places, starts: Places, counts: Numbers) -> list[Hashes]:
    """Each token's role in the phrase around it that was most often tagged, and that phrase's usual label."""
    share = counts[:, 1:].sum(axis=1) / (counts[:, 0] + 1)
    order = np.argsort(share + more / 100, kind="stable")
    order = order[share[order] > _LEAST_SHARE]
    best = np.full(size, -1)
    for by in range(_LONGEST_PHRASE):
        ranks = np.flatnonzero(more[order] >= by)
        np.maximum.at(best, starts[order[ranks]] + by, ranks)
    tokens = np.flatnonzero(best >= 0)
    match = order[best[tokens]]
    role = steps(2 * (tokens == starts[match]) + (tokens == starts[match] + more[match]))
    level, label = steps(_LEVELS * np.sqrt(share[match])), steps(counts[match, 1:].argmax(axis=1))
    columns = np.zeros((4, size), dtype=np.uint32)
    columns[:, tokens] = mix(role, level), mix(label, level), mix(role, more[match] > 0), mix(label, role)
    return list(columns)
