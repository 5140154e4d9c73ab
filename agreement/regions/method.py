"""KαLOS (Tschirschwitz and Rodehorst, 2026): calibrate, match, tabulate, score and diagnose."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agreement.answers import Answers
from agreement.coding import MISSING, Codes, Floats, distinct
from agreement.estimate import Estimate
from agreement.regions import alphas, diagnostics
from agreement.regions.calibration import Calibration, calibrate
from agreement.regions.diagnostics import Figures, Match, Parts, Score
from agreement.regions.matching import MATCHERS, Matcher
from agreement.regions.scenes import Scenes, check_size, scenes_of
from agreement.regions.shapes.base import Shapes, Similarity
from agreement.regions.shapes.poses import Poses
from agreement.regions.table import Regions
from ls_bridge.errors import InputError

CUSTOMARY_IOU = 0.5

_LADDER = (0.1, 0.25, 0.5, 0.75, 0.9)
_LADDERS = {"giou": (0.55, 0.625, 0.75, 0.875, 0.95), "keypoints": (0.6, 0.7, 0.8, 0.9, 0.95)}
_POINT_LADDER = (0.9, 0.95, 0.97, 0.98, 0.99)


@dataclass(frozen=True, kw_only=True)
class Kalos:
    """Agreement on regions. docs/regions.md explains each figure."""

    mean: Estimate
    """The headline: alpha of each task, averaged."""
    pooled: Estimate
    similarity: Similarity
    threshold: float
    parts: Parts
    calibration: Calibration = field(repr=False)
    without_empty: Score = field(repr=False)
    """On the tasks where somebody drew something."""
    at_half_iou: Score | None = field(repr=False)
    sensitivity: dict[float, Score] = field(repr=False)
    by_task: dict[Any, float] = field(repr=False)
    pairs: dict[tuple[Any, Any], Score] = field(repr=False)
    with_others: dict[Any, Estimate] = field(repr=False)
    """For each annotator, the mean alpha with each other annotator of their tasks."""
    vitality: dict[Any, Figures] = field(repr=False)
    difficulty: dict[Any, Figures] = field(repr=False)
    self_consistency: dict[Any, Estimate] = field(repr=False)
    units: Answers = field(repr=False)
    """What each annotator says of each unit. A unit bears its task's name, and the last label is NO_OBJECT."""
    unit_of: Codes = field(repr=False)
    """For each region, in the order of the input, its item in `units`; -1 if it was not compared."""


