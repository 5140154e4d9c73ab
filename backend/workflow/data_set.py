"""The final data set: which tasks are in it, on which side of the split, and what is left out."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec
from sqlalchemy import ColumnElement, select

from active_learning.lanes import Lane
from agreement.wording import ago, counted, listed
from backend.desk import Desk
from backend.status import STALE_SECONDS
from backend.store.guidelines import load_versions, version_at
from backend.store.schema import tasks
from backend.workflow.final_labels import FinalAnswer, FinalLabel, Source, Status, final_labels
from ls_bridge.columns import PREFIX
from ls_bridge.errors import InputError
from ls_bridge.records import ResultItem
from ls_bridge.sync import PAGE_SIZE

if TYPE_CHECKING:
    from backend.learning.stored_model import StoredModel

_DOUBTS = {
    Status.TIE: "tied",
    Status.UNCLEAR: "marked unclear",
    Status.DISPUTED: "disputed",
    Status.DISCOUNTED: "only accepted by someone who was rubber-stamping",
}


class Omission(StrEnum):
    UNANSWERED = "that nobody has answered"
    VOID = "with no answer that counts (a missed canary, an old rule or an empty answer)"
    COPY = "with the same text as a test task"
    RESERVED = "set aside for the test set, which no model labels"


class Entry(msgspec.Struct, frozen=True, gc=False):
    task: int
    data: dict[str, Any]
    answers: dict[str, FinalAnswer]
    source: Source
    status: Status
    confidence: float
    annotators: Sequence[str] = ()
    reviewer: str | None = None
    guideline_version: int | None = None
    assisted: bool = False
    split: str = "train"

    @property
    def result(self) -> list[ResultItem]:
        return [item for answer in self.answers.values() for item in answer.items]


class _Data(msgspec.Struct):
    data: dict[str, msgspec.Raw]


class DataSet:
    """Making one raises InputError if there is nothing to export. `notes` are complete once `entries` has ended."""

    def __init__(self, desk: Desk, *, model_labels: bool = False) -> None:
        if not desk.stored.state.position.is_whole and not desk.stored.state.synced_at:
            raise InputError("The project's tasks have not been read yet. Run `labelproof serve`, and try again.")
        if not model_labels and not desk.mirror.tally.answered:
            raise InputError(f"Nobody has answered a task of project {desk.project.id} yet, so there is no data set.")
        self.model: StoredModel | None = None
        if model_labels:
            from backend.learning import stored_model

            self.model = stored_model.StoredModel(desk)
        self.controls = [control.name for control in desk.mirror.rows.config.controls]
        self._desk = desk
        self._wanted: list[ColumnElement[bool]] = [] if model_labels else [tasks.c.answered_by > 0]
        self._written: Counter[tuple[Source, Status, str]] = Counter()
        self._left_out: Counter[Omission] = Counter()

    def fields(self) -> list[str]:
        """The keys of the tasks' own data, in order of appearance."""
        decode, keys = msgspec.json.Decoder(_Data).decode, dict[str, Any]()
        query = select(tasks.c.body).where(self._desk.mirror.in_project, *self._wanted).order_by(tasks.c.id)
        with self._desk.engine.connect() as connection:
            for body in connection.scalars(query.execution_options(yield_per=PAGE_SIZE)):
                keys.update(decode(body).data)
        return [key for key in keys if not key.startswith(PREFIX)]

    def entries(self) -> Iterator[Entry]:
        desk = self._desk
        self._written.clear()
        tally = desk.mirror.tally
        self._left_out = Counter({Omission.UNANSWERED: 0 if self.model else tally.tasks - tally.answered})
        copies = self._sharing_a_text(tasks.c.answered_by > 0)
        reserved = self._sharing_a_text() if self.model else set()
        versions = load_versions(desk.engine, desk.project)
        stream = final_labels(desk.mirror, desk.choices.unclear_label, *self._wanted)
        while page := list(islice(stream, PAGE_SIZE)):
            guessed = self._guesses([one for one in page if not one.answers and one.ballot.task.id not in reserved])
            for final in page:
                ballot = final.ballot
                task, is_test = ballot.task, ballot.lane is Lane.AUDIT
                if task.id in guessed:
                    entry = guessed[task.id]
                elif not final.answers:
                    is_void = ballot.weights or ballot.verdict or task.is_labeled or not self.model
                    self._left_out[
                        Omission.RESERVED if task.id in reserved else Omission.VOID if is_void else Omission.UNANSWERED
                    ] += 1
                    continue
                elif task.id in copies and not is_test:
                    self._left_out[Omission.COPY] += 1
                    continue
                else:
                    entry = Entry(
                        task.id,
                        task.data,
                        final.answers,
                        final.source,
                        final.status,
                        round(final.confidence, 4),
                        [
                            desk.name_of(one.completed_by)
                            for one in (task.annotations if ballot.verdict else final.rests_on)
                        ],
                        desk.name_of(ballot.verdict.completed_by) if ballot.verdict else None,
                        version_at(versions, min(one.updated_at for one in final.rests_on).timestamp()),
                        any(one.id in ballot.assisted for one in final.rests_on),
                        "test" if is_test else "train",
                    )
                self._written[entry.source, entry.status, entry.split] += 1
                yield entry

    def notes(self, now: float | None = None) -> list[str]:
        """What was written, what was left out, and how old it is, for the lead."""
        totals: Counter[str] = Counter()
        for kinds, count in self._written.items():
            totals.update(dict.fromkeys(kinds, count))
        sources = listed([f"{totals[source]:,} {source}" for source in Source if totals[source]])
        notes = [f"{counted(self._written.total(), 'task')}: {totals['train']:,} train and {totals['test']:,} test."]
        notes += [f"Sources: {sources}."] * bool(sources)
        if doubts := [f"{totals[status]:,} {words}" for status, words in _DOUBTS.items() if totals[status]]:
            in_test = sum(n for (_, status, split), n in self._written.items() if split == "test" and status in _DOUBTS)
            notes.append(
                f"Not settled: {listed(doubts)}; {in_test:,} of them in the test set. The field `status` marks them, "
                "and a reviewer's verdict settles them."
            )
        notes += [f"Left out: {counted(count, 'task')} {why}." for why, count in self._left_out.items() if count]
        return [*notes, self._age(now or time.time())]

    def _age(self, now: float) -> str:
        state = self._desk.stored.state
        seconds = now - (state.synced_at or now)
        age = f"Label Studio was last read {ago(seconds)}."
        if not state.position.is_whole:
            return f"{age} Not all of its tasks have been read, so export again when `labelproof serve` has caught up."
        if seconds > STALE_SECONDS or not state.connected:
            return (
                f"{age} Later answers are missing: run `labelproof serve` with the project connected, and export again."
            )
        return age

    def _sharing_a_text(self, *conditions: ColumnElement[bool]) -> set[int]:
        """The audit tasks that meet the conditions, and their copies."""
        in_project = self._desk.mirror.in_project
        audited = select(tasks.c.content).where(in_project, tasks.c.lane == Lane.AUDIT, *conditions).correlate(None)
        with self._desk.engine.connect() as connection:
            return set(connection.scalars(select(tasks.c.id).where(in_project, tasks.c.content.in_(audited))))

    def _guesses(self, page: Sequence[FinalLabel]) -> dict[int, Entry]:
        if self.model is None:
            return {}
        readings = self._desk.mirror.read([one.ballot.task for one in page])
        read = [(one.ballot.task, reading) for one, reading in zip(page, readings, strict=True) if reading]
        proposals = self.model.predict(
            [one.text for _, one in read], [one.tagged for _, one in read], [one.content for _, one in read]
        )
        found = {}
        for (task, _), proposal in zip(read, proposals, strict=True):
            if proposal and (answers := self.model.answers(proposal, f"model-{task.id}-")):
                confidence = round(math.prod(answer.confidence for answer in answers.values()), 4)
                found[task.id] = Entry(task.id, task.data, answers, Source.MODEL, Status.OK, confidence)
        return found
