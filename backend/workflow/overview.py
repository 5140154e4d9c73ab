"""All the steps of the workflow together."""

from dataclasses import dataclass
from typing import Self

from msgspec import structs

from agreement.report import Report, Section
from backend.desk import Desk
from backend.status import Status
from backend.workflow import (
    adjudication,
    cost,
    drift,
    gold,
    guidelines,
    label_errors,
    learning_curve,
    llm_labels,
    pilot_report,
)


@dataclass(frozen=True, slots=True)
class Overview:
    desk: Desk
    status: Status
    agreement: Report
    guidelines: guidelines.History
    pilots: pilot_report.Pilots
    drift: drift.Drift
    adjudication: adjudication.Adjudication
    gold: gold.Gold
    errors: label_errors.LabelErrors
    curve: learning_curve.LearningCurve
    cost: cost.Cost
    llm: llm_labels.LlmLabels | None = None

    @classmethod
    def of(cls, desk: Desk, status: Status, agreement: Report) -> Self:
        return cls(
            desk,
            status,
            agreement,
            guidelines.review(desk),
            pilot_report.review(desk),
            drift.review(desk),
            adjudication.review(desk),
            gold.review(desk),
            label_errors.review(desk),
            learning_curve.review(desk),
            cost.review(desk),
            llm_labels.review(desk),
        )

    def steps(self, *, private: bool) -> dict[str, Section]:
        """In the order of the work. Without `private`, nothing judges a person or tells of money."""
        desk = self.desk
        steps = {
            "guidelines": guidelines.section(self.guidelines, desk, private=private),
            "pilot": pilot_report.section(self.pilots, desk, private=private),
            "drift": drift.section(self.drift, desk, private=private),
            "adjudication": adjudication.section(self.adjudication, desk, private=private),
        }
        if desk.question:
            steps["gold"] = gold.section(self.gold, desk, private=private)
            steps["errors"] = label_errors.section(self.errors, desk, private=private)
            steps["curve"] = learning_curve.section(self.curve, desk, private=private)
            if desk.control and len(desk.question.kinds) > 1:
                scope = f'This covers the single-choice question "{desk.control.name}" only.'
                for name in ("gold", "errors", "curve"):
                    steps[name] = structs.replace(steps[name], paragraphs=(scope, *steps[name].paragraphs))
        if self.llm:
            steps["llm"] = llm_labels.section(self.llm, desk, private=private)
        return steps | ({"cost": cost.section(self.cost, desk, private=True)} if private else {})
