"""Reading answers out of tasks and results, and writing suggestions as results."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import structs

from ls_bridge.columns import NOT_VOTES, OLD_VOTES, listed_ids, own_data
from ls_bridge.config import Control
from ls_bridge.records import Annotation, ResultItem, Task

Answer = str | float | frozenset[str] | frozenset[tuple[str, ...]]
"""A label or a text; a number; several choices; or paths through a taxonomy or nested choices."""

_ID_PARTS = ("id", "from_id", "to_id", "parentID")


def answer(items: Iterable[ResultItem], control: Control) -> Answer | None:
    """What a result says for a control that asks about the whole task, or None if it says nothing."""
    value = next((item.get("value") for item in items if item.get("from_name") == control.name), None)
    match control.tag, value:
        case ("choices", {"choices": [*entries]}) | ("taxonomy", {"taxonomy": [*entries]}) if entries:
            paths = [tuple(map(str, entry if isinstance(entry, list) else [entry])) for entry in entries if entry != []]
            if control.nested or control.tag == "taxonomy":
                return frozenset(paths) or None
            labels = [path[-1] for path in paths]
            return frozenset(labels) if control.multiple else " + ".join(sorted(labels)) or None
        case ("choices", _) if control.multiple and not control.conditional:
            return frozenset[str]()  # ticking nothing says that none applies
        case ("rating", {"rating": int() | float() | str() as number}):
            return _finite(number) or None  # a cleared rating is stored as 0
        case ("number", {"number": int() | float() | str() as number}):
            return _finite(number)
        case ("pairwise", {"selected": "left" | "right" as side}):
            return str(side)
        case ("textarea", {"text": str() | list() as text}):
            return (text if isinstance(text, str) else "\n".join(map(str, text))).strip() or None
    return None


def chosen_label(items: Iterable[ResultItem], control: Control) -> str | None:
    """The label that a result gives for a single-choice control, or None if it gives none."""
    for item in items:
        if item.get("from_name") == control.name:
            match item.get("value"):
                case {"choices": [str() | int() as label]}:
                    return str(label)
    return None


def is_visible(control: Control, items: Sequence[ResultItem]) -> bool:
    """Whether the editor shows a control beside this result, with no region selected."""
    for condition in control.conditions:
        values = (item.get("value") for item in items if item.get("from_name") == condition.control)
        ticks = [tick for value in values if isinstance(value, dict) for tick in _ticks(value)]
        is_selected = any(tick in condition.labels for tick in ticks) if condition.labels else bool(ticks)
        if is_selected != condition.when_selected:
            return False
    return True


def result_item(control: Control, value: dict[str, Any], item_id: str) -> ResultItem:
    return {"id": item_id, "from_name": control.name, "to_name": control.to_name, "type": control.tag, "value": value}


def choice_item(control: Control, label: str, item_id: str) -> ResultItem:
    return result_item(control, {"choices": [label]}, item_id) | {"type": "choices"}


def keyed(items: Sequence[ResultItem], key: str) -> list[ResultItem]:
    """The first item gets the key as its id. The editor merges items that share an id, so only those that did will.

    >>> keyed([{"id": "a"}, {"id": ""}, {"id": "a"}, {"type": "relation", "from_id": "a"}], "K")
    [{'id': 'K'}, {'id': 'K1'}, {'id': 'K'}, {'type': 'relation', 'from_id': 'K', 'id': 'K3'}]
    """
    own = [f"{key}{place or ''}" for place in range(len(items))]
    new = {str(item["id"]): name for item, name in zip(items[::-1], own[::-1], strict=True) if item.get("id")}
    return [
        item | {"id": name} | {part: new[old] for part in _ID_PARTS if (old := str(item.get(part))) in new}
        for item, name in zip(items, own, strict=True)
    ]


def votes(task: Task) -> list[Annotation]:
    """The answers that count towards agreement: not those that our column rules out."""
    if ruled_out := listed_ids(task, NOT_VOTES):
        return latest_answers(annotation for annotation in task.annotations if annotation.id not in ruled_out)
    return latest_answers(task.annotations)


def with_old_votes(task: Task) -> Task:
    """The task as agreement takes it: votes under an old rule stand until two people have answered anew.

    A new rule reopens the tasks that people split on, so the figure would be flattered without them.
    """
    if not (listed := listed_ids(task, OLD_VOTES)) or len(new := votes(task)) > 1:
        return task
    old = [annotation for annotation in task.annotations if annotation.id in listed]
    return structs.replace(task, data=own_data(task), annotations=tuple(old if len(old) > 1 else old + new))


def latest_answers(annotations: Iterable[Annotation]) -> list[Annotation]:
    """Each annotator's latest annotation, less skips and copies made with Duplicate Annotation."""
    latest = {
        annotation.completed_by: annotation
        for annotation in sorted(annotations, key=lambda annotation: (annotation.updated_at, annotation.id))
        if not annotation.was_cancelled and annotation.parent_annotation is None
    }
    return list(latest.values())


def shown_text(data: Mapping[str, Any], fields: Iterable[str]) -> str:
    """The text that these fields of a task's data put on screen; empty if there is none.

    >>> shown_text({"mail": {"subject": "Hello"}, "order": 17}, ["mail.subject", "order", "absent"])
    'Hello\\n17'
    """
    return "\n".join(text for field in fields if (text := exact_text(data, field)) is not None).strip()


def exact_text(data: Mapping[str, Any], field: str) -> str | None:
    value = look_up(data, field)
    return str(value) if isinstance(value, str | int | float) else None


def _ticks(value: Mapping[str, Any]) -> list[Any]:
    """The selected options, each with those above it."""
    entries = value.get("choices") or value.get("taxonomy")
    paths = entries if isinstance(entries, list) else []
    return [step for path in paths for step in (path if isinstance(path, list) else [path])]


def _finite(number: float | str) -> float | None:
    try:
        value = float(number)
    except (ValueError, OverflowError):
        return None
    return value if math.isfinite(value) else None


def look_up(data: Mapping[str, Any], field: str) -> Any:
    if field in data:
        return data[field]
    value: Any = data
    for key in field.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
