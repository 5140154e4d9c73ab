"""What to do about regions. It rests on whether people found, classed and placed them alike, never on alpha alone."""

from typing import NamedTuple

from agreement.estimate import Estimate
from agreement.report import advice
from agreement.report.records import Headline, RegionReport
from agreement.wording import MEASURES, counted, interval, listed, number

_FEWEST_TASKS = 10
_SHARE_EDGES = (0.6, 0.8, 0.9)
_OVERLAP_EDGES = (0.55, 0.65, 0.75)
_CLOSENESS_EDGES = (0.8, 0.9, 0.95)
_FINE = len(advice.BANDS) - 1
_NOTABLE = 0.1


class _Part(NamedTuple):
    """`grade`, `worst` and `best` are places in the bands: of the figure, and of its interval's ends."""

    grade: int
    worst: int
    best: int
    fault: str
    remedy: str
    step: str


def not_measured(tasks: int) -> Headline:
    cause = "nobody drew a region on the shared tasks" if tasks else "no task has been answered by two people"
    remedy = "have two people answer the same 50 tasks" + (" that hold something to mark" if tasks else "")
    summary = f"Agreement can't be measured yet because {cause}, so {remedy}."
    return Headline("kalos_mean", None, "Not measured yet", advice.sentence(f"{cause}, so {remedy}"), None, summary)


def headline(report: RegionReport) -> Headline:
    parts, alpha, tasks = _parts(report), report.estimates["kalos_mean"], report.without_empty.mean.n
    weakest, hedge = parts[0], None
    verdict, remedy = weakest.fault, weakest.remedy
    if weakest.grade == _FINE:
        verdict, remedy = "people mark the same things in the same way", "go on labelling"
        if report.basis == "assisted":
            remedy = "check it on tasks with no suggestion, since people who see the same one agree more"
    elif weakest.grade == _FINE - 1:
        verdict = f"workable, but {verdict.replace('people', 'people sometimes')}"
    else:
        remedy += " before labelling more"
    settled = all(part.worst == _FINE for part in parts) or any(part.best < _FINE for part in parts)
    band = advice.BANDS[weakest.grade]
    if tasks < _FEWEST_TASKS:
        verdict, hedge = "too early to tell", f"So far: {verdict}."
        remedy = f"have two people answer about {5 * _FEWEST_TASKS - tasks} more tasks that hold something to mark"
    elif not settled:
        hedge = "The intervals leave open whether this is good enough. More shared tasks would narrow them."
    shares = [
        f"{name} alike {number(part.value, True)}"
        for name, part in (("found", report.found), ("classed", report.classed))
        if part.value is not None and (name == "found" or report.labels)
    ]
    figures = listed([*shares, *([f"{closeness(report)} {number(report.placed.value)}"] if report.placed.n else [])])
    summary = (
        f"{MEASURES['kalos_mean']} is {number(alpha.value)} on {advice.tasks_of(alpha.n, report.basis)} "
        f"(95% interval {interval(alpha)}; {figures}): {verdict}, so {remedy}."
    )
    return Headline("kalos_mean", band, advice.sentence(verdict)[:-1], advice.sentence(remedy), hedge, summary)


def closeness(report: RegionReport) -> str:
    return "mean similarity" if report.at_half_iou is None else "mean overlap"


def explanation(report: RegionReport) -> str | None:
    """Where alpha gives another impression than the three parts do, and why."""
    alpha, pooled = (report.estimates[name].value for name in ("kalos_mean", "kalos_global"))
    reasons = []
    drawn, half = report.without_empty.mean.value, report.at_half_iou.mean.value if report.at_half_iou else None
    if alpha is None or drawn is None or report.found.value is None:
        return None
    if alpha - drawn >= _NOTABLE / 2:
        reasons.append(
            f"Everyone left {counted(report.empty_items, 'task')} empty, and those score 1. "
            f"Without them, alpha is {number(drawn)}."
        )
    if half is not None and alpha - half >= _NOTABLE:
        reasons.append(
            f"Alpha is lenient about placement here: if regions must overlap by half (IoU 0.5), it is {number(half)}."
        )
    if not report.labels and report.found.value - min(drawn, 1 if pooled is None else pooled) >= 3 * _NOTABLE:
        reasons.append(
            "With one class, nearly every answer is that class, so alpha counts matches as chance, and a single miss "
            f"brings a task to 0. Go by the match rate: {number(report.found.value, True)} of regions have a partner."
        )
    return " ".join(reasons) or None


def steps(report: RegionReport) -> tuple[str, ...]:
    found = [*advice.team_step(report), *(part.step for part in _parts(report) if part.grade < _FINE)]
    if report.disputed_items:
        found.append(
            "Open the worst tasks with the annotators. For each pattern, add a rule with a real example; "
            "then measure again on new tasks."
        )
    return tuple(found)


def _grades(estimate: Estimate, edges: tuple[float, ...]) -> list[int]:
    ends = (estimate.value, estimate.low, estimate.high)
    return [_FINE if end is None else sum(round(end, 2) >= edge for edge in edges) for end in ends]


def _parts(report: RegionReport) -> list[_Part]:
    """The weakest first."""
    edges = _CLOSENESS_EDGES if report.similarity == "keypoints" else _OVERLAP_EDGES
    found, placed = _grades(report.found, _SHARE_EDGES), _grades(report.placed, edges)
    parts = [
        _Part(
            found[0],
            found[1],
            found[2],
            "people mark different things",
            "spell out what must be marked",
            f"Spell out what must be marked, with the smallest and most doubtful cases: of the regions that one person "
            f"draws, another has no match for {number(1 - (report.found.value or 0), True)}."
            + (" At this strict threshold, some of those are only drawn differently." if _is_strict(report) else ""),
        ),
        _Part(
            placed[0],
            placed[1],
            placed[2],
            "people draw the same thing differently",
            "show exactly where a region begins and ends",
            f"Show exactly where a region belongs, on a few examples: matched regions have a {closeness(report)} "
            f"of {number(report.placed.value)}, and {edges[-1]} or more is good.",
        ),
    ]
    if report.class_alpha and report.classed.value is not None:
        # Where one class is nearly all, a high share of equal classes can be chance.
        classed = list(map(min, _grades(report.classed, _SHARE_EDGES), _grades(report.class_alpha, (0.2, 0.4, 0.6))))
        step = f"Sharpen the classes: {number(1 - report.classed.value, True)} of matched regions differ in class."
        if report.confusions:
            step += (
                f" Begin with a rule that tells “{report.confusions[0].first}” from “{report.confusions[0].second}”."
            )
        fault, remedy = "people give the same thing different classes", "sharpen the definitions of the classes"
        parts.append(_Part(classed[0], classed[1], classed[2], fault, remedy, step))
    return sorted(parts, key=lambda part: part.grade)


def _is_strict(report: RegionReport) -> bool:
    return report.threshold > (0.75 if report.similarity in ("giou", "keypoints") else 0.5)
