"""From a study to its report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from agreement import coefficients
from agreement.answers import ORDERED, Answers
from agreement.coding import distinct
from agreement.diagnostics import annotators, labels, pairs
from agreement.distances import Distance, Nominal, distance_of, weighted
from agreement.estimate import Estimate
from agreement.report import advice, team
from agreement.report.records import (
    Confusion,
    ControlReport,
    Example,
    Group,
    Pair,
    Report,
    Section,
    Vote,
)
from agreement.study import Question, Study, headline_basis
from agreement.wording import counted

_CONFUSIONS = 8
_MOST_GRADES = 20


def build_report(
    study: Study, *, sections: Sequence[Section] = (), judge_people: bool = True, disagreements: int | None = 100
) -> Report:
    """The report on a study, with the widest `disagreements` of each control listed (all, if None).

    Without `judge_people` it ranks nobody and does not say who gave which answer.
    """

    def on_labels(part: Study) -> list[ControlReport]:
        return [_Control(part, question, judge_people).report(disagreements) for question in part.questions]

    controls = on_labels(study)
    for drawing in study.drawings:
        from agreement.report.region_build import region_report  # a report on labels alone need not load it

        report, details = region_report(study, drawing, judge_people=judge_people, most_disagreements=disagreements)
        controls += [report, *(control for detail in details for control in on_labels(detail))]
    return Report(
        title=study.title,
        summary=_summary(controls),
        controls=tuple(controls),
        unscored=study.unscored,
        sections=tuple(sections),
        notes=study.notes,
    )


@dataclass(frozen=True)
class _Control:
    study: Study
    question: Question
    judge_people: bool

    def report(self, most_disagreements: int | None) -> ControlReport:
        groups = self.study.groups(self.question.answers)
        basis = headline_basis({basis: _items(answers) for basis, answers in groups.items()})
        whole = groups.get(basis, self.question.answers)
        answers = whole.shared()
        distance = distance_of(answers)
        found = _estimates(whole, answers, distance)
        measure = "cohen_kappa" if "cohen_kappa" in found and answers.scale == "nominal" else "krippendorff_alpha"
        report = ControlReport(
            name=self.question.name,
            scale=answers.scale,
            basis=basis,
            items=_items(answers),
            annotators=len(distinct(answers.annotator)[0]),
            answers=len(answers.label),
            repeats=answers.repeats,
            estimates=found,
            headline=advice.headline(measure, found[measure], basis),
            other_groups=tuple(
                Group(other, coefficients.alpha(group)) for other, group in groups.items() if other and other != basis
            ),
            notes=self._notes(whole),
        )
        if found["krippendorff_alpha"].value is None:
            return report
        report = self._with_labels(self._with_people(report, answers, distance), answers)
        apart = coefficients.item_disagreement(answers.counts, distance)
        disputed = np.flatnonzero(np.bincount(answers.counts.item) > 1)
        widest = disputed[np.argsort(-apart[disputed].round(9), kind="stable")][:most_disagreements]
        report = replace(report, disputed_items=len(disputed), disagreements=self._examples(answers, widest.tolist()))
        return replace(report, steps=advice.steps(report), explanation=advice.explanation(report))

    def _notes(self, answers: Answers) -> tuple[str, ...]:
        notes = list(self.question.notes)
        if answers.repeats:
            notes.append(
                f"Left out: {counted(answers.repeats, 'repeat')}, where an annotator answered the same task again. "
                "The last answer counts."
            )
        if self.study.bases is None and (lone := int((answers.size == 1).sum())):
            notes.append(f"Not compared: {counted(lone, 'task')} with only one answer.")
        return tuple(notes)

    def _with_people(self, report: ControlReport, answers: Answers, distance: Distance) -> ControlReport:
        names = [str(name) for name in answers.annotators]
        comparisons = pairs.compare(answers)
        scored = [
            Pair(names[one], names[other], kappa) for one, other, kappa in pairs.pair_kappas(comparisons, distance)
        ]
        notes = report.notes
        if len(comparisons.people) < report.annotators:
            notes += (f"Pairs and camps are sought among the {len(comparisons.people):,} busiest annotators.",)
        if self.judge_people and report.annotators > 2:
            standings = [(names[code], own, change) for code, own, change in annotators.standings(answers, distance)]
            report = replace(report, people=team.ranked_people(standings))
        found = team.found_camps(answers, comparisons, distance, self._caption, named=self.judge_people)
        return replace(report, pairs=team.ranked_pairs(scored), camps=found, notes=notes)

    def _with_labels(self, report: ControlReport, answers: Answers) -> ControlReport:
        if answers.scale == "edit" or (answers.scale in ORDERED and len(answers.labels) > _MOST_GRADES):
            return report
        report = replace(report, labels=team.ranked_labels(labels.by_label(answers), self.question.caption))
        if answers.scale in ("masi", "jaccard"):
            return report
        confusions = tuple(
            Confusion(self._caption(first), self._caption(second), items, share, merged, self._examples(answers, some))
            for first, second, items, share, merged, some in labels.confusions(answers, _CONFUSIONS)
        )
        raw = report.estimates["raw_agreement"].value
        ceiling = None if raw is None else advice.ceiling(raw, len(distinct(answers.label)[0]))
        return replace(report, confusions=confusions, ceiling=ceiling)

    def _examples(self, answers: Answers, items: Sequence[int]) -> tuple[Example, ...]:
        examples = []
        for item, start in zip(items, np.searchsorted(answers.item, items).tolist(), strict=True):
            rows = slice(start, start + answers.size[item])
            voters: dict[int, list[str]] = {}
            for label, annotator in zip(answers.label[rows].tolist(), answers.annotator[rows].tolist(), strict=True):
                voters.setdefault(label, []).append(str(answers.annotators[annotator]))
            votes = tuple(
                Vote(self._caption(label), len(names), tuple(names) if self.judge_people else ())
                for label, names in sorted(voters.items(), key=lambda entry: (-len(entry[1]), entry[0]))
            )
            examples.append(Example(*self.study.reference(answers.items[item]), votes))
        return tuple(examples)

    def _caption(self, label: int) -> str:
        return self.question.caption(self.question.answers.labels[label])


def _summary(controls: Sequence[ControlReport]) -> str:
    # A text box beside other controls is usually for comments, on which nobody is meant to agree.
    main = [control for control in controls if control.scale != "edit"] or controls
    if not main:
        return advice.NOTHING_TO_SCORE
    lowest = min(main, key=lambda control: team.lowest_first(control.estimates[control.headline.measure]))
    if len(controls) == 1:
        return lowest.headline.summary
    return f"On “{lowest.name}”{', the lowest' if len(main) > 1 else ''}: {lowest.headline.summary}"


def _estimates(answers: Answers, shared: Answers, distance: Distance) -> dict[str, Estimate]:
    nominal = Nominal(len(answers.labels))
    found = {"raw_agreement": coefficients.raw(answers)}
    if len(distinct(shared.annotator)[0]) <= 2:
        first, second = shared.label[::2], shared.label[1::2]
        found["cohen_kappa"] = coefficients.cohen(first, second, nominal)
        if answers.scale in ORDERED:
            linear = weighted("linear", answers.labels, declared=answers.declared)
            found["weighted_kappa"] = coefficients.cohen(first, second, linear)
    found["fleiss_kappa"] = coefficients.fleiss(answers)
    found["krippendorff_alpha"] = coefficients.alpha(answers, distance)
    found["gwet_ac1"] = coefficients.gwet(answers, nominal)
    if answers.scale in ORDERED:
        found["gwet_ac2"] = coefficients.gwet(answers, weighted("quadratic", answers.labels, declared=answers.declared))
    return found


def _items(answers: Answers) -> int:
    return int((answers.size > 1).sum())
