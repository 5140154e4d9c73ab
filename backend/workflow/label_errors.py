"""Likely label errors: the answers that a model which never saw them most firmly disagrees with."""

from collections import Counter, defaultdict
from itertools import islice

import numpy as np
from msgspec import Struct, structs
from sqlalchemy import ColumnElement, select

from active_learning.classifier import Classifier
from active_learning.label_errors import WORTH_A_LOOK, doubt, opinions
from agreement.report.records import Link, Section
from agreement.wording import counted, number
from backend.desk import Desk
from backend.learning.learner import Learner
from backend.store.calls import Reason, called_for, has_verdict, record_calls, unmet_calls
from backend.store.schema import answers, calls, tasks
from backend.store.snapshots import load_snapshot
from backend.store.votes import OF_TASK, answered_by_at_least, counts
from backend.workflow.audit import read_audit, remember_listed, unclear_labels
from backend.workflow.gold import NO_MODEL
from backend.workflow.reach import check_can_serve_blind
from ls_bridge.errors import InputError

FEWEST_LABELS = 50
_FEWEST_OF_A_LABEL = 4
_MOST_LISTED = 5000
_ROWS_SHOWN = 50
_EXCERPT = 80
_TITLE = "Likely label errors"


class Suspect(Struct, frozen=True, gc=False):
    task: int
    given: str
    proposed: str
    confidence: float
    """From 0.5 to 1, how firmly the model doubts `given`. It ranks, and is no probability."""
    is_test: bool


class LabelErrors(Struct, frozen=True):
    suspects: tuple[Suspect, ...] = ()
    """Test-set items first, then the most confident."""
    checked: int = 0
    """How many answered tasks the model has looked at."""
    waiting: int = 0
    """Tasks that were sent back and have not been answered again."""


def review(desk: Desk) -> LabelErrors:
    """The latest snapshot, less the tasks that have been settled, sent back or corrected since."""
    saved = load_snapshot(desk.engine, desk.project.id, LabelErrors)
    found = saved.body if saved else LabelErrors()
    votes = _votes(desk, tasks.c.id.in_([one.task for one in found.suspects]), ~_is_dealt_with(desk))
    labels = {task: given for (task, _), given in votes.items()}
    standing = (one for one in found.suspects if {one.given, one.proposed} & {*labels.get(one.task, ())} == {one.given})
    with desk.engine.connect() as connection:
        waiting = connection.execute(unmet_calls(desk.project).where(calls.c.reason == Reason.SUSPECT)).all()
    return structs.replace(found, suspects=tuple(standing), waiting=len(waiting))


def section(found: LabelErrors, desk: Desk, *, private: bool, most: int | None = None) -> Section:
    if desk.control is None:
        return Section(_TITLE, (f"{NO_MODEL}, so nothing checks the answers. See the disagreements instead.",))
    paragraphs = []
    if found.waiting:
        paragraphs.append(
            f"Sent back and waiting for someone who has not answered them yet: {counted(found.waiting, 'task')}. "
            "Where that answer differs, the task goes to the Disagreements tab."
        )
    if not found.checked:
        paragraphs.append(
            f"The model looks for errors once it has learnt from {FEWEST_LABELS} labels. Go on labelling."
        )
    elif not found.suspects:
        paragraphs.append(f"Of {counted(found.checked, 'answered task')}, the model firmly doubts no more. Go on.")
    else:
        tests = sum(one.is_test for one in found.suspects)
        first = f" The test set has {tests:,} of them, which come first: they distort every figure." if tests else ""
        paragraphs += [
            f"The model firmly disagrees with {len(found.suspects):,} of {counted(found.checked, 'answered task')}, "
            f"each judged without having learnt from it.{first} Some will be the model's own mistakes.",
            f"Have another person answer them blind: `labelproof errors --project {desk.project.id} --recheck`.",
        ]
    shown = found.suspects[: most or _ROWS_SHOWN] if private else ()
    page = desk.mirror.find(tasks.c.id.in_([one.task for one in shown]))
    texts = {task.id: reading.text for task, reading in zip(page, desk.mirror.read(page), strict=True) if reading}
    rows = tuple(
        (
            Link(f"{one.task}{' (test)' if one.is_test else ''}", desk.task_url(one.task)),
            _excerpt(texts.get(one.task, "")),
            one.given,
            one.proposed,
            number(one.confidence),
        )
        for one in shown
    )
    if 0 < len(rows) < len(found.suspects):
        paragraphs.append(f"The first {len(rows)} are below.")
    header = ("Task", "Text", "Answer", "The model says", "Doubt") if rows else ()
    return Section(_TITLE, tuple(paragraphs), header=header, rows=rows)


