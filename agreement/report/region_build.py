"""From a drawing to its part of the report."""

from collections.abc import Callable, Iterator
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import replace

from agreement import coefficients
from agreement.answers import Answers
from agreement.coding import MISSING, distinct
from agreement.diagnostics import camps, labels, pairs
from agreement.distances import Nominal
from agreement.estimate import undefined
from agreement.regions import Kalos, Regions, kalos
from agreement.regions.diagnostics import NO_OBJECT
from agreement.report import region_advice, team
from agreement.report.records import (
    Confusion,
    Consistency,
    Difficulty,
    DisputedTask,
    Example,
    Group,
    Pair,
    RegionReport,
    Step,
)
from agreement.report.sketches import sketch
from agreement.study import Drawing, Question, Study, headline_basis
from agreement.wording import counted

_CONFUSIONS = 8
_SKETCHES = 6
_SLACK = 1e-4
_NO_REGIONS = "Nobody drew a region on the tasks that two people answered."


def region_report(
    study: Study, drawing: Drawing, *, judge_people: bool, most_disagreements: int | None
) -> tuple[RegionReport, list[Study]]:
    """The report, and a study of the matched objects for each question that is asked about a region."""
    groups = study.groups(drawing.regions)
    basis = headline_basis({name: int((group.latest().size > 1).sum()) for name, group in groups.items()})
    whole = groups.get(basis, drawing.regions)
    found = kalos(whole, similarity=drawing.similarity, threshold=drawing.threshold, matcher=drawing.matcher)
    regions = whole.latest().shared()
    estimates = {"kalos_mean": found.mean, "kalos_global": found.pooled}
    if found.mean.n and not len(regions.label):
        estimates = dict.fromkeys(estimates, undefined(_NO_REGIONS, found.mean.n))
    others = {
        name: kalos(
            group, similarity=found.similarity, threshold=found.threshold, matcher=drawing.matcher, thresholds=()
        )
        for name, group in groups.items()
        if name and name != basis
    }
    calibration, half = found.calibration, found.at_half_iou
    report = RegionReport(
        name=drawing.name,
        scale="nominal",
        basis=basis,
        items=found.mean.n,
        annotators=len(found.with_others),
        answers=len(regions.item),
        repeats=len(whole.item) - len(whole.latest().item),
        estimates=estimates,
        headline=region_advice.not_measured(found.mean.n),
        other_groups=tuple(Group(name, other.mean) for name, other in others.items() if other.mean.n),
        geometry=regions.shapes.geometry,
        regions=len(regions.label),
        similarity=found.similarity,
        threshold=found.threshold,
        threshold_from="setting" if drawing.threshold else "calibration" if calibration.tau else "default",
        matcher=drawing.matcher,
        found=found.parts.found,
        classed=found.parts.classed,
        placed=found.parts.placed,
        empty_items=found.mean.n - found.without_empty.mean.n,
        without_empty=Step(found.threshold, found.without_empty.mean, found.without_empty.pooled),
        at_half_iou=Step(0.5, half.mean, half.pooled) if half else None,
        sensitivity=tuple(Step(step, score.mean, score.pooled) for step, score in found.sensitivity.items()),
        tau=calibration.tau,
        ks=calibration.ks,
        calibration_failure=calibration.reason,
        observed_distances=calibration.observed,
        chance_distances=calibration.chance,
        self_consistency=tuple(
            Consistency(str(name), own) for name, own in found.self_consistency.items() if judge_people
        ),
    )
    report = replace(report, notes=(*drawing.notes, *_notes(study, report, whole)))
    details = [_by_object(study, found, question) for question in drawing.details]
    if not report.regions:
        return report, details

    def caption(label: int) -> str:
        return drawing.caption(found.units.labels[label])

    report = _with_classes(_with_team(report, found, caption, judge_people), found, drawing, study)
    worst = sorted((round(alpha, 9), place) for place, alpha in enumerate(found.by_task.values()) if alpha < 1)
    codes = np.flatnonzero(regions.size)[[place for _, place in worst[:most_disagreements]]].tolist()
    disputed = tuple(_disputed(study, drawing, regions, found, codes, judge_people))
    report = replace(report, disputed_items=len(worst), disagreements=disputed)
    report = replace(report, headline=region_advice.headline(report), explanation=region_advice.explanation(report))
    return replace(report, steps=region_advice.steps(report)), details


def _notes(study: Study, report: RegionReport, regions: Regions) -> Iterator[str]:
    shapes = regions.shapes
    if study.bases is None and (lone := int((regions.latest().size == 1).sum())):
        yield f"Not compared: {counted(lone, 'task')} with only one annotator."
    if report.repeats:
        yield f"Used only for self-consistency: {counted(report.repeats, 'earlier look')} at a task. The last counts."
    if flat := int((shapes.area[regions.shape] == 0).sum()):
        lack = "with no joint marked" if shapes.geometry == "keypoints" else "with no extent, which overlap nothing"
        yield f"Kept: {counted(flat, 'region')} {lack}."
    if shapes.mended:
        yield f"Mended: {counted(shapes.mended, 'outline')} that crossed or touched itself. All it encloses counts."
    bounds = shapes.bounds[:, regions.shape]
    if shapes.geometry != "span" and (off := int(((bounds < -_SLACK) | (bounds > 1 + _SLACK)).any(axis=0).sum())):
        yield f"Kept as drawn: {counted(off, 'region')} reaching off the image."


