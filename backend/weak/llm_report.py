"""Which texts the LLM is asked about, and how its answers compare with people's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Literal

from msgspec import Struct

from active_learning.lanes import content_of, steady_draw
from active_learning.llm.opinions import Opinion
from agreement import Estimate, cohen_kappa, proportion
from agreement.wording import counted
from backend.weak.texts import Row

_ENOUGH_TO_SCORE = 200
_FEW = 50
_GOOD_KAPPA = 0.8
_POOR_KAPPA = 0.4


class Score(Struct, frozen=True):
    """The model against people. It is no part of the agreement among people."""

    basis: Literal["audit", "other"]
    cohen_kappa: Estimate
    accuracy: Estimate
    accuracy_when_sure: Estimate
    """Where both runs were sure of one label."""


class LlmReport(Struct, frozen=True, kw_only=True):
    model: str
    source: str
    dry_run: bool
    texts: int
    """Different texts to ask about. The next three count those."""
    answered: int
    failed: int
    waiting: int
    requests_sent: int
    requests_needed: int
    requests_allowed: int
    review: dict[str, int]
    against_people: list[Score]
    problem: str | None
    advice: list[str] = []


class LlmWork(Struct, frozen=True):
    """What the labeller of a running project has done."""

    model: str
    labels: tuple[str, ...]
    labelled: int
    review: dict[str, int]
    """Of the texts that no person has answered yet."""
    on_audit: dict[int, Opinion]
    """By content. These are only ever scored."""


def texts_to_ask(rows: Sequence[Row], *, skip_labelled: bool) -> dict[int, str]:
    """By content, in a fixed random order. Texts to score on alternate with new ones, so that any cap gets both."""
    contents = [content_of(row.text) for row in rows]
    texts = {content: row.text for content, row in zip(reversed(contents), reversed(rows), strict=True)}
    audit = {content for content, row in zip(contents, rows, strict=True) if row.audit}
    labelled = {content for content, row in zip(contents, rows, strict=True) if row.label is not None}
    shuffled = sorted(texts, key=lambda content: (content not in audit, steady_draw(content), content))
    scored = [content for content in shuffled if content in labelled]
    new = [content for content in shuffled if content not in labelled and content not in audit]
    turns = [content for pair in zip_longest(scored[:_ENOUGH_TO_SCORE], new) for content in pair if content is not None]
    return {content: texts[content] for content in turns + ([] if skip_labelled else scored[_ENOUGH_TO_SCORE:])}


def scores(rows: Sequence[Row], opinions: Mapping[int, Opinion]) -> list[Score]:
    """Audit tasks are scored apart, since only they are blind and drawn at random. Copies count once."""
    labelled = {content_of(row.text): row for row in reversed(rows) if row.label is not None}
    found = []
    for audit in (True, False):
        pairs = [(row.label, opinions[key]) for key, row in labelled.items() if row.audit == audit and key in opinions]
        if pairs:
            found.append(score_of("audit" if audit else "other", pairs))
    return found


def score_of(basis: Literal["audit", "other"], pairs: Sequence[tuple[int | None, Opinion]]) -> Score:
    """From people's label and the model's opinion for each text."""
    sure = [(label, opinion) for label, opinion in pairs if not (opinion.unsure or opinion.conflicting)]
    kappa = cohen_kappa([label for label, _ in pairs], [opinion.label for _, opinion in pairs])
    return Score(basis, kappa, _accuracy(pairs), _accuracy(sure))


def review_counts(opinions: Mapping[int, Opinion]) -> dict[str, int]:
    counts: Counter[str | None] = Counter(opinion.review(content) for content, opinion in opinions.items())
    return {reason: counts[reason] for reason in ("conflicting", "unsure", "sample")}


def advice(report: LlmReport) -> list[str]:
    found = []
    if (short := report.requests_needed - report.requests_allowed) > 0:
        found.append(f"The cap leaves out {counted(short, 'request')}. To make them, raise `llm_max_requests`.")
    if report.failed:
        found.append(
            f"{counted(report.failed, 'text')} got no usable reply. Run again to retry, or give them to people."
        )
    if report.dry_run or not report.answered:
        return found
    too_few = f"Before you rely on these labels, score the model on {_FEW} or more texts that people labelled."
    return [*found, judgement(report.against_people) or too_few]


def judgement(found: Sequence[Score]) -> str | None:
    """None while too few texts are scored."""
    kappa = next((score.cohen_kappa for score in found if score.cohen_kappa.n >= _FEW), None)
    if kappa is None or kappa.low is None or kappa.high is None or kappa.value is None:
        return None
    if kappa.value < _POOR_KAPPA:
        return "The model agrees poorly with people. Don't use its labels: improve the guidelines, or change model."
    if kappa.low < _GOOD_KAPPA:
        return "Its labels can start a model off, but are not shown to replace people's. Review the marked ones."
    return "The model agrees well with people. Review the marked texts, and use the rest for training."


def _accuracy(pairs: Sequence[tuple[int | None, Opinion]]) -> Estimate:
    right = sum(label == opinion.label for label, opinion in pairs)
    return proportion(right, len(pairs), empty_reason="The model was sure of none.")
