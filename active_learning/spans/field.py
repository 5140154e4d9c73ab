"""A linear-chain conditional random field on hashed clues.

A clue has one weight for each role in a span and one for each label, and a state's score is the sum of the two. So what
is learnt about the edges of one label's spans serves all the others.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy import sparse

from active_learning.spans.chain import ROLES, Batch, Numbers, Passes, allowed, batches, passes, runs
from active_learning.spans.clues import CLUES, Clues
from active_learning.spans.tokens import Places

_RATE = 0.03
_RATE_OF_STATES = 0.1
_FIRST_SQUARES = 0.1
_BATCH_TOKENS = (64, 768)
_BATCHES = 16
_EPOCHS = (2, 16)
_TOKENS_FOR_ONE_EPOCH = 600_000
_SOFTENING = 0.9  # the field learns its own answers by heart, and is then too sure of new texts
_SMALLEST_KEPT = 0.02
_CELLS_AT_ONCE = 400_000


class Field(Struct, frozen=True):
    known: NDArray[np.int32]
    """The clues that have weights."""
    weights: NDArray[np.float16]
    bias: Numbers
    moves: Numbers
    """The odds that one state follows another."""

    def read(self, clues: Clues, borders: Places) -> Passes:
        """A row for each token of the texts between these borders."""
        rows = np.zeros(CLUES, dtype=np.int32)
        rows[self.known] = np.arange(1, len(self.known) + 1)
        weights = np.pad(self.weights, ((1, 0), (0, 0))).astype(np.float32)
        scores = _marked(rows[clues], len(weights)) @ weights @ _spread(len(self.bias) // ROLES) + self.bias
        inside = scores[:, 1:].max(axis=1)
        ease = -np.minimum(inside, np.roll(inside, 1))
        all_runs = runs(borders, ease)
        found = Passes(np.empty_like(scores), np.empty_like(scores), np.empty_like(scores), np.empty(len(scores), bool))
        for batch in map(Batch.of, batches(all_runs, _CELLS_AT_ONCE // len(self.bias))):
            for whole, part in zip(found, passes(batch, scores[batch.tokens], self.moves), strict=True):
                whole[batch.tokens] = part[batch.is_token]
        return found


@dataclass(frozen=True, slots=True)
class Tagged:
    """Tokens with their right states. A text is here once for each different answer."""

    clues: Clues
    states: Places
    weights: Numbers
    labels: int


def fit_field(tagged: Tagged, borders: Places) -> Field:
    """By AdaGrad. Stopping early is what keeps it general, and the more tokens there are the fewer turns it takes."""
    rng, spread, possible = np.random.default_rng(0), _spread(tagged.labels), allowed(tagged.labels)
    size, states = len(tagged.states), len(possible)
    all_runs = runs(borders, possible[0, tagged.states].astype(np.float32))  # never cut inside a span, if it fits
    shuffled = [all_runs[place] for place in rng.permutation(len(all_runs))]
    steps = [_Step(tagged, Batch.of(some)) for some in batches(shuffled, np.clip(size // _BATCHES, *_BATCH_TOKENS))]
    is_known = np.zeros(CLUES, dtype=bool)
    is_known[tagged.clues] = True
    known, rows = np.flatnonzero(is_known).astype(np.int32), is_known.cumsum(dtype=np.int32) - 1

    weights = _Adapting((len(known), len(spread)), _RATE)
    bias, moves = _Adapting((states,), _RATE_OF_STATES), _Adapting((states, states), _RATE_OF_STATES)
    seen = np.bincount(tagged.states, tagged.weights, states) + 0.5
    bias.values[:] = np.log(seen / seen[0]) / 2
    for _ in range(np.clip(round((_TOKENS_FOR_ONE_EPOCH / max(size, 1)) ** 0.5), *_EPOCHS)):
        for step in (steps[place] for place in rng.permutation(len(steps))):
            current = weights.values.take(own := rows[step.clues], axis=0)
            scores = step.marks @ current @ spread + bias.values
            errors, wrong_moves = step.errors(scores, np.exp(moves.values) * possible)
            weights.descend_rows(own, current, step.marks.T @ (errors @ spread.T))
            bias.descend(errors.sum(axis=0) * (np.arange(states) > 0))
            moves.descend(wrong_moves)
    matters = np.abs(weights.values).max(axis=1) > _SMALLEST_KEPT
    kept = (_SOFTENING * weights.values[matters]).astype(np.float16)
    return Field(known[matters], kept, _SOFTENING * bias.values, np.exp(_SOFTENING * moves.values) * possible)


class _Step:
    """One batch, with its clues numbered among themselves."""

    def __init__(self, tagged: Tagged, batch: Batch) -> None:
        self._batch = batch
        self._states, self._weights = tagged.states[batch.tokens], tagged.weights[batch.tokens]
        clues = tagged.clues[batch.tokens]
        self.clues, columns = np.unique(clues, return_inverse=True)
        self.marks = _marked(columns.reshape(clues.shape), len(self.clues))
        self._run_weights = self._weights[: batch.is_token.shape[1], np.newaxis]
        self._grid = np.zeros(batch.is_token.shape, dtype=np.intp)
        self._grid[batch.is_token] = self._states

    def errors(self, scores: Numbers, moves: Numbers) -> tuple[Numbers, Numbers]:
        """The loss's slope in the scores and in the logarithms of the moves."""
        found, size = passes(self._batch, scores, moves), len(moves)
        errors = found.shares[self._batch.is_token]
        errors[np.arange(len(errors)), self._states] -= 1
        leaving, arriving = found.forward[:-1] * self._run_weights, (found.odds * found.backward)[1:]
        expected = leaving.reshape(-1, size).T @ arriving.reshape(-1, size) * moves
        made = size * self._grid[:-1] + self._grid[1:]
        counts = np.bincount(made.ravel(), np.tile(self._run_weights[:, 0], len(made)), size * size)
        wrong = expected - counts.reshape(size, size).astype(np.float32)
        wrong[0, 0] = 0  # all other odds are relative to staying outside
        return errors * self._weights[:, np.newaxis], wrong


class _Adapting:
    """Numbers that each take smaller steps the more they have been moved."""

    def __init__(self, shape: tuple[int, ...], rate: float) -> None:
        self.values = np.zeros(shape, dtype=np.float32)
        self._squares = np.full(shape, _FIRST_SQUARES, dtype=np.float32)
        self._rate = rate

    def descend(self, slope: Numbers) -> None:
        self._squares += slope * slope
        self.values -= self._rate * slope / np.sqrt(self._squares)

    def descend_rows(self, rows: NDArray[np.int32], current: Numbers, slope: Numbers) -> None:
        self._squares[rows] = squares = self._squares.take(rows, axis=0) + slope * slope
        self.values[rows] = current - self._rate * slope / np.sqrt(squares)


def _marked(columns: NDArray[np.integer], width: int) -> sparse.csr_array:
    starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
    ones = np.ones(columns.size, dtype=np.float32)
    return sparse.csr_array((ones, columns.ravel().astype(np.int32), starts), shape=(len(columns), width))


@cache
def _spread(labels: int) -> Numbers:
    """From the weights' columns to the states."""
    parts = [np.tile(np.eye(ROLES), labels), np.repeat(np.eye(labels), ROLES, axis=1)]
    return np.pad(np.concatenate(parts), ((0, 0), (1, 0))).astype(np.float32)
