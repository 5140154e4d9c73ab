"""From a study to its report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from agreement import coefficients
from agreement.answers import ORDERED, Answers
from agreement.coding import distinct, total
from agreement.diagnostics import annotators, camps, labels, pairs
from agreement.distances import Distance, Nominal, distance_of, weighted
from agreement.estimate import Estimate
from agreement.report import advice
from agreement.report.records import (
    Annotator,
    Camp,
    Confusion,
    ControlReport,
    Example,
    Group,
    Label,
    Pair,
    Report,
    Section,
    Vote,
)
from agreement.study import Basis, Question, Study
from agreement.wording import BASES, counted

_ENOUGH_FOR_A_HEADLINE = 20
_CONFUSIONS = 8
_MOST_GRADES = 20
_STANDS_OUT = 0.1


def build_report(
    study: Study, *, sections: Sequence[Section] = (), judge_people: bool = True, disagreements: int | None = 100
) -> Report:
    """The report on a study, with the widest `disagreements` of each control listed (all, if None).

    Without `judge_people` it ranks nobody and does not say who gave which answer.
    """
    controls = tuple(_Control(study, question, judge_people).report(disagreements) for question in study.questions)
    return Report(
        title=study.title,
        summary=_summary(controls),
        controls=controls,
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
        groups = self._groups()
        basis = _headline_basis({basis: _items(answers) for basis, answers in groups.items()})
        whole = groups.get(basis, self.question.answers)
        answers, found = whole.shared(), _estimates(whole)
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
        distance = distance_of(answers)
        report = self._with_labels(self._with_people(report, answers, distance), answers)
        apart = coefficients.item_disagreement(answers.counts, distance)
        disputed = np.flatnonzero(np.bincount(answers.counts.item) > 1)
        widest = disputed[np.argsort(-apart[disputed].round(9), kind="stable")][:most_disagreements]
        report = replace(report, disputed_items=len(disputed), disagreements=self._examples(answers, widest.tolist()))
        return replace(report, steps=advice.steps(report), explanation=advice.explanation(report))

    def _groups(self) -> dict[Basis | None, Answers]:
        answers, bases = self.question.answers, self.study.bases
        if bases is None:
            return {None: answers}
        # Tasks with one answer are left out: in a ranked queue they are not like the tasks that two people got.
        shared = answers.shared()
        basis = np.array([bases[item] for item in answers.items], dtype=object)[shared.item]
        return {name: shared.where(basis == name) for name in (*BASES, None) if name in basis}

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
        scored.sort(key=lambda pair: (pair.kappa.n < pairs.ENOUGH_SHARED, _lowest_first(pair.kappa)))
        notes = report.notes
        if len(comparisons.people) < report.annotators:
            notes += (f"Pairs and camps are sought among the {len(comparisons.people):,} busiest annotators.",)
        uses = total(answers.label, np.ones(len(answers.label)), distance.labels)
        expected = float(uses @ coefficients.distance_to_all(uses, distance) / uses.sum() ** 2)
        found = tuple(
            Camp(
                len(camp.members),
                tuple(names[member] for member in camp.members) if self.judge_people else (),
                camp.inside,
                camp.outside,
                self._caption(camp.says),
                self._caption(camp.others_say),
            )
            for camp in camps.camps(comparisons, distance, expected)
        )
        people = _people(answers, distance, names) if self.judge_people and report.annotators > 2 else ()
        return replace(report, pairs=tuple(scored), camps=found, people=people, notes=notes)

    def _with_labels(self, report: ControlReport, answers: Answers) -> ControlReport:
        if answers.scale == "edit" or (answers.scale in ORDERED and len(answers.labels) > _MOST_GRADES):
            return report
        rows = [Label(self.question.caption(row.label), *row[1:]) for row in labels.by_label(answers)]
        rows.sort(key=lambda row: (row.alpha.n < 5, _lowest_first(row.alpha)))
        report = replace(report, labels=tuple(rows))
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
            name = answers.items[item]
            url = self.study.task_url and f"{self.study.task_url}{name}"
            examples.append(Example(str(name), self.study.excerpts.get(name, ""), url, votes))
        return tuple(examples)

    def _caption(self, label: int) -> str:
        return self.question.caption(self.question.answers.labels[label])


def _summary(controls: Sequence[ControlReport]) -> str:
    # A text box beside other controls is usually for comments, on which nobody is meant to agree.
    main = [control for control in controls if control.scale != "edit"] or controls
    if not main:
        return advice.NOTHING_TO_SCORE
    lowest = min(main, key=lambda control: _lowest_first(control.estimates[control.headline.measure]))
    if len(controls) == 1:
        return lowest.headline.summary
    return f"On “{lowest.name}”{', the lowest' if len(main) > 1 else ''}: {lowest.headline.summary}"


def _headline_basis(sizes: dict[Basis | None, int]) -> Basis | None:
    """`sizes` lists the most honest group first."""
    for basis, size in sizes.items():
        if size >= _ENOUGH_FOR_A_HEADLINE:
            return basis
    if sizes.get("audit") == max(sizes.values(), default=0):
        return "audit"
    return next((basis for basis in sizes if basis != "audit"), None)


def _estimates(answers: Answers) -> dict[str, Estimate]:
    nominal, shared = Nominal(len(answers.labels)), answers.shared()
    found = {"raw_agreement": coefficients.raw(answers)}
    if len(distinct(shared.annotator)[0]) <= 2:
        first, second = shared.label[::2], shared.label[1::2]
        found["cohen_kappa"] = coefficients.cohen(first, second, nominal)
        if answers.scale in ORDERED:
            linear = weighted("linear", answers.labels, declared=answers.declared)
            found["weighted_kappa"] = coefficients.cohen(first, second, linear)
    found["fleiss_kappa"] = coefficients.fleiss(answers)
    found["krippendorff_alpha"] = coefficients.alpha(answers)
    found["gwet_ac1"] = coefficients.gwet(answers, nominal)
    if answers.scale in ORDERED:
        found["gwet_ac2"] = coefficients.gwet(answers, weighted("quadratic", answers.labels, declared=answers.declared))
    return found


def _people(answers: Answers, distance: Distance, names: Sequence[str]) -> tuple[Annotator, ...]:
    standings = annotators.standings(answers, distance)
    usual = float(np.median([standing.agreement.value or 0 for standing in standings]))

    def stands_out(own: Estimate) -> bool:
        if own.value is None or own.high is None or own.n < pairs.ENOUGH_SHARED:
            return False
        return own.high < usual and own.value <= usual - _STANDS_OUT

    people = [Annotator(names[code], own, vitality, stands_out(own)) for code, own, vitality in standings]
    return tuple(sorted(people, key=lambda person: math.inf if person.vitality is None else round(person.vitality, 9)))


def _items(answers: Answers) -> int:
    return int((answers.size > 1).sum())


def _lowest_first(estimate: Estimate) -> float:
    return math.inf if estimate.value is None else round(estimate.value, 9)