def kalos(
    regions: Regions,
    *,
    similarity: Similarity | None = None,
    threshold: float | None = None,
    matcher: Matcher = "greedy",
    thresholds: Sequence[float] | None = None,
    seed: int = 0,
) -> Kalos:
    """Match the annotators' regions into units, and measure Krippendorff's alpha on those.

    The similarity and its threshold are calibrated unless given. `thresholds` are those of the sensitivity curve.

    >>> cat, dog = (0.1, 0.1, 0.3, 0.3), (0.6, 0.5, 0.2, 0.4)
    >>> rows = [(1, "ana", "cat", cat), (1, "ana", "dog", dog), (1, "ben", "cat", cat)]
    >>> result = kalos(Regions.from_rows(rows), threshold=0.5)
    >>> round(result.mean.value, 2), round(result.parts.found.value, 2)
    (0.4, 0.67)
    """
    shapes = regions.shapes
    _check_thresholds(thresholds or ())
    if matcher not in MATCHERS:
        raise InputError(f"There is no matcher {matcher!r}. Choose one of: {', '.join(MATCHERS)}.")
    calibration, threshold = settings(regions, similarity, threshold, seed)
    match, compared, similarity = MATCHERS[matcher], regions.latest().shared(), calibration.similarity
    steps = {threshold, *(_ladder(shapes, similarity) if thresholds is None else thresholds)}
    linked = scenes_of(compared, similarity, min(*steps, CUSTOMARY_IOU if similarity == "iou" else 1))

    scenes, shared = linked.above(threshold), compared.size > 0
    unit = match(scenes)
    counts = alphas.tally_of(scenes, unit)
    score = _score(counts, shared)
    sensitivity = {step: score if step == threshold else _matched(linked.above(step), match) for step in sorted(steps)}
    at_half_iou = None
    if similarity == "iou":
        at_half_iou = sensitivity.get(CUSTOMARY_IOU) or _matched(linked.above(CUSTOMARY_IOU), match)
    elif "iou" in shapes.similarities:
        at_half_iou = _matched(scenes_of(compared, "iou", CUSTOMARY_IOU), match)
    del linked

    pairs, parts, with_others = diagnostics.by_pair(compared, scenes, match, similarity)
    units, task = diagnostics.unit_table(compared, unit)
    unit_of = np.full(len(shapes.area), MISSING)
    unit_of[compared.shape] = distinct(unit)[1]
    repeats = regions.repeats()
    again = scenes_of(repeats, similarity, threshold)
    repeated = np.flatnonzero(repeats.size)
    consistency = alphas.tally_of(again, match(again)).alpha[repeated]
    return Kalos(
        mean=score.mean,
        pooled=score.pooled,
        similarity=similarity,
        threshold=threshold,
        parts=parts,
        calibration=calibration,
        without_empty=_score(counts, counts.values > counts.absent),
        at_half_iou=at_half_iou,
        sensitivity=sensitivity,
        by_task={regions.items[code]: alpha for code, alpha in enumerate(counts.alpha.tolist()) if shared[code]},
        pairs=pairs,
        with_others=_by_annotator(regions, with_others, compared.annotator),
        vitality=diagnostics.vitality(compared, scenes, match, counts.alpha, units),
        difficulty=diagnostics.difficulty(units, task),
        self_consistency=_by_annotator(regions, consistency, repeats.annotator[repeats.first_sheet[repeated]]),
        units=units,
        unit_of=unit_of,
    )


def settings(
    regions: Regions, similarity: Similarity | None, threshold: float | None, seed: int
) -> tuple[Calibration, float]:
    """The calibration, which names the similarity, and the threshold to use."""
    shapes = regions.shapes
    if similarity is not None and similarity not in shapes.similarities:
        raise InputError(
            f"The similarity {similarity!r} does not fit regions of the kind {shapes.geometry!r}. "
            f"Choose one of: {', '.join(shapes.similarities)}."
        )
    check_size(regions)
    if threshold is not None:
        _check_thresholds([threshold])
        # A threshold means nothing without its similarity, so one that is given fixes both.
        similarity = similarity or shapes.similarities[0]
    calibration = calibrate(regions.latest().shared(), similarity, seed)
    if threshold is None:
        tau = calibration.tau
        threshold = customary_threshold(shapes, calibration.similarity) if tau is None else round(1 - tau, 3)
    return calibration, threshold


def customary_threshold(shapes: Shapes, similarity: Similarity) -> float:
    """The threshold that serves where there is no calibration."""
    return _ladder(shapes, similarity)[2]


def _ladder(shapes: Shapes, similarity: Similarity) -> tuple[float, ...]:
    """Thresholds from lenient to strict."""
    return _POINT_LADDER if isinstance(shapes, Poses) and shapes.joints == 1 else _LADDERS.get(similarity, _LADDER)


def _check_thresholds(thresholds: Sequence[float]) -> None:
    if wrong := [threshold for threshold in thresholds if not 0 < threshold <= 1]:
        raise InputError(f"A threshold is a similarity above 0 and at most 1, not {wrong[0]}.")


def _score(counts: alphas.Tally, keep: NDArray[np.bool_]) -> Score:
    return Score(alphas.mean(counts.alpha[keep]), alphas.pooled(counts, keep)[0])


def _matched(scenes: Scenes, match: Match) -> Score:
    return _score(alphas.tally_of(scenes, match(scenes)), scenes.size > 0)


def _by_annotator(regions: Regions, scores: Floats, annotator: Codes) -> dict[Any, Estimate]:
    found = alphas.means(scores, annotator, len(regions.annotators))
    return {name: estimate for name, estimate in zip(regions.annotators, found, strict=True) if estimate.n}
