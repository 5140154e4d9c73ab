"""Tasks as JSON: what people import into Label Studio, what it exports, and what we write."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mode
from typing import Any

import msgspec

from agreement.files import grid
from agreement.files.reader import collector_paused
from ls_bridge.columns import PREFIX
from ls_bridge.errors import InputError
from ls_bridge.exports import implied_config, parse_export
from ls_bridge.results import chosen_label, votes

Record = dict[str, Any]


@collector_paused()
def read_tasks(path: Path, field: str) -> list[Record]:
    """From a list, or from one on each line. A bare text becomes a task's `field`."""
    try:
        values = msgspec.json.Decoder().decode_lines(grid.decode(grid.read_bytes(path)).strip())
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"It is not valid JSON ({error}).") from error
    entries = (entry for value in values for entry in (value if isinstance(value, list) else [value]))
    tasks: list[Any] = [{field: entry} if isinstance(entry, str) else entry for entry in entries]
    if not all(isinstance(task, dict) for task in tasks):
        raise InputError("It is JSON, but not a list of tasks or of rows.")
    return tasks


def data_of(task: Record) -> Record:
    """A flat object is all data, as in Label Studio's import."""
    data = task["data"] if _is_wrapped(task) else task
    return {key: value for key, value in data.items() if not key.startswith(PREFIX)}


@collector_paused()
def table_of_tasks(tasks: Sequence[Record]) -> tuple[grid.Grid, list[str]]:
    """A row for each task. Also the single-choice controls that have answers, each of which is a column."""
    answers = _answers(tasks)
    unanswered = dict.fromkeys(name for labels in answers.values() for name in labels)
    rows = (data_of(task) | _beside(task) | unanswered | answers.get(place, {}) for place, task in enumerate(tasks))
    return grid.grid_of_records(_raw(rows)), list(unanswered)


def _is_wrapped(task: Record) -> bool:
    return isinstance(task.get("data"), dict)


def _beside(task: Record) -> Record:
    """What stands beside the data, such as an id, a label or its source."""
    return {key: value for key, value in task.items() if isinstance(value, str | int)} if _is_wrapped(task) else {}


def _answers(tasks: Sequence[Record]) -> dict[int, dict[str, str]]:
    """By place and control, the commonest label. Predictions are nobody's answers."""
    wrapped = {place: task for place, task in enumerate(tasks) if _is_wrapped(task)}
    found = {
        place: {name: label for name, label in task["answers"].items() if isinstance(label, str)}
        for place, task in wrapped.items()
        if isinstance(task.get("answers"), dict)  # as `labelproof export` writes them
    }
    if any(task.get("annotations") for task in wrapped.values()):
        parts = ({"data": task["data"], "annotations": task.get("annotations")} for task in wrapped.values())
        parsed = parse_export(_raw(parts)).tasks
        for control in (control for control in implied_config(parsed).controls if control.is_single_choice):
            for place, task in zip(wrapped, parsed, strict=True):
                if given := [label for vote in votes(task) if (label := chosen_label(vote.items, control))]:
                    found.setdefault(place, {})[control.name] = mode(given)
    return found


def _raw(records: Iterable[Record]) -> list[msgspec.Raw]:
    return [msgspec.Raw(msgspec.json.encode(record)) for record in records]
