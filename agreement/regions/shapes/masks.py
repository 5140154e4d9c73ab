"""Pixel masks, held and compared as runs, so that none is ever spread over a whole image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agreement.coding import Codes, Floats, spans, total
from agreement.regions.shapes.base import Shapes, enclosing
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
        owner = np.repeat(np.arange(len(masks)), [len(mask.edges) // 2 for mask in masks])
        start, stop = np.concatenate([np.zeros(0, np.int64), *(mask.edges for mask in masks)]).reshape(-1, 2).T
        # Runs are cut at the end of each line.
        first = start // self._length[owner]
        pieces = np.where(stop > start, (stop - 1) // self._length[owner] - first + 1, 0)
        if (line_ends := int(pieces.sum()) - np.count_nonzero(pieces)) > MOST_LINE_ENDS:
            raise InputError(
                f"The masks cover {line_ends:,} lines of pixels from edge to edge, and the limit is "
                f"{MOST_LINE_ENDS:,}. Leave out the masks of the background, or give fewer tasks."
            )
        run = np.repeat(np.arange(len(owner)), pieces)
        owner, length = owner[run], self._length[owner[run]]
        self._line = first[run] + np.arange(len(run)) - (np.cumsum(pieces) - pieces)[run]
        self._ends = np.clip(np.array([start[run], stop[run]]) - self._line * length, 0, length)
        self._starts = np.searchsorted(owner, np.arange(len(masks) + 1))
        self._pixels = self._lines * self._length
        self._offset = np.cumsum(self._pixels) - self._pixels
        # With all masks end to end, the pixels that are on before any place follow by interpolation.
        widths = self._ends[1] - self._ends[0]
        self._places = np.append(-1.0, (self._offset[owner] + self._line * length + self._ends).T)
        self._covered = np.append(0.0, np.column_stack([np.cumsum(widths) - widths, np.cumsum(widths)]))
        self.area = total(owner, widths, len(masks)) / self._pixels
        self.bounds = enclosing(self._strips(np.arange(len(run)), owner), owner, len(masks))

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
        return list(self._strips(runs, np.full(len(runs), row)).T.reshape(-1, 2, 2))

    def rings(self, row: int) -> list[Floats]:
        """The mask exactly, as a rectangle for each run."""
        runs = np.arange(*self._starts[row : row + 2])
        return list(self._strips(runs, np.full(len(runs), row))[[0, 1, 2, 1, 2, 3, 0, 3]].T)

    def _strips(self, runs: Codes, owner: Codes) -> Floats:
        along, across = self._ends[:, runs] / self._length[owner], (self._line[runs] + [[0], [1]]) / self._lines[owner]
        x, y = (across, along) if self._by_column else (along, across)
        return np.array([x[0], y[0], x[1], y[1]])
