"""The chances of all ways to tag a run of tokens, by the forward-backward algorithm.

A token's state is 0 outside any span. Each label has four more: first, middle, last and only token of a span.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from active_learning.spans.tokens import Places

Numbers = NDArray[np.float32]

FIRST, MIDDLE, LAST, ONLY = 1, 2, 3, 4
ROLES = 4
LONGEST_RUN = 128
_TINY = 1e-30
_LARGEST_SCORE = 25  # keeps products within single precision


class Stretch(NamedTuple):
    """A span, in tokens."""

    first: int
    last: int
    label: int

    @property
    def states(self) -> list[int]:
        roles = [FIRST, *[MIDDLE] * (self.last - self.first - 1), LAST] if self.last > self.first else [ONLY]
        return [ROLES * self.label + role for role in roles]


@cache
def allowed(labels: int) -> NDArray[np.bool_]:
    """Which state may follow which."""
    label, role = np.divmod(np.arange(-1, ROLES * labels), ROLES)
    is_open, goes_on = np.isin(role + 1, (FIRST, MIDDLE)), np.isin(role + 1, (MIDDLE, LAST))
    return np.outer(~is_open, ~goes_on) | np.outer(is_open, goes_on) & np.equal.outer(label, label)


def runs(borders: Places, ease: Numbers) -> list[range]:
    """Each text's tokens. A long one is cut before tokens of the greatest `ease`, to work on its parts side by side."""

    def parts(low: int, high: int) -> Iterator[range]:
        while high - low > LONGEST_RUN:
            cut = low + LONGEST_RUN - int(ease[low + LONGEST_RUN : low + LONGEST_RUN // 2 : -1].argmax())
            yield range(low, cut)
            low = cut
        if high > low:
            yield range(low, high)

    return [run for low, high in pairwise(borders.tolist()) for run in parts(low, high)]


@dataclass(frozen=True, slots=True)
class Batch:
    """Runs side by side: a row for each step, and a column for each run."""

    is_token: NDArray[np.bool_]
    tokens: Places
    """In the order of `is_token`'s true cells."""

    @classmethod
    def of(cls, some: list[range]) -> Self:
        starts, lengths = np.array([(run.start, len(run)) for run in some]).T
        steps = np.arange(lengths.max() + 1)[:, np.newaxis]  # one more, so that every run ends outside a span
        return cls(steps < lengths, (starts + steps)[steps < lengths])


def batches(all_runs: list[range], tokens: int) -> Iterator[list[range]]:
    """Runs of like length, with about so many tokens in each batch."""
    some: list[range] = []
    for run in sorted(all_runs, key=len):
        some.append(run)
        if len(some) * len(run) >= tokens:
            yield some
            some = []
    if some:
        yield some


class Passes(NamedTuple):
    """The chance of a tagging is the product of its states' `odds` and its moves. Runs start and end outside."""

    forward: Numbers
    backward: Numbers
    odds: Numbers
    opens: NDArray[np.bool_]
    """Whether a token is the first of its run."""

    @property
    def shares(self) -> Numbers:
        """The chance of each state."""
        return self.forward * self.backward


def passes(batch: Batch, scores: Numbers, moves: Numbers) -> Passes:
    """With a cell for each step and run. `scores` are for the batch's tokens, and `moves` are odds."""
    odds = np.zeros((*batch.is_token.shape, len(moves)), dtype=np.float32)
    odds[batch.is_token] = np.exp(scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE))
    odds[..., 0] = 1
    forward, backward = np.empty_like(odds), np.ones_like(odds)
    ones, arriving = np.ones((len(moves), 1), dtype=np.float32), moves[0]
    for here, step in zip(forward, odds, strict=True):
        np.multiply(arriving, step, out=here)
        total = here @ ones
        here /= total
        step /= total
        arriving = here @ moves
    for place in range(len(odds) - 1, 0, -1):
        np.matmul(odds[place] * backward[place], moves.T, out=backward[place - 1])
    return Passes(forward, backward, odds, batch.is_token.cumsum(axis=0) * batch.is_token == 1)


def likely_stretches(found: Passes, moves: Numbers, least: float) -> list[tuple[float, Stretch]]:
    """Each span whose chance is above `least`, with that chance. `found` has a row for each token."""
    shares = found.shares
    tokens, labels = np.nonzero(shares[:, ONLY::ROLES] > least)
    parts = [(shares[tokens, ROLES * labels + ONLY], tokens, tokens, labels)]
    firsts, labels = np.nonzero(shares[:, FIRST::ROLES] > least)
    tokens, role = firsts, FIRST
    so_far = found.forward[firsts, ROLES * labels + FIRST]
    while len(tokens):
        tokens, state = tokens + 1, ROLES * labels
        ended, so_far = (
            so_far * moves[state + role, state + then] * found.odds[tokens, state + then] for then in (LAST, MIDDLE)
        )
        parts.append((ended * found.backward[tokens, state + LAST], firsts, tokens, labels))
        alive = so_far * found.backward[tokens, state + MIDDLE] > least
        firsts, tokens, labels, so_far, role = firsts[alive], tokens[alive], labels[alive], so_far[alive], MIDDLE
    rows = zip(*(np.concatenate(column).tolist() for column in zip(*parts, strict=True)), strict=True)
    return [(chance, Stretch(*place)) for chance, *place in rows if chance > least]


def log_chances(found: Passes, moves: Numbers, states: Places) -> NDArray[np.float64]:
    """For each token, of its state given those before it in its run."""
    tokens, before = np.arange(len(states)), np.roll(states, 1)
    own, earlier = found.backward[tokens, states], np.roll(found.backward[tokens, states], 1)
    onward = moves[before, states] * found.odds[tokens, states] * own / np.maximum(earlier, _TINY)
    chances = np.where(found.opens, found.forward[tokens, states] * own, onward)
    logs: NDArray[np.float64] = np.log(chances.clip(_TINY, 1), dtype=float)
    return logs
