"""Label Studio's CSV and JSON-MIN exports, which have a row for each annotation, as task records.

These formats don't say which columns are the task's data and which are answers. The config settles it;
without one, data is what identifies a task or never differs between its annotators.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from agreement.files import cells
from agreement.files.exports import without_upload_prefix
from agreement.files.grid import Grid
from ls_bridge.columns import LASTING, PREFIX
from ls_bridge.config import LabellingConfig
from ls_bridge.errors import InputError
from ls_bridge.exports import UNKNOWN_TIME, Export, parse_time
from ls_bridge.records import Annotation, ResultItem, Task

Rows = Mapping[str, Sequence[str]]
"""The cells of each column."""

_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}
_TAG_OF_KEY = {key: key for key in ("choices", "taxonomy", "rating", "number")} | {"selected": "pairwise"}
_MANY = 20
_LONG = 40


def is_flat_export(grid: Grid) -> bool:
    return {"id", "annotator", "annotation_id"} <= {_key(column.name) for column in grid.columns}


def parse_flat_exports(grids: Sequence[Grid], config: LabellingConfig | None) -> list[Export]:
    files = [_rows(grid) for grid in grids]
    names = list(dict.fromkeys(name for rows in files for name in rows if name not in _BOOKKEEPING))
    names = [name for name in names if not name.startswith(PREFIX)]
    if config is None:
        tags = {name: _implied_tag(_joined(files, name)) for name in _answer_columns(files, names)}
    else:
        tags = {control.name: control.tag for control in config.controls}
    by_folded = {name.casefold(): name for name in tags}
    controls = {name: by_folded[name.casefold()] for name in names if name.casefold() in by_folded}
    for name in (name for name, control in controls.items() if tags[control] == "choices"):
        # A spreadsheet may have been edited by hand.
        known = [label for control in (config.controls if config else ()) for label in control.labels]
        spelling = cells.usual_spellings(Counter(_joined(files, name)), known)
        files = [{**rows, name: [spelling[cell] for cell in rows[name]]} if name in rows else rows for rows in files]
    return [_export(rows, [name for name in names if name not in controls], controls, tags) for rows in files]


def _key(name: str) -> str:
    return "_".join(name.casefold().split())


def _is_id(text: str) -> bool:
    return text.isdecimal() and len(text) < 19


def _rows(grid: Grid) -> Rows:
    rows = {
        _key(column.name) if _key(column.name) in _BOOKKEEPING else column.name: column.cells()
        for column in grid.columns
        if column.name
    }
    for name in ("id", "annotator", "annotation_id"):
        rows[name] = list(map(cells.identifier, rows[name]))
    for number, task, annotation in zip(grid.rows.tolist(), rows["id"], rows["annotation_id"], strict=True):
        if annotation.isdecimal() and not _is_id(task):
            raise InputError(f"Row {number} has {task!r} where a task's id should be. Export the project again.")
    # A task that nobody has answered has a row too.
    answered = [
        place
        for place, task in enumerate(rows["id"])
        if _is_id(task) and (rows["annotation_id"][place] or rows["annotator"][place])
    ]
    return {name: [column[place] for place in answered] for name, column in rows.items()}


def _answer_columns(files: Sequence[Rows], names: Sequence[str]) -> list[str]:
    names = [name for name in names if any(any(rows.get(name, ())) for rows in files)]
    steady = [name for name in names if all(name in rows and _may_be_data(rows, name) for rows in files)]
    identifying = _identifying(files, steady)
    if len(identifying) == len(names) > 1:
        # In a tiny file the labels can be as varied as the data, but they are shorter.
        identifying.remove(min(identifying, key=lambda name: sum(map(len, _joined(files, name)))))
    tasks = list(zip(*(map(without_upload_prefix, _joined(files, name)) for name in identifying), strict=True))
    rest = [name for name in names if name not in identifying]
    return [name for name in rest if name not in steady or _differs(tasks, _joined(files, name))] or rest


def _joined(files: Sequence[Rows], name: str) -> list[str]:
    return [cell for rows in files for cell in rows.get(name, ())]


def _may_be_data(rows: Rows, name: str) -> bool:
    return not _differs(rows["id"], rows[name]) and not any(_tag(_json(cell)) for cell in set(rows[name]))


def _identifying(files: Sequence[Rows], names: Sequence[str]) -> list[str]:
    """The columns that tell tasks apart: those with the most values, or across files the most in common."""
    scores, lengths = {}, {}
    for name in names:
        sets = [set(map(without_upload_prefix, rows[name])) - {""} for rows in files]
        every = set().union(*sets)
        scores[name] = sum(map(len, sets)) - len(every) or len(every)
        lengths[name] = sum(map(len, every)) / len(every)
    best = max(scores.values(), default=0)
    if len(files) > 1:
        return [name for name in names if scores[name] == best]
    return [name for name in names if scores[name] >= min(best, max(_MANY, best / 2)) or lengths[name] > _LONG]


def _differs(keys: Iterable[object], column: Iterable[str]) -> bool:
    first: dict[object, str] = {}
    pairs = ((first.setdefault(key, cell), cell) for key, cell in zip(keys, column, strict=False))
    return any(one != other and cells.folded(one) != cells.folded(other) for one, other in pairs)


@lru_cache(maxsize=4096)
def _json(cell: str) -> Any:
    try:
        return msgspec.json.decode(cell) if cell.startswith(("[", "{")) else cell
    except (msgspec.DecodeError, RecursionError):
        return cell


def _tag(value: Any) -> str | None:
    """The kind of control that a structured cell comes from."""
    first = value[0] if isinstance(value, list) and value else value
    if not isinstance(first, dict):
        return None
    known = (_TAG_OF_KEY.get(key) or key for key in first if key in _TAG_OF_KEY or key.endswith("labels"))
    return next(known, "regions" if {"x", "points", "rle"} & first.keys() else None)


def _implied_tag(column: Sequence[str]) -> str:
    texts = set(column) - {""}
    parsed = [_json(text) for text in sorted(texts)]
    if tag := next(filter(None, map(_tag, parsed)), None):
        return tag
    # One choice and one typed line are both a bare string, but typed lines are long or seldom recur.
    filled = len(column) - column.count("")
    typed = len(texts) > max(_MANY, filled / 2) and sum(map(len, texts)) > _LONG * len(texts) / 2
    several_lines = {str, list} <= set(map(type, parsed))
    return "textarea" if typed or several_lines else "choices"


@lru_cache(maxsize=4096)
def _items(control: str, tag: str, cell: str) -> list[ResultItem]:
    value = _json(cell)
    if tag == "textarea" and _tag(value) is None:
        values = [value if isinstance(value, dict) else {"text": value}]
    elif isinstance(value, str):
        values = [{"choices": [value], "rating": value, "number": value, "selected": value}]
    elif isinstance(value, dict):
        values = [value]
    else:
        # A list of strings is one path through nested choices.
        values = value if all(isinstance(entry, dict) for entry in value) else [{"choices": [value]}]
    return [{"from_name": control, "type": tag, "value": entry} for entry in values if cell]


def _export(rows: Rows, data: Sequence[str], controls: Mapping[str, str], tags: Mapping[str, str]) -> Export:
    people: dict[str, int] = {}
    annotations: dict[int, list[Annotation]] = {}
    first_row: dict[int, int] = {}
    blank = [""] * len(rows["id"])
    created, updated = rows.get("created_at", blank), rows.get("updated_at", blank)
    answers = [(control, tags[control], rows[name]) for name, control in controls.items() if name in rows]
    for place, (task, person, number) in enumerate(
        zip(rows["id"], rows["annotator"], rows["annotation_id"], strict=True)
    ):
        first_row.setdefault(int(task), place)
        annotations.setdefault(int(task), []).append(
            Annotation(
                id=int(number) if _is_id(number) else place,
                result=[item for control, tag, column in answers for item in _items(control, tag, column[place])],
                created_at=parse_time(created[place]),
                updated_at=parse_time(updated[place] or created[place]),
                completed_by=people.setdefault(person, len(people)),
            )
        )
    tasks = [
        Task(
            id=task,
            data={name: rows[name][place] for name in (*data, *LASTING) if name in rows},
            created_at=UNKNOWN_TIME,
            annotations=tuple(annotations[task]),
        )
        for task, place in first_row.items()
    ]
    return Export(tasks, list(people))
