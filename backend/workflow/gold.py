"""The gold set, the model's accuracy beside the human ceiling, and each annotator's score."""

import math
from collections import defaultdict
from typing import Literal

from msgspec import Struct

from active_learning.learning_curve import mean_credit
from agreement.estimate import Estimate
from agreement.report.advice import ceiling
from agreement.report.records import Figure, Section
from agreement.wording import counted, interval, number
from backend.desk import Desk
from backend.store.snapshots import load_snapshot
from backend.workflow.audit import Audit, Item, read_audit, unclear_labels

NO_MODEL = "This step covers single-choice questions only, and the project has no model for one"
_TITLE = "Gold set"
_FEWEST_TO_JUDGE = 30
_NEAR_THE_CEILING = 0.03


class AuditGuesses(Struct, frozen=True):
    """The snapshot: the current model's label for each answered audit text."""

    labels: dict[int, str]


class GoldItem(Struct, frozen=True, gc=False):
    task: int
    label: str
    source: Literal["verdict", "agreement"]


class Score(Struct, frozen=True):
    id: int
    name: str
    score: Estimate


class Gold(Struct, frozen=True, kw_only=True):
    """Copies of a text count once throughout."""

    answered: int
    items: tuple[GoldItem, ...]
    disputed: int
    """Of the answered audit tasks, those that wait for a verdict."""
    accuracy: Estimate
    """On every answered audit task: against its verdict, or else against each of its votes."""
    accuracy_before_rechecks: Estimate
    rechecked: int
    """Tasks that gained or changed an answer after the model doubted them."""
    accuracy_against_votes: Estimate
    """With no verdicts and no rechecks, which is what the ceiling bounds."""
    agreement: Estimate
    ceiling: Estimate
    is_implausible: bool
    annotators: tuple[Score, ...]
    """Private. The lowest first."""


def review(desk: Desk) -> Gold:
    audit = read_audit(desk)
    saved = load_snapshot(desk.engine, desk.project.id, AuditGuesses)
    guesses = saved.body.labels if saved else {}
    now, before = (
        [(item, guesses[content]) for content, item in items.items() if content in guesses]
        for items in (audit.now, audit.unprompted)
    )
    missing = "The model has not been tested yet." if audit.now else "No audit task has been answered yet."
    against_votes = mean_credit([item.share(guess) for item, guess in before if item.votes], missing)
    paired = [item.agreement for item in audit.unprompted.values() if len(item.votes) > 1]
    agreement = mean_credit(paired, "No audit task has two answers yet.")
    most = _ceiling(agreement, len(desk.control.labels) if desk.control else 2)
    unclear = unclear_labels(desk)
    gold = {item.task: _as_gold(item, unclear) for item in audit.now.values()}
    return Gold(
        answered=len(audit.now),
        items=tuple(item for _, item in sorted(gold.items()) if item),
        disputed=sum(not item.verdict and _is_disputed(item, unclear) for item in audit.now.values()),
        accuracy=mean_credit([item.credit(guess) for item, guess in now], missing),
        accuracy_before_rechecks=mean_credit([item.credit(guess) for item, guess in before], missing),
        rechecked=sum(item != audit.unprompted.get(content) for content, item in audit.now.items()),
        accuracy_against_votes=against_votes,
        agreement=agreement,
        ceiling=most,
        is_implausible=_is_far_above(against_votes, most),
        annotators=_scores(audit, desk),
    )


def section(found: Gold, desk: Desk, *, private: bool) -> Section:
    if desk.control is None:
        return Section(_TITLE, (f"{NO_MODEL}, so the model's accuracy is not scored.",))
    if not found.answered:
        how = "They are mixed into the queue, so go on labelling."
        if not desk.settings.audit_share:
            how = "Set audit_share above 0 to have some set aside."
        return Section(_TITLE, (f"The model is tested on audit tasks, and none has been answered yet. {how}",))
    figures = [Figure("Model accuracy", found.accuracy, percent=True)]
    if found.rechecked:
        figures = [
            Figure("Model accuracy, before rechecks", found.accuracy_before_rechecks, percent=True),
            Figure("After rechecks", found.accuracy, percent=True),
        ]
    figures.append(Figure("Human ceiling", found.ceiling, percent=True))
    paragraphs = (_make_up(found), _rechecks(found), _beside_ceiling(found), _next_step(found))
    rows = tuple(
        (one.name, f"{one.score.n:,}", number(one.score.value, True), interval(one.score, True))
        for one in (found.annotators if private else ())
    )
    header = ("Annotator", "Audit tasks", "Matches verdicts and colleagues", "95% interval") if rows else ()
    return Section(_TITLE, tuple(filter(None, paragraphs)), tuple(figures), header=header, rows=rows)


