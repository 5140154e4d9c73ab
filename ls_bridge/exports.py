"""Label Studio's full JSON export as task records, and the config that its results imply."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from sys import intern
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from ls_bridge.config import Control, LabellingConfig
from ls_bridge.errors import InputError
from ls_bridge.exposure import VERSION
from ls_bridge.records import Annotation, Prediction, ResultItem, Task
from ls_bridge.regions import has_place

UNKNOWN_TIME = datetime(1970, 1, 1, tzinfo=UTC)
MOST_CONTROLS = 2000
_NAMES = ("from_name", "to_name", "type", "origin")
_CLOSED = ("choices", "taxonomy", "rating", "pairwise")


@dataclass(frozen=True, slots=True)
class Export:
    """The tasks of one file. `completed_by` is a place in `annotators`."""

    tasks: Sequence[Task]
    annotators: Sequence[str]
    user_ids: Mapping[str, int] = field(default_factory=dict)
    """Label Studio's number for each annotator, where the file has it."""
    bare_predictions: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """By place in `tasks`, the predictions that are listed by their id alone."""
    snapshots: Mapping[tuple[int, int], bytes] = field(default_factory=dict)
    """By place in `tasks` and annotation id, still as JSON, since few readers need them."""
    hides_lanes: bool = False
    """Whether the backend served tasks whose rows, which tell audit from pilot, are listed by id alone."""

    def snapshot(self, place: int, annotation: Annotation) -> Prediction | None:
        """The copy of a prediction that was taken on submitting. It need not be the one that was on screen."""
        return _snapshot(self.snapshots.get((place, annotation.id), b"null"))


class _Person(Struct):
    id: int | None = None
    email: str | None = None


class _Row(Struct, gc=False):
    """An annotation or a prediction. Files made by scripts leave out most fields."""

    id: int | None = None
    result: Any = None
    created_at: str | None = None
    updated_at: str | None = None
    completed_by: int | str | _Person | None = None
    was_cancelled: bool | None = None
    parent_prediction: int | None = None
    parent_annotation: int | None = None
    model_version: Any = None
    score: Any = None
    lead_time: Any = UNSET
    updated_by: Any = None
    prediction: msgspec.Raw = msgspec.Raw()


_decode_row = msgspec.json.Decoder(_Row, strict=False).decode


class _Task(Struct, gc=False):
    id: int | None = None
    data: dict[str, Any] = {}
    annotations: list[_Row] | None = None
    predictions: list[_Row | int] | None = None


def parse_export(entries: Iterable[msgspec.Raw], *, with_snapshots: bool = True) -> Export:
    """Read the entries of a JSON export's list."""
    decoder = msgspec.json.Decoder(_Task, strict=False)
    places: dict[str, int] = {}
    emails: dict[str, str] = {}

    def place_of(person: int | str | _Person | None) -> int:
        if isinstance(person, _Person):
            key = str(person.email if person.id is None else person.id)
            emails[key] = person.email or key
            person = key
        return places.setdefault("unknown" if person is None else str(person), len(places))

    tasks: list[Task] = []
    bare: dict[int, list[int]] = {}
    snapshots: dict[tuple[int, int], bytes] = {}
    values: dict[bytes, Any] = {}
    hides_lanes = False
    for number, entry in enumerate(entries, 1):
        try:
            raw = decoder.decode(entry)
        except msgspec.ValidationError as error:
            raise InputError(f"Task {number} of the export is not as Label Studio writes it: {error}.") from error
        rows = raw.annotations or ()
        if ids := [row for row in raw.predictions or () if isinstance(row, int)]:
            if with_snapshots:
                bare[len(tasks)] = ids
            if rows and not hides_lanes and VERSION.encode() in (copy := bytes(rows[0].prediction)):
                hides_lanes = (seen := _snapshot(copy)) is not None and seen.model_version == VERSION
        for row in rows:
            _share_parts(row.result, values)
            if with_snapshots and len(row.prediction) > len("null"):
                snapshots[len(tasks), row.id or 0] = bytes(row.prediction)
        tasks.append(
            Task(
                id=number if raw.id is None else raw.id,
                data=raw.data,
                created_at=UNKNOWN_TIME,
                annotations=tuple(_annotation(row, place_of(row.completed_by)) for row in rows),
                predictions=tuple(_prediction(row) for row in raw.predictions or () if isinstance(row, _Row)),
            )
        )
    user_ids = {emails.get(person, person): int(person) for person in places if person.isdecimal() and len(person) < 19}
    return Export(tasks, [emails.get(person, person) for person in places], user_ids, bare, snapshots, hides_lanes)


