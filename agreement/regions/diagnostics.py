"""Where the disagreement on regions comes from: which annotators, which pairs, which classes, and which kind."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct

from agreement.answers import Answers
from agreement.coding import Codes, Floats, distinct, spans, total
from agreement.coefficients import item_disagreement
from agreement.diagnostics.annotators import standings
from agreement.distances import Nominal
from agreement.estimate import Estimate
from agreement.regions import alphas
from agreement.regions.scenes import Scenes
from agreement.regions.shapes.base import Similarity, share
from agreement.regions.table import Regions

NO_OBJECT = "(no object)"

_NO_REGIONS = "Nobody drew a region."
_NO_MATCHES = "No two regions match."

Match = Callable[[Scenes], Codes]


class Score(Struct, frozen=True, gc=False):
    """Alpha averaged over tasks, and alpha over all units together."""

    mean: Estimate
    pooled: Estimate


class Figures(Struct, frozen=True, gc=False):
    """A figure averaged over tasks, and the same on all units together. None where it is undefined."""

    mean: float | None
    pooled: float | None


class Parts(Struct, frozen=True):
    """Agreement taken apart. Each compares every two annotators of a task."""

    found: Estimate
    """The share of one annotator's regions that the other drew too."""
    classed: Estimate
    """Of those, the share that got the same class."""
    placed: Estimate
    """Their mean IoU; or their mean similarity, for regions that have no area to compare."""


def unit_table(regions: Regions, unit: Codes) -> tuple[Answers, Codes]:
    """What each annotator of its task says of each unit, and each unit's task. An empty task is one unit."""
    item = regions.item[regions.sheet]
    heads, place = distinct(unit)
    empty = np.flatnonzero((regions.size > 0) & (np.bincount(item, minlength=len(regions.items)) == 0))
    task = np.append(item[heads], empty)
    size = regions.size[task]
    row, first = np.repeat(np.arange(len(task)), size), np.cumsum(size) - size
    annotator = regions.annotator[np.arange(len(row)) + (regions.first_sheet[task] - first)[row]]
    label = np.full(len(row), len(regions.labels))
    label[first[place] + regions.sheet - regions.first_sheet[item]] = regions.label
    names = [regions.items[code] for code in task.tolist()]
    return Answers(row, annotator, label, names, regions.annotators, [*regions.labels, NO_OBJECT]), task


def by_pair(
    regions: Regions, scenes: Scenes, match: Match, similarity: Similarity
) -> tuple[dict[tuple[Any, Any], Score], Parts, Floats]:
    """Each pair of annotators matched on their own; the parts; and each sheet's mean alpha with the others."""
    pairs, lower, upper = scenes.in_pairs(regions.first_sheet)
    unit = match(pairs)
    counts, names = alphas.tally_of(pairs, unit), regions.annotators
    keys, group = distinct(regions.annotator[lower] * len(names) + regions.annotator[upper])
    scores = map(
        Score,
        alphas.means(counts.alpha, group, len(keys)),
        alphas.pooled(counts, np.ones(len(group), dtype=bool), group, len(keys)),
    )
    named = [(names[key // len(names)], names[key % len(names)]) for key in keys.tolist()]
    with_others = share(
        total(np.append(lower, upper), np.tile(counts.alpha, 2), len(regions.item)), regions.size[regions.item] - 1
    )

    taken = np.flatnonzero(unit[pairs.one] == unit[pairs.other])
    one, other, usual = scenes.one[taken], scenes.other[taken], regions.shapes.similarities[0]
    closeness = scenes.similarity[taken]
    if similarity != usual:
        closeness = regions.shapes.compare(usual, regions.shape[one], regions.shape[other])
    matches, alike, close = (
        total(scenes.scene[one], values, len(scenes.size))
        for values in (np.ones(len(one)), scenes.label[one] == scenes.label[other], closeness)
    )
    chances = total(regions.item, regions.drawn, len(scenes.size)) * (scenes.size - 1)
    parts = Parts(
        alphas.ratio(2 * matches, chances, _NO_REGIONS),
        alphas.ratio(alike, matches, _NO_MATCHES),
        alphas.ratio(close, matches, _NO_MATCHES),
    )
    return dict(zip(named, scores, strict=True)), parts, with_others


def vitality(regions: Regions, scenes: Scenes, match: Match, alpha: Floats, units: Answers) -> dict[Any, Figures]:
    """Alpha less alpha without each annotator. Tasks of three annotators or more are matched anew for the mean."""
    change, judged = np.zeros(len(regions.item)), regions.size[regions.item] > 2
    for seat in range(int(scenes.size.max(initial=0))):
        taking_part = scenes.size > max(seat, 2)
        scenes = scenes.where(taking_part[scenes.scene])
        rest = scenes.without(seat)
        change[regions.first_sheet[taking_part] + seat] = (alpha - alphas.tally_of(rest, match(rest)).alpha)[
            taking_part
        ]
    sums, tasks = (total(regions.annotator, values, len(regions.annotators)) for values in (change, judged))
    varied = len(distinct(units.label)[0]) > 1
    pooled = {row.annotator: row.vitality for row in standings(units, Nominal(len(units.labels)))} if varied else {}
    return {
        regions.annotators[code]: Figures(float(sums[code] / tasks[code]) if tasks[code] else None, pooled.get(code))
        for code in distinct(regions.annotator)[0].tolist()
    }


def difficulty(units: Answers, task: Codes) -> dict[Any, Figures]:
    """For each class, alpha over the units in which someone used it."""
    counts, labels = units.counts, len(units.labels)
    used = np.flatnonzero(counts.label < labels - 1)
    if not len(used):
        return {}
    unit, size = counts.item[used], counts.size[used]
    disagreement = item_disagreement(counts, Nominal(labels))[unit] * size
    cells = np.bincount(counts.item)
    blocks = [(row, (np.cumsum(cells) - cells)[unit[row]] + step) for row, step in spans(cells[unit])]
    row, cell = (np.concatenate(column) for column in zip(*blocks, strict=True))

    def alpha_by(key: Codes) -> tuple[Codes, Floats]:
        keys, group = distinct(key)
        kinds, kind = distinct(group[row] * labels + counts.label[cell])
        squares, values = total(kinds // labels, total(kind, counts.count[cell]) ** 2), total(group, size)
        return keys, alphas.alpha_from(total(group, disagreement), values, squares)

    keys, in_task = alpha_by(task[unit] * labels + counts.label[used])
    mean = share(total(keys % labels, in_task), np.bincount(keys % labels))
    return {
        units.labels[label]: Figures(float(mean[label]), float(alpha))
        for label, alpha in zip(*alpha_by(counts.label[used]), strict=True)
    }