def _is_disputed(item: Item, unclear: frozenset[str]) -> bool:
    labels = set(item.votes.values())
    return len(labels) > 1 or bool(unclear & labels)


def _as_gold(item: Item, unclear: frozenset[str]) -> GoldItem | None:
    if item.verdict:
        return GoldItem(item.verdict.task, item.verdict.label, "verdict")
    if len(item.votes) < 2 or _is_disputed(item, unclear):
        return None
    return GoldItem(item.task, next(iter(item.votes.values())), "agreement")


def _ceiling(agreement: Estimate, labels: int) -> Estimate:
    value, low, high = agreement.value, agreement.low, agreement.high
    if value is None or low is None or high is None:
        return agreement
    return Estimate(ceiling(value, labels), ceiling(low, labels), ceiling(high, labels), agreement.n)


def _is_far_above(accuracy: Estimate, most: Estimate) -> bool:
    """Whether the 95% interval of the difference lies above zero."""
    if accuracy.value is None or accuracy.low is None or most.value is None or most.high is None:
        return False
    return accuracy.value - most.value > math.hypot(accuracy.value - accuracy.low, most.high - most.value)


def _scores(audit: Audit, desk: Desk) -> tuple[Score, ...]:
    credits = defaultdict(list)
    # Whoever does the rechecks gets the hardest tasks, so those answers serve as a yardstick only.
    for content, first in audit.unprompted.items():
        item = audit.now[content]
        for person, label in first.votes.items():
            others = {other: vote for other, vote in item.votes.items() if other != person}
            verdict = item.verdict if item.verdict and item.verdict.annotator != person else None
            if person is not None and (others or verdict):
                credits[person].append(Item(item.task, others, verdict).credit(label))
    scores = (Score(person, desk.name_of(person), mean_credit(of_one, "")) for person, of_one in credits.items())
    return tuple(sorted(scores, key=lambda one: (one.score.value, one.id)))


def _make_up(found: Gold) -> str:
    verdicts = sum(item.source == "verdict" for item in found.items)
    parts = (
        (len(found.items) - verdicts, "on which people agree"),
        (verdicts, "with a verdict"),
        (found.disputed, "in dispute"),
        (found.answered - len(found.items) - found.disputed, "with one answer so far"),
    )
    return (
        f"The gold set has {counted(len(found.items), 'task')}. The model learns from no audit task, and is tested on "
        f"every answered one: {', '.join(f'{size:,} {kind}' for size, kind in parts if size)}."
    )


def _rechecks(found: Gold) -> str | None:
    if not found.rechecked:
        return None
    return (
        f"People looked again at {counted(found.rechecked, 'audit task')} that the model doubted. Only its misses get "
        "that second chance, so the figure after rechecks leans in its favour. Quote both, or the one before."
    )


def _beside_ceiling(found: Gold) -> str | None:
    if found.accuracy.value is None or found.ceiling.value is None:
        return None
    agree, most = number(found.agreement.value, True), number(found.ceiling.value, True)
    words = f"Two people agree on {agree} of these tasks, so against one person's answers no model can expect"
    words += f" more than about {most}."
    against_votes = number(found.accuracy_against_votes.value, True)
    if found.is_implausible:
        return f"Warning: the accuracy is too good to be true. {words} This one scores {against_votes}."
    if against_votes != number(found.accuracy.value, True):
        words += f" This one scores {against_votes} that way; its accuracy also counts the verdicts and rechecks."
    return words


def _next_step(found: Gold) -> str:
    accuracy, most = found.accuracy_against_votes.value, found.ceiling.value
    if found.is_implausible:
        return (
            "Before you quote it, check whether the texts give the label away, whether audit answers were copied "
            "from a model, and whether the model has learnt the habits of one person who answers most tasks."
        )
    if found.answered < _FEWEST_TO_JUDGE:
        return "That is too few to judge the model. Go on labelling: audit tasks are mixed into the queue."
    if most is None:
        return "Have a second person label at the same time, so that audit tasks get two answers."
    if found.disputed:
        return f"Have a reviewer settle the {counted(found.disputed, 'disputed task')} in the Disagreements tab."
    if accuracy is not None and accuracy >= most - _NEAR_THE_CEILING and found.ceiling.n >= _FEWEST_TO_JUDGE:
        return "The model is about as good as these labels can show. Use it, or sharpen the guidelines to go further."
    return "The model has room to improve. See the learning curve for whether more labels would help."
