"""What the mirror derives from a task: its own row, and one for each answer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from functools import cached_property
from typing import Any, TypeVar
from zlib import crc32

import msgspec
from more_itertools import sliced
from msgspec import structs

from active_learning.lanes import Lane, exact_content
from agreement.edits import Edits, compare
from backend.editing.shown import suggestion_shown
from backend.learning.fields import Fetched
from backend.learning.question import Question, main_control
from backend.oversight.catching import is_caught
from backend.settings import ProjectSettings
from backend.store.ledger import Entry
from ls_bridge.columns import PREFIX
from ls_bridge.config import Control, LabellingConfig, parse_config
from ls_bridge.errors import InputError
from ls_bridge.exposure import our_rows, pilot_round, result_ids, served_blind
from ls_bridge.records import Annotation, Project, Task
from ls_bridge.results import chosen_label, latest_answers

T = TypeVar("T")

AUDIT_ANSWERS = 2
DRAWS = 2**31
_VALUES_IN_A_QUERY = 2000
_TEXT_TAGS = ("text", "hypertext", "paragraphs")
_SAVED_AGAIN = timedelta(seconds=2)

Row = dict[str, Any]
Overlaps = Mapping[tuple[int, int], int]
"""By task and annotation: the task's overlap when that annotation was given."""


class Role(StrEnum):
    VOTE = "vote"
    SKIP = "skip"
    VERDICT = "verdict"
    MISSED = "missed"
    """An accepted canary."""


