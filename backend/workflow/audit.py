"""People's answers on the audit tasks, as they stand and as they stood before the model had any rechecked."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import and_, or_, select

from active_learning.lanes import Lane
from agreement.task_votes import labels_named
from backend.desk import Desk
from backend.store.calls import Reason, calls_of
from backend.store.rows import Role
from backend.store.schema import answers, calls, tasks
from backend.store.snapshots import load_snapshot, save_snapshot
from backend.store.votes import OF_TASK, counts


class Answer(NamedTuple):
    task: int
    content: int
    annotation: int
    annotator: int | None
    label: str
    is_verdict: bool
    updated: float


class ListedTests(Struct, frozen=True):
    """The answers of each audit task when it was first listed as a likely error. People may edit them after."""

    answers: tuple[Answer, ...] = ()


@dataclass(frozen=True, slots=True)
class Item:
    """An audit task and its copies."""

    task: int
    votes: dict[int | None, str]
    """Each annotator's latest."""
    verdict: Answer | None

    def credit(self, label: str) -> float:
        """How right a label is: by the verdict, or else by the share of the votes that it matches."""
        return float(label == self.verdict.label) if self.verdict else self.share(label)

    def share(self, label: str) -> float:
        return sum(vote == label for vote in self.votes.values()) / len(self.votes)

    @property
    def agreement(self) -> float:
        """The share of pairs of votes that match."""
        pairs = len(self.votes) * (len(self.votes) - 1)
        return sum(same * (same - 1) for same in Counter(self.votes.values()).values()) / pairs


@dataclass(frozen=True, slots=True)
class Audit:
    """Items by their content."""

    now: dict[int, Item]
    unprompted: dict[int, Item]
    """Only the model's mistakes get rechecked, so `now` flatters it and this does not."""


def read_audit(desk: Desk) -> Audit:
    given, listed = _answers(desk), _listed(desk)
    recheck_votes, called, void_before = _calls(desk)
    live = {(answer.task, answer.content) for answer in given}
    first = {one.annotation: one for one in listed if one[:2] in live and one.updated >= void_before.get(one.task, 0)}
    doubted = called | {one.task for one in first.values()}
    unprompted = {
        answer.annotation: answer
        for answer in given
        if answer.annotation not in recheck_votes and not (answer.is_verdict and answer.task in doubted)
    }
    return Audit(_items(given), _items((unprompted | first).values()))


def remember_listed(desk: Desk, task_ids: Collection[int]) -> None:
    """Note the answers that these audit tasks have, before anyone learns that the model doubts them."""
    listed = _listed(desk)
    known = {answer[:2] for answer in listed}
    if new := [answer for answer in _answers(desk) if answer.task in task_ids and answer[:2] not in known]:
        save_snapshot(desk.engine, desk.project.id, ListedTests((*listed, *new)))


def unclear_labels(desk: Desk) -> frozenset[str]:
    """Those of the control whose answers fill the `label` column."""
    control = desk.mirror.rows.main_control
    return labels_named(control, desk.choices.unclear_label) if control else frozenset()


def _listed(desk: Desk) -> tuple[Answer, ...]:
    saved = load_snapshot(desk.engine, desk.project.id, ListedTests)
    return saved.body.answers if saved else ()


def _answers(desk: Desk) -> list[Answer]:
    # An answer that began as a suggestion, or was made in bulk from one, may be a model's.
    by_hand = and_(~answers.c.shown, or_(answers.c.is_at_work, answers.c.annotator.is_(None)))
    labels = desk.control.labels if desk.control else ()
    about = (answers.c.task, tasks.c.content, answers.c.annotation, answers.c.annotator, answers.c.label)
    query = (
        select(*about, answers.c.role == Role.VERDICT, answers.c.updated)
        .join(tasks, OF_TASK)
        .where(counts(desk.project), tasks.c.lane == Lane.AUDIT, by_hand, answers.c.label.in_(labels))
    )
    with desk.engine.connect() as connection:
        return list(map(Answer._make, connection.execute(query)))


def _calls(desk: Desk) -> tuple[set[int], set[int], dict[int, float]]:
    """The answers that a recheck asked for, the rechecked tasks, and when a task's rule was replaced."""
    query = (
        select(calls.c.task, calls.c.reason, calls.c.answers, calls.c.void_before)
        .add_columns(answers.c.annotation)
        .select_from(calls.join(tasks, calls_of(desk.project)).join(answers, OF_TASK))
        .where(tasks.c.lane == Lane.AUDIT, answers.c.role != Role.SKIP)
        .order_by(answers.c.time, answers.c.annotation)
    )
    with desk.engine.connect() as connection:
        rows = connection.execute(query).all()
    asked_for: set[int] = set()
    seen: Counter[int] = Counter()
    # A recheck asks for one more person. Counting people needs no clock that we share with Label Studio.
    for row in (row for row in rows if row.reason == Reason.SUSPECT):
        seen[row.task] += 1
        if seen[row.task] >= row.answers:
            asked_for.add(row.annotation)
    return asked_for, set(seen), {row.task: row.void_before for row in rows if row.void_before}


def _items(given: Iterable[Answer]) -> dict[int, Item]:
    by_content = defaultdict(list)
    for answer in sorted(given, key=lambda answer: answer.updated):
        by_content[answer.content].append(answer)
    return {
        content: Item(
            min(answer.task for answer in of_text),
            {answer.annotator: answer.label for answer in of_text if not answer.is_verdict},
            next((answer for answer in reversed(of_text) if answer.is_verdict), None),
        )
        for content, of_text in by_content.items()
    }