def recheck(desk: Desk, most: int | None = None) -> int:
    """Ask for one more answer, blind, on the first `most` likely errors or on all. Gives how many were sent."""
    if most is not None and most < 1:
        raise InputError("Recheck at least one task.")
    if desk.control is None:
        raise InputError(f"{NO_MODEL}, so it lists no likely errors.")
    check_can_serve_blind(desk.stored.state, "A recheck")
    chosen = [one.task for one in islice(review(desk).suspects, most)]
    query = select(tasks.c.id, tasks.c.answered_by + 1).where(desk.mirror.in_project, tasks.c.id.in_(chosen))
    with desk.engine.connect() as connection:
        wanted = dict(connection.execute(query).all())
    record_calls(desk.engine, desk.project, Reason.SUSPECT, wanted)
    desk.wake_worker()
    return len(wanted)


def measure(desk: Desk, learner: Learner, model: Classifier) -> LabelErrors:
    """Judge each training label by the others, and each audit answer by the current model."""
    contents, examples = learner.examples()
    if len(contents) < FEWEST_LABELS:
        return LabelErrors()
    labels, pool = learner.labels, learner.pool
    tests = sorted(pool.items.among(read_audit(desk).now) - set(contents))
    row_of = {content: row for row, content in enumerate([*contents, *tests])}
    place = {label: index for index, label in enumerate(labels)}
    votes = {key: given for key, given in _votes(desk).items() if key[1] in row_of and given.keys() <= place.keys()}
    if not votes:
        return LabelErrors()
    rows = np.array([row_of[content] for _, content in votes])
    found = opinions(pool.names, examples, (pool.features(tests), pool.probabilities(model, tests)))[rows]
    given = np.array([place[max(of_task, key=of_task.__getitem__)] for of_task in votes.values()])
    proposed, confidence = doubt(found, given)
    # The model has no business doubting a label of which it has seen next to nothing.
    is_known = examples.targets.sum(axis=0) >= _FEWEST_OF_A_LABEL
    is_doubted = (confidence >= WORTH_A_LOOK) & (proposed == found.probabilities.argmax(axis=1)) & is_known[given]
    dealt_with, unclear, keys = _dealt_with(desk), unclear_labels(desk), list(votes)
    suspects = []
    for at in np.flatnonzero(is_doubted).tolist():
        (task, content), answer, other = keys[at], labels[given[at]], labels[proposed[at]]
        # A task marked unclear, or on which someone sides with the model, is in the Disagreements tab already.
        is_disputed = other in votes[task, content] or unclear & {answer, other}
        if task not in dealt_with and not is_disputed:
            suspects.append(Suspect(task, answer, other, float(confidence[at]), bool(rows[at] >= len(contents))))
    suspects.sort(key=lambda one: (not one.is_test, -one.confidence, one.task))
    remember_listed(desk, {one.task for one in suspects if one.is_test})
    return LabelErrors(tuple(suspects[:_MOST_LISTED]), len(votes))


def _votes(desk: Desk, *conditions: ColumnElement[bool]) -> dict[tuple[int, int], Counter[str]]:
    """The labels given, by task and content."""
    query = (
        select(answers.c.task, tasks.c.content, answers.c.label)
        .join(tasks, OF_TASK)
        .where(counts(desk.project), answers.c.label.is_not(None), *conditions)
        .order_by(answers.c.task, answers.c.annotation)
    )
    votes: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    with desk.engine.connect() as connection:
        for task, content, label in connection.execute(query):
            votes[task, content][label] += 1
    return votes


def _dealt_with(desk: Desk) -> set[int]:
    return set(desk.mirror.ids(answered_by_at_least(1), _is_dealt_with(desk)))


def _is_dealt_with(desk: Desk) -> ColumnElement[bool]:
    return has_verdict(desk.project) | called_for(desk.project, Reason.SUSPECT)


def _excerpt(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _EXCERPT else f"{line[: _EXCERPT - 1]}…"
