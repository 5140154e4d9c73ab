"""Keeping the snapshots that need the model up to date: its guesses, the likely errors and the learning curve."""

import hashlib
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from filelock import Timeout
from msgspec import Struct
from sqlalchemy import case, func, select

from active_learning.text import Encoder
from backend.chores import MANY_ANSWERS, turn_to_fit
from backend.desk import Desk
from backend.learning.learner import Learner
from backend.store.models import Model, load_model, model_facts
from backend.store.projects import raise_revision
from backend.store.rows import Role
from backend.store.schema import answers, tasks
from backend.store.snapshots import load_snapshot, save_snapshot
from backend.store.votes import counts
from backend.weak.kept import KeptTutor
from backend.workflow import label_errors, learning_curve
from backend.workflow.audit import read_audit
from backend.workflow.gold import AuditGuesses


class _Part(NamedTuple):
    make: Callable[[Desk, Learner, Model], Struct]
    growth: float
    """The share by which the number of answers must change for the part to be made before `patience` is over."""
    patience: float
    """Seconds after which any change will do."""


class _Made(Struct, frozen=True):
    basis: str
    answers: int
    time: float
    seconds: float


class Refreshed(Struct, frozen=True):
    parts: dict[str, _Made] = {}


def _guesses(desk: Desk, learner: Learner, model: Model) -> AuditGuesses:
    audit, labels = read_audit(desk), learner.labels
    contents = sorted(learner.pool.items.among(audit.now))
    best = learner.pool.probabilities(learner.question.classifier(model.heads), contents).argmax(axis=1)
    return AuditGuesses({content: labels[place] for content, place in zip(contents, best, strict=True)})


_PARTS = {
    "gold": _Part(_guesses, 0, 0),
    "errors": _Part(
        lambda desk, learner, model: label_errors.measure(desk, learner, learner.question.classifier(model.heads)),
        0.02,
        60,
    ),
    "curve": _Part(lambda desk, learner, _: learning_curve.measure(desk, learner), 0.05, 300),
}
PARTS = tuple(_PARTS)
_REST = 10 * len(_PARTS)
"""A part rests for so many times as long as it took, so that together they take a tenth of the worker's time."""


def refresh(desk: Desk, encoder: Encoder, encoder_key: str) -> bool:
    """Make the snapshots that are due, and tell whether any changed. Call it as often as you like."""
    now, made = time.time(), _made(desk)
    ages = {name: abs(now - last.time) for name, last in made.items()}
    rested = [name for name in _PARTS if name not in made or ages[name] >= _REST * made[name].seconds]
    if not (rested and desk.control and desk.stored.state.position.is_whole):
        return False
    basis, size = _basis(desk)

    def is_due(name: str) -> bool:
        if (last := made.get(name)) is None:
            return True
        has_grown = abs(size - last.answers) >= _PARTS[name].growth * last.answers
        return last.basis != basis and (has_grown or ages[name] >= _PARTS[name].patience)

    try:
        # A command that is doing the work need not be waited for.
        with desk.folder.lock(f"refresh-{desk.project.id}").acquire(timeout=0):
            return _make(desk, list(filter(is_due, rested)), encoder, encoder_key)
    except Timeout:
        return False


def stale_parts(desk: Desk, wanted: tuple[str, ...] = PARTS) -> list[str]:
    """Which of these snapshots anything has changed for."""
    made, (basis, _) = _made(desk), _basis(desk)
    return [name for name in wanted if desk.control and (name not in made or made[name].basis != basis)]


def left_to_the_worker(desk: Desk, stale: Sequence[str]) -> float | None:
    """When the oldest of these snapshots was made, if a command had better use them as they are.

    On a large project they take minutes, and the next answer would make them stale again.
    """
    made = _made(desk)
    are_large = all(name in made and made[name].answers > MANY_ANSWERS for name in stale)
    if stale and are_large and desk.stored.state.connected and desk.folder.is_served():
        return min(made[name].time for name in stale)
    return None


def refresh_now(desk: Desk, encoder: Encoder, encoder_key: str, wanted: tuple[str, ...] = PARTS) -> None:
    """For a command. With no backend running, it first does the worker's encoding and training."""
    with desk.folder.lock(f"refresh-{desk.project.id}"):
        if desk.question and not desk.folder.is_served():
            tutor = KeptTutor(desk.mirror, desk.question.single.labels) if desk.question.single else None
            learner = Learner(desk.mirror, desk.question, desk.settings, encoder, encoder_key, tutor)
            for page in desk.mirror.pages(tasks.c.answered_by > 0, ~learner.has_vector):
                learner.read(page)
            if not _is_model_current(desk, learner, encoder_key):
                learner.current_model(wait=True)
        _make(desk, stale_parts(desk, wanted), encoder, encoder_key)


def _is_model_current(desk: Desk, learner: Learner, encoder_key: str) -> bool:
    facts = model_facts(desk.engine, desk.project.id)
    if facts is None or facts.basis != learner.question.basis(encoder_key):
        return False
    with desk.engine.connect() as connection:
        latest = connection.scalar(select(func.max(answers.c.updated)).where(counts(desk.project)))
    return facts.time >= (latest or 0)


def _make(desk: Desk, names: list[str], encoder: Encoder, encoder_key: str) -> bool:
    if not names or desk.question is None or desk.control is None:
        return False
    began, (basis, size) = time.monotonic(), _basis(desk)
    model = load_model(desk.engine, desk.project.id, desk.question.basis(encoder_key))
    if model is None or desk.control.name not in model.heads.of:
        return False
    learner = Learner(desk.mirror, desk.question, desk.settings, encoder, encoder_key)
    # Encoding is the round's job. What it has yet to encode is left out, and taken in at the next turn.
    if learner.unencoded(1, answered=True):
        basis = ""
    made, has_changed = _made(desk), False
    for name in names:
        with turn_to_fit(size):
            body = _PARTS[name].make(desk, learner, model)
        before = load_snapshot(desk.engine, desk.project.id, type(body))
        if before is None or before.body != body:
            save_snapshot(desk.engine, desk.project.id, body)
            has_changed = True
        made[name], began = _Made(basis, size, time.time(), time.monotonic() - began), time.monotonic()
        save_snapshot(desk.engine, desk.project.id, Refreshed(made))
    if has_changed:
        with desk.engine.begin() as connection:
            raise_revision(connection, desk.project.id)
    return has_changed


def _made(desk: Desk) -> dict[str, _Made]:
    saved = load_snapshot(desk.engine, desk.project.id, Refreshed)
    return saved.body.parts if saved else {}


def _basis(desk: Desk) -> tuple[str, int]:
    """A name for all that the snapshots depend on, and the number of answers."""
    verdicts = func.count(case((answers.c.role == Role.VERDICT, 1)))
    query = select(func.count(), verdicts, func.sum(answers.c.annotation), func.max(answers.c.updated))
    with desk.engine.connect() as connection:
        totals = tuple(connection.execute(query.where(counts(desk.project))).one())
    parts = (totals, model_facts(desk.engine, desk.project.id), desk.project.label_config, desk.choices.unclear_label)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16], totals[0]