def in_steps(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Runs that are short enough for an IN clause."""
    return sliced(values, _VALUES_IN_A_QUERY)


def item_key(key: str) -> int:
    return crc32(key.encode(errors="replace"))


def answered_by(task: Task) -> int:
    """How many people have answered, as Label Studio counts them towards the overlap."""
    return len({annotation.completed_by for annotation in task.annotations if not annotation.was_cancelled})


def place_in_queue(task: Task) -> float | None:
    return min((row.score or 0.0 for row in our_rows(task)), default=None)


def config_of(project: Project) -> LabellingConfig:
    with suppress(InputError):  # `status` tells of it
        return parse_config(project.label_config or "<View/>")
    return LabellingConfig((), ())


def is_in_text(control: Control) -> bool:
    """Whether its regions are spans of text, which two people can place exactly alike."""
    return bool(control.shown and control.shown.tag in _TEXT_TAGS)


@dataclass(frozen=True)
class Rows:
    project: Project
    question: Question | None
    settings: ProjectSettings
    reviewers: frozenset[int]

    @cached_property
    def config(self) -> LabellingConfig:
        return config_of(self.project)

    @cached_property
    def main_control(self) -> Control | None:
        """The control whose answers fill the `label` column."""
        return main_control(self.config, self.question)

    def of_task(self, task: Task, ledger: Mapping[str, Entry], fetched: Mapping[str, Fetched]) -> Row:
        """`ledger` holds the task's suggestions by key, oldest first."""
        reading = self.question.read(task, self.settings, fetched) if self.question else None
        pilot = pilot_round(task)
        latest = [ledger.get(key) for row in our_rows(task)[-1:] for key in result_ids(row)]
        return {
            "project": self.project.id,
            "id": task.id,
            "created": task.created_at.timestamp(),
            "is_open": not task.is_labeled,
            "is_touched": bool(task.annotations),
            "lane": Lane.PILOT if pilot else reading.lane if reading else None,
            "pilot": pilot,
            "shows_canary": any(entry and entry.lane == Lane.CANARY for entry in latest),
            "is_marked": any(key.startswith(PREFIX) and value != "" for key, value in task.data.items()),
            "content": reading.content if reading else None,
            "score": place_in_queue(task),
            "overlap": task.overlap,
            "answered_by": answered_by(task),
            "prediction_rows": len(task.predictions),
            "total_annotations": task.total_annotations,
            "total_predictions": task.total_predictions,
            "draw": exact_content(b"%d" % task.id) % DRAWS,
            "body": msgspec.json.encode(task),
        }

    def of_answers(self, task: Task, ledger: Mapping[str, Entry], overlaps: Overlaps) -> Iterator[Row]:
        given = [annotation for annotation in task.annotations if not annotation.was_cancelled]
        verdicts = [
            one
            for one in given
            if one.completed_by in self.reviewers
            and (one.items or not all(control.is_single_choice for control in self.config.controls))
            and _is_verdict(one, given, overlaps.get((task.id, one.id), task.overlap))
        ]
        for annotation in latest_answers(one for one in given if one not in verdicts):
            beside = self._beside_suggestion(task, annotation, ledger)
            is_missed = beside.get("lane") == Lane.CANARY and not beside["differs"]
            row = self._answer(task, annotation, Role.MISSED if is_missed else Role.VOTE) | beside
            yield row | {"upholds": not row["shown"] and self._matches_canary(annotation, ledger)}
        for verdict in verdicts:
            yield self._answer(task, verdict, Role.VERDICT) | {"upholds": self._matches_canary(verdict, ledger)}
        yield from (self._answer(task, one, Role.SKIP) for one in task.annotations if one.was_cancelled)

    def _answer(self, task: Task, annotation: Annotation, role: Role) -> Row:
        control = self.main_control if role is not Role.SKIP else None
        label = chosen_label(annotation.items, control) if control else None
        return {
            "project": self.project.id,
            "task": task.id,
            "annotation": annotation.id,
            "annotator": annotation.completed_by,
            "role": role,
            "time": annotation.created_at.timestamp(),
            "updated": annotation.updated_at.timestamp(),
            "seconds": annotation.lead_time if (annotation.lead_time or 0) > 0 else None,
            "is_at_work": annotation.updated_by is not None and annotation.completed_by is not None,
            "label": label and label.replace("\0", "\ufffd"),  # PostgreSQL refuses a NUL, and no config has one
            "result": self._result(annotation) if role is not Role.SKIP else None,
            "shown": False,
            "upholds": False,
            **dict.fromkeys(("differs", "lane", "confidence", "model")),
        }

    def _result(self, annotation: Annotation) -> bytes | None:
        """Without ids, so that equal answers are equal bytes."""
        if self.question is None:
            return None
        names = [kind.control.name for kind in self.question.kinds]
        ours = (item for item in annotation.items if item.get("from_name") in names)
        return msgspec.json.encode([{"from_name": item["from_name"], "value": item.get("value")} for item in ours])

    def _matches_canary(self, annotation: Annotation, ledger: Mapping[str, Entry]) -> bool:
        return any(not self._catches(annotation, entry) for entry in ledger.values() if entry.honest)

    def _catches(self, annotation: Annotation, canary: Entry) -> bool:
        assert canary.honest
        return is_caught(canary.result, canary.honest[0], annotation.items, self.config)

    def _beside_suggestion(self, task: Task, annotation: Annotation, ledger: Mapping[str, Entry]) -> Row:
        """How an answer stands to the suggestion that was on screen, or else to the one that was withheld."""
        key, shown = suggestion_shown(task, annotation, {key: entry.result for key, entry in ledger.items()})
        entry = ledger[key] if key else None
        if not shown and served_blind(task):
            entry = next((entry for entry in reversed(list(ledger.values())) if entry.withheld), None)
        suggestion = entry.result if entry else shown
        edits = compare(suggestion, annotation.items, self.config)
        if edits is None:
            return {}
        row = {"shown": bool(shown), "differs": edits.edited if shown else self._would_be_edited(edits)}
        if entry is None:
            return row
        if entry.honest:
            row["differs"] = self._catches(annotation, entry)
        return row | {"lane": entry.lane, "confidence": entry.confidence, "model": entry.model}

    def _would_be_edited(self, edits: Edits) -> bool:
        """Judged by an unaided answer. No hand draws a box just where the model did, yet it would have left that be."""
        in_text = {one.name for one in self.config.controls if is_in_text(one)}
        return any(
            (counts if name in in_text else structs.replace(counts, moved=0)).edited
            for name, counts in edits.controls.items()
        )


def _is_verdict(answer: Annotation, given: Sequence[Annotation], overlap: int) -> bool:
    """Whether a reviewer came to a task to settle it, and was not just served it like anyone else."""
    if answer.updated_by is None:  # imported
        return False
    earlier = {other.completed_by for other in given if other.created_at < answer.created_at}
    by_last_save = {other.completed_by for other in given if other.created_at < answer.updated_at}
    is_rethought = answer.updated_at - answer.created_at > _SAVED_AGAIN and len(by_last_save) >= max(2, overlap)
    return (
        answer.parent_annotation is not None
        or answer.completed_by in earlier
        or len(earlier) >= overlap
        or is_rethought
    )
