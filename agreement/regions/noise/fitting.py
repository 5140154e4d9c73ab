"""Fitting the noise model to real annotators, with what most of them drew standing in for the truth."""

from collections import Counter, defaultdict
from itertools import groupby
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from agreement.coding import Codes, Floats
from agreement.regions.method import kalos
from agreement.regions.noise.model import NoiseModel, Spread, centres, corners_of, ghost_traits, log_size, sides
from agreement.regions.table import Regions
from ls_bridge.errors import InputError

_FEWEST_BOXES = 50
_ENOUGH_ERRORS = 50_000
_INSIDE = 0.8
_PART = 0.7


def fit_noise(regions: Regions) -> NoiseModel:
    """Fit on the tasks that have three annotators or more."""
    from scipy import stats
    from sklearn.linear_model import LogisticRegression

    regions = regions.latest()
    regions = regions.where(regions.size[regions.item] > 2)
    boxes, item = corners_of(regions), regions.item[regions.sheet]
    unit = kalos(regions, similarity="iou", thresholds=()).unit_of[regions.shape]
    members = np.split(np.argsort(unit, kind="stable"), np.cumsum(np.bincount(unit))[:-1])
    objects = [rows for rows in members if len(rows) and 2 * len(rows) >= regions.size[item[rows[0]]]]
    objects.sort(key=len)
    by_size = [boxes[np.array(list(same))] for _, same in groupby(objects, key=len)]
    # A box is held against the others of its object, since a median that includes it would flatter it.
    drawn = [
        (some[:, seat], np.median(np.delete(some, seat, axis=1), axis=1))
        for some in by_size
        if some.shape[1] > 2
        for seat in range(some.shape[1])
    ]
    if sum(len(own) for own, _ in drawn) < _FEWEST_BOXES:
        raise InputError(f"Fitting needs {_FEWEST_BOXES} boxes on objects that three annotators or more have drawn.")
    own, usual = map(np.concatenate, zip(*drawn, strict=True))
    shift, size = (centres(own) - centres(usual)) / sides(usual), log_size(usual)
    moved = shift[shift.any(axis=1)]

    truth = np.concatenate([np.median(some, axis=1) for some in by_size])
    of_object, found = item[[rows[0] for rows in objects]], np.array([len(rows) for rows in objects])
    chances = regions.size[of_object]
    # Half a miss and half a find keep the odds finite for a team that misses nothing.
    weights = np.append(chances - found, found) + 0.5 / len(found)
    odds = LogisticRegression().fit(np.tile(log_size(truth), 2)[:, None], np.repeat([1, 0], len(found)), weights)
    splits, merges, explained = _topology(regions, boxes, truth, of_object)
    explained[np.concatenate(objects)] = True
    ghosts = ghost_traits(boxes[~explained & (regions.shapes.area[regions.shape] > 0)])
    shaped_like = ghosts if len(ghosts) > 1 else ghost_traits(truth)
    model = NoiseModel(
        miss=(float(odds.intercept_[0]), float(odds.coef_[0, 0])),
        ghosts=len(ghosts) / len(regions.item),
        ghost_mean=tuple(shaped_like.mean(axis=0).tolist()),
        ghost_deviation=tuple(shaped_like.std(axis=0).tolist()),
        split=splits / int(chances.sum()),
        merge=merges / int(chances.sum()),
        shift=_spread(np.hypot(*shift.T), size),
        axis_pull=float(stats.vonmises.fit(4 * np.arctan2(*moved.T), floc=0, fscale=1)[0]) if len(moved) else 0,
        stretch=_spread(np.abs(np.log(sides(own) / sides(usual))).ravel(), np.repeat(size, 2)),
    )
    return _with_swaps(model, regions, objects) if len(regions.labels) > 1 else model


def _spread(errors: Floats, size: Floats) -> Spread:
    from scipy import stats

    some = errors > 1e-9
    if some.sum() < _FEWEST_BOXES:
        return Spread(0, 0, 1)
    # The small ridge leaves the growth at 0 where all boxes are of one size.
    covariance = np.cov(size[some], np.log(errors[some]))
    growth = float(covariance[0, 1] / (covariance[0, 0] + 1e-3))
    typical = errors[some] / np.exp(growth * size[some])
    step = len(typical) // _ENOUGH_ERRORS + 1
    typical = np.sort(typical)[step // 2 :: step]
    freedom, _, scale = stats.t.fit(np.append(typical, -typical), floc=0)
    return Spread(float(scale), growth, float(freedom))


def _topology(regions: Regions, boxes: Floats, truth: Floats, of_object: Codes) -> tuple[int, int, NDArray[np.bool_]]:
    """How often an object was drawn as several boxes, how often several as one, and the boxes that did so."""
    splits, merges, explained = 0, 0, np.zeros(len(boxes), dtype=bool)
    by_item = defaultdict(list)
    for number, item in enumerate(of_object.tolist()):
        by_item[item].append(number)
    for sheet in np.flatnonzero(regions.drawn):
        rows = regions.first_region[sheet] + np.arange(regions.drawn[sheet])
        present = by_item[regions.item[sheet]]
        own, true = boxes[rows], truth[present]
        common = np.minimum(own[:, None, 2:], true[:, 2:]) - np.maximum(own[:, None, :2], true[:, :2])
        overlap, area, true_area = np.maximum(common, 0).prod(axis=2), sides(own).prod(1)[:, None], sides(true).prod(1)
        fits = overlap > _PART * (area + true_area - overlap)
        open_pair = ~fits.any(axis=0) & ~fits.any(axis=1)[:, None]
        part = open_pair & (overlap > _INSIDE * area) & (area < _PART * true_area)
        around = open_pair & (overlap > _INSIDE * true_area) & (true_area < _PART * area)
        split, merged = part.sum(axis=0) > 1, around.sum(axis=1) > 1
        splits, merges = splits + int(split.sum()), merges + int(merged.sum())
        explained[rows] = merged | part[:, split].any(axis=1)
    return splits, merges, explained


def _with_swaps(model: NoiseModel, regions: Regions, objects: list[Codes]) -> NoiseModel:
    swaps: dict[Any, dict[Any, float]] = {}
    for rows in objects:
        (true, _), *wrong = Counter(regions.labels[label] for label in regions.label[rows]).most_common()
        for label, count in wrong:
            swaps.setdefault(true, {})[label] = swaps.get(true, {}).get(label, 0) + count
    return replace(model, swap=sum(sum(row.values()) for row in swaps.values()) / sum(map(len, objects)), swaps=swaps)
