"""Keeping the reviewer's tabs, and all our columns, in step with the answers."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import func, select

from backend.data_manager.columns import Cells, Columns
from backend.data_manager.marks import marks
from backend.data_manager.tabs import DISAGREEMENTS, LIKELY_ERRORS, OurTab, keep_tabs
from backend.settings import Choices
from backend.store.calls import Reason, called_for, has_verdict, unmet_calls
from backend.store.changes import Changes
from backend.store.mirror import Mirror
from backend.store.projects import StoredProject, raise_revision
from backend.store.schema import answers, snapshots, tasks
from backend.store.snapshots import load_snapshot, save_snapshot
from backend.store.votes import OF_TASK, counts
from backend.workflow.adjudication import Waiting
from backend.workflow.disputes import Dispute, Docket
from backend.workflow.label_errors import LabelErrors
from ls_bridge.client import Client
from ls_bridge.columns import AGREEMENT, GIVEN, PROPOSED, SUSPICION, VOTES
from ls_bridge.errors import ServerError

_READING_SECONDS = 0.5
_WRITING_SECONDS = 1
_REST_FACTOR = 4
_RETRY_SECONDS = 600
_CHECK_TABS_EVERY = 60
_MOST_SUSPECTS = 500


class _Row(NamedTuple):
    task: int
    annotation: int
    cells: Cells


class ReviewTabs:
    def __init__(self, client: Client, mirror: Mirror) -> None:
        self._client = client
        self._mirror = mirror
        self._columns = Columns(client, mirror)
        self._docket: Docket | None = None
        self._contents: dict[OurTab, list[int]] = {}
        self._called: set[int] | None = None
        self._done: object = None
        self._shown: object = None
        self._rest_until = self._refused_at = self._checked_at = -math.inf
        self._refusal: str | None = None
        self._tab_refusal: str | None = None

    @property
    def problem(self) -> str | None:
        return " ".join(filter(None, [self._refusal, self._tab_refusal])) or None

    def run(self, stored: StoredProject, choices: Choices) -> bool:
        """Do a little of what has become due, and tell whether work is left."""
        if not stored.state.position.is_whole:  # a task that we have reopened may still look finished
            return False
        if time.monotonic() - self._refused_at > _RETRY_SECONDS:
            self._refusal = None
        state = (stored.revision, choices, self._refusal is None, self._quiet_changes())
        is_left = state != self._done
        if is_left:
            if time.monotonic() < self._rest_until:
                return True
            self._contents = {}
            is_left = self._update(choices)
            self._done = None if is_left else state
        self._show(columns=choices.columns and self._refusal is None)
        return is_left

    def _quiet_changes(self) -> object:
        """What can change the tabs and yet raises no revision: tasks reopened or released, and a new snapshot."""
        mirror = self._mirror
        reopened = select(func.count(), func.sum(tasks.c.id)).where(
            mirror.in_project, tasks.c.is_open, tasks.c.answered_by > 0
        )
        errors = select(snapshots.c.time).where(
            snapshots.c.project == mirror.project.id, snapshots.c.name == LabelErrors.__name__
        )
        with mirror.engine.connect() as connection:
            return tuple(connection.execute(reopened).one()), connection.scalar(errors)

    def _update(self, choices: Choices) -> bool:
        mirror, started = self._mirror, time.monotonic()
        if self._docket is None or self._docket.unclear_label != choices.unclear_label:
            self._docket = Docket(mirror, choices.unclear_label)
        if self._docket.refresh(_READING_SECONDS):
            return True
        just_called = self._just_called()
        disputes = [dispute for dispute in self._docket.disputes if dispute.task not in just_called]
        rows = {DISAGREEMENTS: list(_disagreements(disputes)), LIKELY_ERRORS: list(_likely_errors(mirror))}
        wanted: dict[int, dict[str, str]] = defaultdict(dict)
        if choices.columns:
            for task, cells in [
                *((row.task, row.cells) for own in rows.values() for row in own),
                *marks(mirror).items(),
            ]:
                wanted[task] |= cells
        waiting, kept = Waiting.of(disputes), load_snapshot(mirror.engine, mirror.project.id, Waiting)
        if kept is None or kept.body != waiting:
            save_snapshot(mirror.engine, mirror.project.id, waiting)
            if kept or waiting.total:
                self._alter_panel()
        rest = _REST_FACTOR * (time.monotonic() - started)
        is_left = self._refusal is None and self._write(wanted)
        self._rest_until = time.monotonic() + rest
        # A tab need not wait for a long backlog of cells, but it must wait for its first.
        self._contents = {
            tab: [row.annotation for row in own]
            for tab, own in rows.items()
            if not (is_left and choices.columns and own) or self._has_cell(own[0].task, tab.columns[0])
        }
        return is_left or bool(just_called)

    def _just_called(self) -> set[int]:
        """The queue gets one round to reopen a task, so that its cells are not written only to be blanked."""
        with self._mirror.engine.connect() as connection:
            called = set(connection.scalars(unmet_calls(self._mirror.project)))
        known, self._called = self._called, called
        return set() if known is None else called - known

    def _has_cell(self, task_id: int, column: str) -> bool:
        return any(task.data.get(column) for task in self._mirror.find(tasks.c.id == task_id))

    def _write(self, wanted: dict[int, dict[str, str]]) -> bool:
        try:
            return self._columns.keep(wanted, _WRITING_SECONDS)
        except ServerError as error:
            if error.status is None:
                raise
            self._refused_at = time.monotonic()
            self._refusal = (
                "Columns can't be written, so the tabs have none, and only `labelproof export` drops what is no vote. "
                f"{error}"
            )
            return False

    def _show(self, *, columns: bool) -> None:
        if not self._contents:
            return
        # A tab that filters on a column follows its tasks by itself.
        shown = {tab: bool(ids) if columns else ids for tab, ids in self._contents.items()}, columns
        if shown == self._shown and time.monotonic() - self._checked_at < _CHECK_TABS_EVERY:
            return
        project = self._mirror.project
        try:
            if keep_tabs(
                self._client, project.id, Changes(self._mirror.engine, project.uid), self._contents, columns=columns
            ):
                self._alter_panel()
            self._tab_refusal = None
        except ServerError as error:
            if error.status is None:
                raise
            self._tab_refusal = f"The reviewer's tabs can't be saved. {error}"
        self._shown, self._checked_at = shown, time.monotonic()

    def _alter_panel(self) -> None:
        with self._mirror.engine.begin() as connection:
            raise_revision(connection, self._mirror.project.id)


def _disagreements(disputes: Sequence[Dispute]) -> Iterator[_Row]:
    for dispute in disputes:
        # Figures of one width sort rightly as text, and "none" comes after them.
        agreement = "none" if dispute.agreement is None else f"{min(dispute.agreement, 0.99):.2f}"
        yield _Row(dispute.task, dispute.annotation, {AGREEMENT: agreement, VOTES: dispute.votes})


def _likely_errors(mirror: Mirror) -> Iterator[_Row]:
    project, control = mirror.project, mirror.rows.main_control
    found = load_snapshot(mirror.engine, project.id, LabelErrors)
    if found is None or control is None:
        return
    suspects = found.body.suspects[:_MOST_SUSPECTS]
    query = (
        select(answers.c.task, func.min(answers.c.annotation))
        .join(tasks, OF_TASK)
        .where(counts(project), answers.c.task.in_([suspect.task for suspect in suspects]))
        .where(~tasks.c.is_open, ~has_verdict(project), ~called_for(project, Reason.SUSPECT))
        .group_by(answers.c.task)
    )
    with mirror.engine.connect() as connection:
        annotation = dict(connection.execute(query).all())
    caption = {choice.label: choice.caption for choice in control.choices}
    for suspect in (one for one in suspects if one.task in annotation):
        # Coarse steps spare most writes after a retraining. Sorted backwards as text, the test set comes first.
        suspicion = f"{'test set' if suspect.is_test else 'other'}: {round(suspect.confidence * 20) / 20:.2f}"
        given, proposed = (caption.get(label, label) for label in (suspect.given, suspect.proposed))
        yield _Row(suspect.task, annotation[suspect.task], {SUSPICION: suspicion, GIVEN: given, PROPOSED: proposed})