def _with_team(report: RegionReport, found: Kalos, caption: Callable[[int], str], judge_people: bool) -> RegionReport:
    fewest = pairs.ENOUGH_SHARED if report.annotators > pairs.SMALL_TEAM else 1
    scored = [Pair(str(one), str(other), score.mean) for (one, other), score in found.pairs.items()]
    report = replace(report, pairs=team.ranked_pairs([pair for pair in scored if pair.kappa.n >= fewest]))
    if judge_people and report.annotators > 2:
        # Where tasks have only two annotators, there is no vitality by task.
        by_task = all(figures.mean is not None for figures in found.vitality.values())
        standings = [
            (str(name), own, found.vitality[name].mean if by_task else found.vitality[name].pooled)
            for name, own in found.with_others.items()
        ]
        # Someone who got the hard tasks agrees less too, but the team does no better without them.
        lowering = {str(name) for name, own in found.vitality.items() if min(own.mean or 0, own.pooled or 0) < 0}
        people = [
            replace(person, stands_out=person.stands_out and person.name in lowering)
            for person in team.ranked_people(standings)
        ]
        report = replace(report, people=tuple(sorted(people, key=lambda person: not person.stands_out)))
    if report.annotators < camps.FEWEST_PEOPLE or found.pooled.value is None:
        return report
    units, distance = found.units, Nominal(len(found.units.labels))
    return replace(report, camps=team.found_camps(units, pairs.compare(units), distance, caption, named=judge_people))


def _with_classes(report: RegionReport, found: Kalos, drawing: Drawing, study: Study) -> RegionReport:
    units = found.units
    hard = (Difficulty(drawing.caption(name), row.mean, row.pooled) for name, row in found.difficulty.items())
    report = replace(report, difficulty=tuple(hard))
    if len(found.difficulty) < 2:
        return report
    rows = team.ranked_labels([row for row in labels.by_label(units) if row.label != NO_OBJECT], drawing.caption)
    classed = units.where(units.label < len(units.labels) - 1).shared()
    report = replace(report, labels=rows, class_alpha=coefficients.alpha(classed))
    if not len(classed.label):
        return report
    confusions = tuple(
        Confusion(
            drawing.caption(units.labels[row.first]),
            drawing.caption(units.labels[row.second]),
            row.items,
            row.share,
            row.merged,
            tuple(Example(*study.reference(task), ()) for task in dict.fromkeys(units.items[u] for u in row.examples)),
        )
        for row in labels.confusions(classed, _CONFUSIONS)
    )
    return replace(report, confusions=confusions)


def _disputed(
    study: Study, drawing: Drawing, regions: Regions, found: Kalos, codes: list[int], named: bool
) -> Iterator[DisputedTask]:
    item, unit = regions.item[regions.sheet], found.unit_of[regions.shape]
    missed = np.bincount(unit)[unit] < regions.size[item]
    mixed = np.bincount(distinct(unit * len(regions.labels) + regions.label)[0] // len(regions.labels))[unit] > 1
    for rank, code in enumerate(codes):
        rows, name = slice(*np.searchsorted(item, [code, code + 1])), regions.items[code]
        objects, lacking, misclassed = (
            len(set(own.tolist())) for own in (unit[rows], unit[rows][missed[rows]], unit[rows][mixed[rows]])
        )
        drawn = sketch(drawing, regions, code, (missed | mixed)[rows], named=named) if rank < _SKETCHES else None
        yield DisputedTask(*study.reference(name), (), found.by_task[name], objects, lacking, misclassed, drawn)


def _by_object(study: Study, found: Kalos, question: Question) -> Study:
    """The question's items are regions. Here they become objects, named so that a task's link still opens it."""
    answers = question.answers
    unit = found.unit_of[np.array(answers.items, dtype=np.int64)][answers.item]
    keep = unit != MISSING
    objects, item = distinct(unit[keep])
    tasks = [found.units.items[number] for number in objects.tolist()]
    names = [f"{task}#{number}" for number, task in enumerate(tasks, 1)]
    order = np.lexsort((answers.annotator[keep], item))
    columns = {"item": item[order], "annotator": answers.annotator[keep][order], "label": answers.label[keep][order]}
    matched: Answers = changed(answers, items=names, **columns)
    return Study(
        study.title,
        (changed(question, answers=matched),),
        excerpts={name: study.excerpts.get(task, "") for name, task in zip(names, tasks, strict=True)},
        bases=study.bases and {name: study.bases[task] for name, task in zip(names, tasks, strict=True)},
        task_url=study.task_url,
    )
