"""Choosing the similarity and its threshold: where regions of one object stop looking closer than chance."""

from dataclasses import replace

import numpy as np
from msgspec import Struct

from agreement.coding import Codes, Floats, distinct, spans, total
from agreement.regions.shapes.base import Similarity, touching
from agreement.regions.table import Regions

_GRID = np.linspace(0, 1, 1000)
_BARS = 20
_FEWEST_TASKS = 8
_LEAST_SEPARATION = 0.2
_CLEAR_LEAD = 0.02
_STANDARD_ERRORS = 3


class Calibration(Struct, frozen=True):
    """`observed` and `chance` are the shares of the two samples of distances in 20 equal steps from 0 to 1."""

    similarity: Similarity
    tau: float | None
    """The distance at which the two densities cross; None, with a `reason`, if calibration failed."""
    reason: str | None = None
    ks: float | None = None
    tasks: int = 0
    observed: tuple[float, ...] = ()
    chance: tuple[float, ...] = ()


class _Probes(Struct, frozen=True):
    """Regions, each with a sheet on which its nearest region is sought: a random part of `among` such pairs."""

    region: Codes
    sheet: Codes
    among: int


def calibrate(regions: Regions, similarity: Similarity | None, seed: int) -> Calibration:
    """Calibrate this similarity, or the best one, on items that all have two sheets or more."""
    regions = _settled(regions)
    tasks = len(distinct(regions.item[regions.sheet])[0])
    if tasks < _FEWEST_TASKS:
        reason = f"it needs {_FEWEST_TASKS} tasks with regions, each answered by two people"
        return Calibration(similarity or regions.shapes.similarities[0], None, reason, tasks=tasks)
    regions = _in_own_order(regions)
    similarity = similarity or _best_similarity(regions, seed)
    samples = _draw(regions, seed, most=50_000, comparisons=2_000_000)
    observed, chance = (_distances(regions, similarity, probes) for probes in samples)
    ks, tau = _separation(observed, chance)[0], None
    if ks < _LEAST_SEPARATION:
        reason = "two people's regions are hardly closer on the same task than on different tasks"
    elif np.ptp(observed) < 1e-9:
        reason = "people's regions all match equally well, so there is no spread to learn from"
    elif np.ptp(chance) < 1e-9:
        reason = "regions of different tasks never overlap, so there is no level of chance to measure"
    else:
        tau = _crossing(_density(observed, samples[0].among), _density(chance, samples[1].among))
        reason = "so many regions have no partner that people's distances peak where those of chance do"
    bars = (np.histogram(sample, _BARS, (0, 1))[0] / len(sample) for sample in (observed, chance))
    return Calibration(similarity, tau, None if tau else reason, ks, tasks, *(tuple(bar.tolist()) for bar in bars))


def _settled(regions: Regions) -> Regions:
    """Of growing data, the earliest 2, 4, 8, … sheets, so that the threshold holds still until the data doubles."""
    if regions.arrival is None or not len(regions.arrival):
        return regions
    rank = np.argsort(np.argsort(regions.arrival))
    return regions.where(rank < 1 << (len(rank).bit_length() - 1)).shared()


def _in_own_order(regions: Regions) -> Regions:
    """Ordered by the shapes alone, so that neither names nor the order of rows can change what is drawn."""
    mark = (np.sqrt([2e6, 3e6, 5e6, 7e6]) @ regions.shapes.bounds % 1 * 2**20).astype(np.int64)[regions.shape]
    of_sheet = total(regions.sheet, mark, len(regions.item))
    of_item = np.where(regions.size > 0, total(regions.item, of_sheet, len(regions.items)), np.inf)
    item = np.argsort(np.argsort(of_item, kind="stable"))[regions.item]
    sheets = np.lexsort((of_sheet, item))
    sheet = np.argsort(sheets)[regions.sheet]
    rows = np.argsort(sheet << 21 | mark)
    return replace(regions, item=item[sheets], sheet=sheet[rows], shape=regions.shape[rows])


