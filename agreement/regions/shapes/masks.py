"""Pixel masks, held and compared as runs, so that none is ever spread over a whole image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agreement.coding import Codes, Floats, spans, total
from agreement.regions.shapes.base import Shapes
from ls_bridge.errors import InputError

MOST_LINE_ENDS = 50_000_000
_LINES_DRAWN = 60


class Runs(NamedTuple):
    """A mask read line by line. `edges` are the pixels at which it turns on, off, on and so on."""

    edges: Codes
    lines: int
    length: int


class Masks(Shapes):
    geometry = "mask"
    similarities = ("iou", "centroid")

    def __init__(self, masks: Sequence[Runs], *, by_column: bool = False) -> None:
        self._by_column = by_column
        self._lines, self._length = np.array([mask[1:] for mask in masks], dtype=np.int64).reshape(-1, 2).T
        self._pixels = self._lines * self._length
        self._offset = np.cumsum(self._pixels) - self._pixels
        owner, self._line, self._ends = _cut_at_line_ends(masks, self._length)
        self._starts = np.searchsorted(owner, np.arange(len(masks) + 1))
        self.bounds = self._bounds()
        # With all masks end to end, the pixels that are on before any place follow by interpolation.
        self._places, self._covered = np.full(2 * len(owner) + 1, -1.0), np.zeros(2 * len(owner) + 1)
        line_start = self._offset[owner] + self._line * self._length[owner]
        self._places[1::2], self._places[2::2] = (line_start + end for end in self._ends)
        self._covered[2::2] = self._ends[1] - self._ends[0]
        self.area = total(owner, self._covered[2::2], len(masks)) / self._pixels
        np.cumsum(self._covered, out=self._covered)

    def overlap(self, one: Codes, other: Codes) -> Floats:
        overlap = np.zeros(len(one))
        for pair, step in spans(np.diff(self._starts)[one]):
            own, their = one[pair], other[pair]
            run = self._starts[own] + step
            # Masks of different images meet only in calibration, where one is stretched to the other's size.
            line = (2 * self._line[run] + 1) * self._lines[their] // (2 * self._lines[own])
            stretch = self._length[their] / self._length[own]
            places = self._offset[their] + line * self._length[their] + self._ends[:, run] * stretch
            before, after = np.interp(places, self._places, self._covered)
            overlap += total(pair, (after - before) / stretch, len(one))
        return np.minimum(overlap / self._pixels[one], self.area[other])

    def outline(self, row: int) -> list[Floats]:
        """Hatching: the runs of some evenly spaced lines."""
        runs = np.arange(*self._starts[row : row + 2])
        line = self._line[runs]
        runs = runs[(line - line[:1]) % max(1, self._lines[row] // _LINES_DRAWN) == 0]
        return list(self._strips(runs, row).T.reshape(-1, 2, 2))

    def rings(self, row: int) -> list[Floats]:
        """The mask exactly, as a rectangle for each run."""
        runs = np.arange(*self._starts[row : row + 2])
        return list(self._strips(runs, row)[[0, 1, 2, 1, 2, 3, 0, 3]].T)

    def _bounds(self) -> Floats:
        bounds, drawn = np.zeros((4, len(self._lines))), np.flatnonzero(np.diff(self._starts))
        first, last = self._starts[drawn], self._starts[drawn + 1] - 1
        along = np.array([np.minimum.reduceat(self._ends[0], first), np.maximum.reduceat(self._ends[1], first)])
        bounds[:, drawn] = self._boxes(along, np.array([self._line[first], self._line[last] + 1]), drawn)
        return bounds

    def _strips(self, runs: Codes, row: int) -> Floats:
        return self._boxes(self._ends[:, runs], np.array([self._line[runs], self._line[runs] + 1]), row)

    def _boxes(self, along: Codes, across: Codes, owner: Codes | int) -> Floats:
        x, y = along / self._length[owner], across / self._lines[owner]
        x, y = (y, x) if self._by_column else (x, y)
        return np.array([x[0], y[0], x[1], y[1]])


def _cut_at_line_ends(masks: Sequence[Runs], lengths: Codes) -> tuple[Codes, Codes, Codes]:
    """Each piece's mask and line, and where on that line it starts and stops."""
    owner = np.repeat(np.arange(len(masks)), [len(mask.edges) // 2 for mask in masks])
    edges = np.concatenate([np.zeros(0, np.int64), *(mask.edges for mask in masks)]).reshape(-1, 2).T
    line = edges[0] // lengths[owner]
    pieces = np.where(edges[1] > edges[0], (edges[1] - 1) // lengths[owner] - line + 1, 0)
    if (line_ends := int(pieces.sum()) - np.count_nonzero(pieces)) > MOST_LINE_ENDS:
        raise InputError(
            f"The masks cover {line_ends:,} lines of pixels from edge to edge, and the limit is "
            f"{MOST_LINE_ENDS:,}. Leave out the masks of the background, or give fewer tasks."
        )
    line -= np.cumsum(pieces) - pieces
    owner, line, edges = (np.repeat(column, pieces, axis=-1) for column in (owner, line, edges))
    line += np.arange(len(line))
    edges -= line * lengths[owner]
    return owner, line, np.clip(edges, 0, lengths[owner], out=edges)