@lru_cache(maxsize=16)  # an annotation is most often created and updated at the same time
def parse_time(text: str | None) -> datetime:
    """Times only put one person's repeats in order, so where a spreadsheet has rewritten them, ids decide."""
    try:
        time = datetime.fromisoformat(text or "")
    except ValueError:
        return UNKNOWN_TIME
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def implied_config(tasks: Iterable[Task]) -> LabellingConfig:
    """The controls that occur in these tasks' annotations. An export does not hold its project's config."""
    items: dict[str, list[ResultItem]] = {}
    for task in tasks:
        for annotation in task.annotations:
            for item in annotation.items:
                if isinstance(item.get("from_name"), str) and isinstance(item.get("value"), dict):
                    items.setdefault(item["from_name"], []).append(item)
    check_controls(len(items))
    return LabellingConfig(tuple(_implied_control(name, items[name]) for name in sorted(items)), ())


def check_controls(number: int) -> None:
    if number > MOST_CONTROLS:
        raise InputError(f"There are answers to {number:,} questions, and the limit is {MOST_CONTROLS:,}.")


def _implied_control(name: str, items: Sequence[ResultItem]) -> Control:
    values = {id(item["value"]): item["value"] for item in items}.values()  # equal choices share one
    chosen = [choices for value in values if isinstance(choices := value.get("choices"), list)]
    tag = str(items[0].get("type") or next(iter(items[0]["value"]), "")).lower()
    about_regions = any(map(has_place, values)) or any("item_index" in item for item in items)
    return Control(
        name=name,
        tag=tag,
        to_name=str(items[0].get("to_name", "")),
        shown=None,
        multiple=any(len(choices) > 1 for choices in chosen),
        nested=any(isinstance(choice, list) for choices in chosen for choice in choices),
        per_region=about_regions,
    )


def _share_parts(result: Any, values: dict[bytes, Any]) -> None:
    """Keep one copy of what result items repeat, which halves the memory that they take."""
    for item in result if isinstance(result, list) else ():
        if isinstance(item, dict):
            for key in _NAMES:
                if type(name := item.get(key)) is str:
                    item[key] = intern(name)
            if item.get("type") in _CLOSED and (value := item.get("value")):
                item["value"] = values.setdefault(msgspec.json.encode(value), value)


def _snapshot(text: bytes) -> Prediction | None:
    try:
        row = _decode_row(text)
    except msgspec.ValidationError:
        return None
    return None if row.result is None else _prediction(row)


def _annotation(row: _Row, annotator: int) -> Annotation:
    created_at = parse_time(row.created_at)
    return Annotation(
        id=row.id or 0,
        result=row.result,
        created_at=created_at,
        updated_at=parse_time(row.updated_at) if row.updated_at else created_at,
        completed_by=annotator,
        # Only a server's nulls say that nobody was at work. A script just leaves these fields out.
        updated_by=None if row.updated_by is None and row.lead_time is not UNSET else annotator,
        lead_time=_number(row.lead_time),
        was_cancelled=bool(row.was_cancelled),
        parent_prediction=row.parent_prediction,
        parent_annotation=row.parent_annotation,
    )


def _prediction(row: _Row) -> Prediction:
    version = None if row.model_version is None else str(row.model_version)
    created_at, score = parse_time(row.created_at), _number(row.score)
    return Prediction(id=row.id or 0, result=row.result, created_at=created_at, model_version=version, score=score)


def _number(value: Any) -> float | None:
    try:
        return number if abs(number := float(value)) < 1e15 else None
    except (TypeError, ValueError, OverflowError):
        return None
