"""A task's regions, laid over one another in a small picture."""

import numpy as np
from numpy.typing import NDArray

from agreement.coding import Floats, total
from agreement.regions import Regions
from agreement.report.records import Layer, Sketch, Stroke
from agreement.study import Drawing

_CANVAS = np.array([300, 190])
_MARGIN = 8
_CLOSEST = 0.15
_MOST_STROKES = 200
_MOST_POINTS = 400


def sketch(drawing: Drawing, regions: Regions, item: int, disputed: NDArray[np.bool_], *, named: bool) -> Sketch:
    """`disputed` runs over the item's regions. Spans get a lane for each annotator."""
    first, count, shapes = regions.first_sheet[item], regions.size[item], regions.shapes
    start = regions.first_region[first]
    shown = np.argsort(~disputed, kind="stable")[:_MOST_STROKES]
    sheet = regions.sheet[start : start + len(disputed)] - first
    # Without names, the order of the layers must not give them away.
    place = total(sheet, shapes.bounds[:, regions.shape[start : start + len(disputed)]].sum(axis=0), count)
    order = np.arange(count) if named else np.argsort(place)
    seats = np.argsort(order)[sheet[shown]]
    outlines = [shapes.outline(row) for row in regions.shape[start + shown].tolist()]
    bounds = shapes.bounds[:, regions.shape[start + shown]]
    low, high = bounds[:2].min(axis=1), bounds[2:].max(axis=1)
    if shapes.geometry == "span":
        lanes = (np.array([[0], [0], [0.6], [0.6]]) + seat + 0.2 for seat in seats)
        outlines = [[np.hstack([rings[0][:, :1], lane])] for rings, lane in zip(outlines, lanes, strict=True)]
        low[1], high[1] = 0, count
        scale = (_CANVAS - 2 * _MARGIN) / np.maximum(high - low, [1e-9, 6])
    else:
        frame = np.array(drawing.frames.get(regions.items[item], (1, 1)))
        scale = frame * ((_CANVAS - 2 * _MARGIN) / (np.maximum(high - low, _CLOSEST) * frame)).min()
    shift = _CANVAS / 2 - (low + high) / 2 * scale
    strokes: list[list[Stroke]] = [[] for _ in range(count)]
    for place, seat, rings in zip(shown.tolist(), seats.tolist(), outlines, strict=True):
        path = "".join(_path(ring * scale + shift) for ring in rings[:_MOST_POINTS] if len(ring))
        label = drawing.caption(regions.labels[regions.label[start + place]])
        strokes[seat].append(Stroke(path, label, bool(disputed[place])))
    layers = [
        Layer(str(regions.annotators[regions.annotator[row]]) if named else None, int(regions.drawn[row]), tuple(own))
        for row, own in zip(first + order, strokes, strict=True)
    ]
    return Sketch(
        _path(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * scale + shift) if shapes.geometry != "span" else "",
        tuple(layers),
    )


def _path(ring: Floats) -> str:
    if len(ring) == 1:
        ring = ring + np.array([[-3, 0], [0, -3], [3, 0], [0, 3]])
    return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in ring[:: len(ring) // _MOST_POINTS + 1].tolist()) + "Z"
