"""What each annotation in Label Studio exports did to its suggestion, as far as the files can tell."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto

from msgspec import Struct, structs

from agreement.edits import Edits, compare
from agreement.edits.origins import from_origins
from agreement.files.exports import one_annotator_each
from backend.editing.shown import made_in_bulk
from ls_bridge.columns import CANARY
from ls_bridge.config import LabellingConfig
from ls_bridge.exports import UNKNOWN_TIME, Export
from ls_bridge.exposure import result_ids, suggestion_seen
from ls_bridge.records import Annotation, Prediction, Task
from ls_bridge.results import votes


class Person(Struct, frozen=True):
    name: str
    id: int | None


class Answer(Struct, frozen=True, gc=False):
    person: Person
    task: int
    annotation: Annotation
    edits: Edits
    suggestion: Prediction | None
    """None where the file lacks it, so that the edits rest on the editor's marks."""


class Omission(Enum):
    """Why an annotation has no part in the edit rate."""

    CANARY = auto()
    BULK = auto()
    UNTOLD = auto()
    UNLINKED = auto()
    UNFIT = auto()
    BLIND = auto()


class Answered(Struct, frozen=True):
    answers: list[Answer]
    """Oldest first."""
    people: list[Person]
    left_out: Counter[Omission]
    by_file: bool


def answered_in(exports: Mapping[str, Export], config: LabellingConfig) -> Answered:
    """`exports` are by the name of their file."""
    by_file = len(exports) > 1 and one_annotator_each(list(exports.values()))
    answers: list[Answer] = []
    people: dict[Person, None] = {}
    left_out: Counter[Omission] = Counter()
    for person, export, place, annotation in _votes(exports, by_file=by_file):
        people[person] = None
        outcome = _outcome(export, place, annotation, config)
        if isinstance(outcome, Omission):
            left_out[outcome] += 1
        else:
            answers.append(Answer(person, export.tasks[place].id, annotation, *outcome))
    answers.sort(key=lambda answer: (answer.annotation.created_at, answer.annotation.id))
    return Answered(answers, sorted(people, key=lambda person: (person.id or 0, person.name)), left_out, by_file)


def _votes(exports: Mapping[str, Export], *, by_file: bool) -> Iterator[tuple[Person, Export, int, Annotation]]:
    """Of an annotation that is in several files, the latest state, and of equals the one with its predictions."""
    found: dict[object, tuple[Person, Export, int, Annotation]] = {}
    emails = {user: name for each in exports.values() for name, user in each.user_ids.items() if not name.isdecimal()}
    for file, export in exports.items():
        people = [_person(name, export.user_ids.get(name), emails) for name in export.annotators]
        for place, task in enumerate(export.tasks):
            for annotation in votes(task):
                person = Person(file, None) if by_file else people[annotation.completed_by or 0]
                if len(exports) == 1 or annotation.created_at == UNKNOWN_TIME:
                    yield person, export, place, annotation
                    continue
                key = person, task.id, annotation.id, annotation.created_at
                if key not in found or _merit(export, place, annotation) > _merit(*found[key][1:]):
                    found[key] = person, export, place, annotation
    yield from found.values()


def _person(name: str, user: int | None, emails: Mapping[int, str]) -> Person:
    return Person(emails.get(user, f"user {user}") if user is not None and name.isdecimal() else name, user)


def _merit(export: Export, place: int, annotation: Annotation) -> tuple[float, bool]:
    return annotation.updated_at.timestamp(), place not in export.bare_predictions


def _outcome(
    export: Export, place: int, annotation: Annotation, config: LabellingConfig
) -> tuple[Edits, Prediction | None] | Omission:
    task = export.tasks[place]
    if str(task.data.get(CANARY) or "").strip():
        return Omission.CANARY
    if made_in_bulk(annotation):
        return Omission.BULK
    rows = _rows(task, annotation, export.snapshot(place, annotation), export.bare_predictions.get(place, ()))
    parent = annotation.parent_prediction
    has_parent = any(row.id == parent for row in rows)
    if parent is None or has_parent:
        if rows != task.predictions:
            task = structs.replace(task, predictions=rows)
        if rows and (row := suggestion_seen(task, annotation)):
            edits = compare(row.items, annotation.items, config)
            return (edits, row) if edits else Omission.UNFIT
    if edits := from_origins(annotation.items, config):
        return edits, None
    if parent is not None and not has_parent:
        return Omission.UNTOLD  # the row may have been blank, or all of it may have been deleted
    is_offered = place in export.bare_predictions or any(row.items for row in rows)
    return Omission.UNLINKED if is_offered and not has_parent else Omission.BLIND


def _rows(
    task: Task, annotation: Annotation, snapshot: Prediction | None, bare: Sequence[int]
) -> tuple[Prediction, ...]:
    """The task's predictions, with the snapshot if that is known to be what was on screen."""
    if snapshot is None:
        return task.predictions
    others = tuple(row for row in task.predictions if row.id != snapshot.id)
    if annotation.parent_prediction is not None:
        was_shown = snapshot.id == annotation.parent_prediction
    else:
        is_only_one = not others and set(bare) <= {snapshot.id}
        was_shown = is_only_one or bool(result_ids(snapshot) & result_ids(annotation))
    return (*others, snapshot) if was_shown else task.predictions