def _draw(regions: Regions, seed: int, *, most: int, comparisons: int) -> tuple[_Probes, _Probes]:
    """Probes against the other sheets of the same item, and against a random sheet of another item."""
    random, item = np.random.default_rng(seed), regions.item[regions.sheet]
    crowd = int(regions.drawn @ regions.drawn) // len(item)
    most = min(most, max(comparisons // crowd, most // 5))

    def some(count: int) -> Codes:
        return np.arange(count) if count <= most else np.sort(random.choice(count, most, replace=False))

    others = regions.size[item] - 1
    ends = np.cumsum(others)
    picked = some(int(ends[-1]))
    region = np.searchsorted(ends, picked, side="right")
    sheet = regions.first_sheet[item[region]] + picked - (ends - others)[region]
    observed = _Probes(region, sheet + (sheet >= regions.sheet[region]), int(ends[-1]))

    present, place = distinct(regions.item)
    elsewhere = present[(place + random.integers(1, len(present), len(place))) % len(present)]
    stranger = regions.first_sheet[elsewhere] + random.integers(regions.size[elsewhere])
    region = some(len(item))
    return observed, _Probes(region, stranger[regions.sheet[region]], len(item))


def _distances(regions: Regions, similarity: Similarity, probes: _Probes) -> Floats:
    nearest, reach = np.zeros(len(probes.region)), regions.shapes.reach(similarity)
    own, first = regions.shape[probes.region], regions.first_region[probes.sheet]
    for probe, step in spans(regions.drawn[probes.sheet]):
        one, other = own[probe], regions.shape[first[probe] + step]
        near = slice(None) if reach is None else touching(reach, one, other)
        np.maximum.at(nearest, probe[near], regions.shapes.compare(similarity, one[near], other[near]))
    return 1 - nearest


def _separation(observed: Floats, chance: Floats) -> tuple[float, float]:
    """The one-sided Kolmogorov-Smirnov statistic, and the distance at which it is reached."""
    cuts = np.sort(observed)
    own, by_chance = (np.searchsorted(sample, cuts, side="right") / len(sample) for sample in (cuts, np.sort(chance)))
    best = (own - by_chance).argmax()
    return float(own[best] - by_chance[best]), float(cuts[best])


def _best_similarity(regions: Regions, seed: int) -> Similarity:
    """The usual similarity, unless another separates the same probes better, beyond the noise between tasks."""
    usual, *rivals = regions.shapes.similarities
    if not rivals:
        return usual
    samples = _draw(regions, seed, most=1000, comparisons=5000)

    def trial(similarity: Similarity) -> tuple[float, Floats]:
        distances = [_distances(regions, similarity, probes) for probes in samples]
        ks, cut = _separation(*distances)
        observed, chance = (
            total(regions.item[regions.sheet[probes.region]], (near - near.mean()) / len(near), len(regions.items))
            for probes, near in zip(samples, (sample <= cut for sample in distances), strict=True)
        )
        return ks, observed - chance

    to_beat, influence = trial(usual)
    winners = {usual: to_beat}
    for rival in rivals:
        ks, own = trial(rival)
        if ks - to_beat > max(_CLEAR_LEAD, _STANDARD_ERRORS * float(np.linalg.norm(own - influence))):
            winners[rival] = ks
    return max(winners, key=winners.__getitem__)


def _density(sample: Floats, among: int) -> Floats:
    """A Gaussian kernel density on the grid, with the bandwidth that Scott's rule gives the whole sample."""
    steps, bandwidth = len(_GRID) - 1, float(sample.std(ddof=1)) * among**-0.2
    counts = np.bincount(np.rint(sample * steps).astype(np.int64), minlength=len(_GRID))
    kernel = np.exp(-0.5 * (np.arange(-steps, steps + 1) / steps / bandwidth) ** 2)
    # The densities may cross far out in their tails, where a Fourier transform would leave only noise.
    density: Floats = np.convolve(kernel, counts / len(sample), "valid") / bandwidth
    return density


def _crossing(observed: Floats, chance: Floats) -> float | None:
    mode = int(observed.argmax())
    crossings = np.flatnonzero(np.diff(np.sign(observed - chance)))
    if len(beyond := crossings[crossings > mode]):
        return float(_GRID[beyond[0]])
    low, high = sorted((mode, int(chance.argmax())))
    valley = low + int((observed + chance)[low : high + 1].argmin())
    return float(_GRID[valley]) if low < valley < high else None
