"""How the LLM labeller compares with people. It is no part of the agreement among them."""

from msgspec import Struct

from active_learning.lanes import Lane
from agreement.report.records import Figure, Section
from agreement.wording import counted
from backend.desk import Desk
from backend.store.schema import tasks
from backend.store.snapshots import load_snapshot
from backend.store.votes import ballots
from backend.weak.llm_report import LlmWork, Score, judgement, score_of
from backend.weak.project_texts import people_label


class LlmLabels(Struct, frozen=True):
    work: LlmWork
    score: Score | None
    """On the audit tasks that people have answered."""


def review(desk: Desk) -> LlmLabels | None:
    """None while the labeller is off."""
    control = desk.question.control if desk.question else None
    saved = load_snapshot(desk.engine, desk.project.id, LlmWork)
    if not (saved and control and desk.service.llm_url and desk.settings.llm_model):
        return None
    work = saved.body
    opinions = work.on_audit if work.labels == control.labels else {}
    found = list(
        ballots(desk.mirror, tasks.c.lane == Lane.AUDIT, tasks.c.answered_by > 0, tasks.c.content.in_(opinions))
    )
    pairs = {
        reading.content: (label, opinions[reading.content])
        for ballot, reading in zip(found, desk.mirror.read([ballot.task for ballot in found]), strict=True)
        if reading and reading.content in opinions and (label := people_label(ballot, control)) is not None
    }
    return LlmLabels(work, score_of("audit", list(pairs.values())) if pairs else None)


def section(found: LlmLabels, desk: Desk, *, private: bool) -> Section:
    work, score = found.work, found.score
    paragraphs = [
        f"{work.model} has labelled {counted(work.labelled, 'text')}. Its labels only train the small model: they are "
        "in no test set, no export and no figure about people."
    ]
    if any(work.review.values()):
        paragraphs.append(
            f"Waiting for people, who get some at the front of each batch: "
            f"{work.review['conflicting']:,} on which its two runs conflict, "
            f"{work.review['unsure']:,} of which it is unsure, and a random {work.review['sample']:,}."
        )
    figures: tuple[Figure, ...] = ()
    if score:
        paragraphs.append(f"It is scored on {counted(score.accuracy.n, 'audit task')} that people answered blind.")
        figures = (
            Figure("Cohen's kappa, LLM against people", score.cohen_kappa),
            Figure("LLM accuracy", score.accuracy, percent=True),
            Figure("Where it was sure", score.accuracy_when_sure, percent=True),
        )
    advice = judgement([score] if score else []) or "It is too early to judge it. Go on labelling."
    return Section("LLM labeller", (*paragraphs, advice), figures)
