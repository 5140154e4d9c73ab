"""Clean boxes in, simulated annotators out. Errors apply in order: existence, topology, class, geometry."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from agreement.coding import MISSING, Codes, Floats
from agreement.regions.noise.model import NoiseModel, Spread, centres, corners_of, ghost_corners, log_size, sides
from agreement.regions.shapes.boxes import Boxes
from agreement.regions.table import Regions
from ls_bridge.errors import InputError

_STRONGEST = 100
_MOST_BOXES = 20_000_000
_WILDEST = 3


class Simulated(NamedTuple):
    regions: Regions
    origin: Codes
    """For each simulated box, in the order of its input, the place of the clean box that it shows; -1 for a ghost."""


class _Boxes(NamedTuple):
    item: Codes
    label: Codes
    corners: Floats
    origin: Codes

    def take(self, rows: Any) -> "_Boxes":
        return _Boxes(self.item[rows], self.label[rows], self.corners[rows], self.origin[rows])


def simulate(
    clean: Regions,
    annotators: int | Mapping[str, float] = 3,
    *,
    strength: float = 1,
    model: NoiseModel | None = None,
    proposals: Regions | None = None,
    seed: int = 0,
) -> Simulated:
    """At `strength` 0 everyone draws the clean boxes, and at 1 they err as the model says.

    `annotators` is a number, or each one's name and own factor on the strength. Ghosts are drawn from a detector's
    `proposals` where an image has any that are not a clean box.
    """
    count = annotators if isinstance(annotators, int) else len(annotators)
    if not 0 < count * max(len(clean.label), len(clean.item), 1) <= _MOST_BOXES:
        raise InputError(f"Simulate at least one annotator, and at most {_MOST_BOXES:,} boxes.")
    team = {f"simulated-{n}": 1.0 for n in range(1, count + 1)} if isinstance(annotators, int) else annotators
    if not all(0 <= strength * factor <= _STRONGEST for factor in team.values()) or seed < 0:
        raise InputError(f"The strength must be from 0 to {_STRONGEST}, and the seed 0 or more.")
    if (clean.size > 1).any():
        raise InputError("Clean boxes are one set for each image. Fuse these annotators with `consensus` first.")
    truth = _Boxes(clean.item[clean.sheet], clean.label, corners_of(clean), clean.shape)
    if len(truth.item) and np.median(truth.corners) > 2:
        raise InputError("These boxes seem to be in pixels. Divide them by the image's width and height.")
    model, names, items = model or NoiseModel(), list(clean.labels) or ["object"], len(clean.items)
    offered = _proposed(proposals, clean, truth, names) if proposals else truth.take(slice(0))
    drawn = []
    for number, factor in enumerate(team.values()):
        random, dial = np.random.default_rng([seed, number]), strength * factor
        boxes = _existence(truth, offered, items, model, dial, random)
        boxes = _topology(boxes, model, dial, random)
        boxes = _classes(boxes, names, model, dial, random)
        drawn.append(_geometry(boxes, model, dial, random))
    every = _joined(drawn)
    regions = Regions.from_sheets(
        list(clean.items) * count,
        [name for name in team for _ in range(items)],
        np.concatenate([number * items + boxes.item for number, boxes in enumerate(drawn)]),
        [names[label] for label in every.label.tolist()],
        Boxes(np.hstack([every.corners[:, :2], every.corners[:, 2:] - every.corners[:, :2]])),
    )
    return Simulated(regions, every.origin)


def _joined(parts: Sequence[_Boxes]) -> _Boxes:
    return _Boxes(*map(np.concatenate, zip(*parts, strict=True)))


def _strikes(chance: Floats | float, count: int, dial: float, random: Generator) -> Codes:
    """The rows that an error hits, as if it had `dial` tries at each."""
    return np.flatnonzero(random.random(count) >= (1 - chance) ** dial)


def _proposed(proposals: Regions, clean: Regions, truth: _Boxes, names: list[Any]) -> _Boxes:
    """The proposals on clean images and of clean classes, less those that show a clean box; sorted by item."""
    items, labels = ({name: code for code, name in enumerate(known)} for known in (clean.items, names))
    item = np.array([items.get(name, MISSING) for name in proposals.items], np.int64)[proposals.item[proposals.sheet]]
    label = np.array([labels.get(name, MISSING) for name in proposals.labels], np.int64)[proposals.label]
    offered = _Boxes(item, label, corners_of(proposals), np.full(len(item), MISSING))
    offered = offered.take([row for row in np.argsort(item, kind="stable") if MISSING not in (item[row], label[row])])
    if not len(offered.item):
        raise InputError("No proposal has the image name and the class name of any clean box.")
    every = np.vstack([truth.corners, offered.corners])
    shapes = Boxes(np.hstack([every[:, :2], sides(every)]))
    starts = np.searchsorted(truth.item, [offered.item, offered.item + 1]).T
    rivals = (np.arange(start, stop) for start, stop in starts)
    overlaps = (shapes.compare("iou", rows, 0 * rows + own) for own, rows in enumerate(rivals, len(truth.item)))
    return offered.take(np.array([overlap.max(initial=0) < 0.5 for overlap in overlaps]))


def _existence(truth: _Boxes, offered: _Boxes, items: int, model: NoiseModel, dial: float, random: Generator) -> _Boxes:
    chance = 1 / (1 + np.exp(-model.miss[0] - model.miss[1] * log_size(truth.corners)))
    seen = np.delete(np.arange(len(chance)), _strikes(chance, len(chance), dial, random))
    item = np.repeat(np.arange(items), random.poisson(model.ghosts * dial, items))
    corners = ghost_corners(random.normal(model.ghost_mean, model.ghost_deviation, (len(item), 4)))
    label = random.choice(truth.label, len(item)) if len(truth.label) else 0 * item
    start, stop = np.searchsorted(offered.item, [item, item + 1])
    picked = random.integers(start[stop > start], stop[stop > start])
    corners[stop > start], label[stop > start] = offered.corners[picked], offered.label[picked]
    return _joined([truth.take(seen), _Boxes(item, label, corners, np.full(len(item), MISSING))])


def _topology(boxes: _Boxes, model: NoiseModel, dial: float, random: Generator) -> _Boxes:
    """Some boxes swallow the nearest one of their class that they could touch; others fall in two."""
    boxes = boxes.take(np.argsort(boxes.item, kind="stable"))
    corners, kept = boxes.corners, np.ones(len(boxes.item), dtype=bool)
    for row in _strikes(model.merge, len(kept), dial, random):
        near = np.arange(*np.searchsorted(boxes.item, [boxes.item[row], boxes.item[row] + 1]))
        near = near[kept[near] & kept[row] & (near != row) & (boxes.label[near] == boxes.label[row])]
        gaps = np.abs(centres(corners[near]) - centres(corners[[row]])) / (sides(corners[near]) + sides(corners[[row]]))
        if len(near) and gaps.max(axis=1).min() < 1:
            both = [row, near[gaps.max(axis=1).argmin()]]
            corners[row], kept[both[1]] = [*corners[both, :2].min(axis=0), *corners[both, 2:].max(axis=0)], False
    boxes = boxes.take(kept)
    rows = _strikes(model.split, len(boxes.item), dial, random)
    rest, axis = boxes.take(rows), sides(boxes.corners[rows]).argmax(axis=1)
    cut = boxes.corners[rows, axis] + sides(rest.corners).max(axis=1) * random.uniform(0.3, 0.7, len(rows))
    boxes.corners[rows, axis + 2] = rest.corners[np.arange(len(rows)), axis] = cut
    return _joined([boxes, rest])


def _classes(boxes: _Boxes, names: list[Any], model: NoiseModel, dial: float, random: Generator) -> _Boxes:
    if len(names) < 2:
        return boxes
    rows, label = _strikes(model.swap, len(boxes.item), dial, random), boxes.label.copy()
    for true in np.unique(label[rows]):
        others = np.delete(np.arange(len(names)), true)
        weights = np.array([model.swaps.get(names[true], {}).get(names[other], 0) for other in others])
        own = rows[boxes.label[rows] == true]
        label[own] = random.choice(others, len(own), p=weights / weights.sum() if weights.any() else None)
    return boxes._replace(label=label)


def _geometry(boxes: _Boxes, model: NoiseModel, dial: float, random: Generator) -> _Boxes:
    count, size = len(boxes.item), log_size(boxes.corners)[:, None]

    def errors(spread: Spread, columns: int) -> Floats:
        draws = dial * spread.scale * np.exp(spread.growth * size) * random.standard_t(spread.freedom, (count, columns))
        clipped: Floats = np.clip(draws, -_WILDEST, _WILDEST)
        return clipped

    angle = random.vonmises(0, model.axis_pull, count) / 4 + random.integers(4, size=count) * np.pi / 2
    side = boxes.corners[:, 2:] - boxes.corners[:, :2]
    centre = centres(boxes.corners) + side * errors(model.shift, 1) * np.column_stack([np.cos(angle), np.sin(angle)])
    half = side * np.exp(errors(model.stretch, 2)) / 2
    return boxes._replace(corners=np.hstack([centre - half, centre + half]))
