"""Label Studio's CSV and JSON-MIN exports, which have a row for each annotation, as task records.

These formats don't say which columns are the task's data and which are answers. The config settles it;
without one, data is what identifies a task or never differs between its annotators.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from agreement.files import cells
from agreement.files.exports import without_upload_prefix
from agreement.files.grid import Grid
from ls_bridge.config import LabellingConfig
from ls_bridge.errors import InputError
from ls_bridge.exports import UNKNOWN_TIME, Export, parse_time
from ls_bridge.records import Annotation, ResultItem, Task

Rows = Mapping[str, Sequence[str]]
"""The cells of each column."""

_BOOKKEEPING = {
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "was_cancelled",
}
_TAG_OF_KEY = {
    "choices": "choices",
    "taxonomy": "taxonomy",
    "rating": "rating",
    "number": "number",
    "selected": "pairwise",
}
_MANY = 20
_LONG = 40


def is_flat_export(grid: Grid) -> bool:
    return {"id", "annotator", "annotation_id"} <= {_key(column.name) for column in grid.columns}


def parse_flat_exports(grids: Sequence[Grid], config: LabellingConfig | None) -> list[Export]:
    files = [_rows(grid) for grid in grids]
    names = list(dict.fromkeys(name for rows in files for name in rows if name not in _BOOKKEEPING))
    names = [name for name in names if not name.startswith("labelproof_")]
    if config is None:
        tags = {
            name: _implied_tag([cell for rows in files for cell in rows.get(name, ())])
            for name in _answer_columns(files, names)
        }
    else:
        tags = {control.name: control.tag for control in config.controls}
    by_folded = {name.casefold(): name for name in tags}
    controls = {name: by_folded[name.casefold()] for name in names if name.casefold() in by_folded}
    return [_export(rows, [name for name in names if name not in controls], controls, tags) for rows in files]


def _key(name: str) -> str:
    return "_".join(name.casefold().split())


def _rows(grid: Grid) -> Rows:
    rows = {
        _key(column.name) if _key(column.name) in _BOOKKEEPING else column.name: column.cells()
        for column in grid.columns
        if column.name
    }
    for name in ("id", "annotator", "annotation_id"):
        rows[name] = [cells.identifier(cell) for cell in rows[name]]
    for number, task, annotation in zip(grid.rows.tolist(), rows["id"], rows["annotation_id"], strict=True):
        if annotation and not task.isdecimal():
            raise InputError(f"Row {number} has {task!r} where a task's id should be. Export the project again.")
    # A task that nobody has answered has a row too.
    answered = [place for place, person in enumerate(rows["annotator"]) if rows["annotation_id"][place] or person]
    return {name: [column[place] for place in answered] for name, column in rows.items()}


def _answer_columns(files: Sequence[Rows], names: Sequence[str]) -> list[str]:
    steady = [
        name
        for name in names
        if all(name in rows and not _differs(rows["id"], rows[name]) for rows in files)
        and not any(_tag(_json(cell)) for rows in files for cell in set(rows[name]))
    ]
    values = {name: [set(map(without_upload_prefix, rows[name])) - {""} for rows in files] for name in steady}
    variety = {name: len(set().union(*sets)) for name, sets in values.items()}
    # Across files, the column that identifies tasks is the one with the most values in common.
    common = {name: sum(map(len, sets)) - variety[name] or variety[name] for name, sets in values.items()}
    best = max(common.values(), default=0)
    length = {
        name: sum(len(value) for own in sets for value in own) / max(1, sum(map(len, sets)))
        for name, sets in values.items()
    }
    data = [
        name for name in steady if common[name] == best or (len(files) == 1 and common[name] > max(_MANY, best / 2))
    ]
    # In a tiny file, labels can be as varied as the data, but they are shorter.
    if best <= _MANY and len(data) == len(names) > 1:
        data.remove(min(data, key=length.__getitem__))
    data += [name for name in steady if length[name] > _LONG and len(files) == 1 and name not in data]
    keys = [
        key
        for rows in files
        for key in zip(*([without_upload_prefix(cell) for cell in rows[name]] for name in data), strict=True)
    ]
    rest = [name for name in names if name not in data]
    disputed = [
        name for name in rest if name not in steady or _differs(keys, [cell for rows in files for cell in rows[name]])
    ]
    return disputed or rest


def _differs(keys: Iterable[object], column: Iterable[str]) -> bool:
    first: dict[object, str] = {}
    return any(first.setdefault(key, cell) != cell for key, cell in zip(keys, column, strict=False))


@lru_cache(maxsize=4096)
def _json(cell: str) -> Any:
    try:
        return msgspec.json.decode(cell) if cell.startswith(("[", "{")) else cell
    except msgspec.DecodeError:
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
    return "textarea" if typed or any(isinstance(value, list) for value in parsed) else "choices"


@lru_cache(maxsize=4096)
def _items(control: str, tag: str, cell: str) -> list[ResultItem]:
    value = _json(cell)
    if tag == "textarea" and _tag(value) is None:
        values = [value if isinstance(value, dict) else {"text": value}]
    elif isinstance(value, str):
        values = [{"choices": [value], "rating": value, "number": value, "selected": value}]
    else:
        values = [
            entry if isinstance(entry, dict) else {"choices": [entry]}
            for entry in (value if isinstance(value, list) else [value])
        ]
    return [{"from_name": control, "type": tag, "value": entry} for entry in values if cell]


def _export(rows: Rows, data: Sequence[str], controls: Mapping[str, str], tags: Mapping[str, str]) -> Export:
    people: dict[str, int] = {}
    annotations: dict[int, list[Annotation]] = {}
    first_row: dict[int, int] = {}
    blank = [""] * len(rows["id"])
    created, updated, cancelled = (rows.get(name, blank) for name in ("created_at", "updated_at", "was_cancelled"))
    answers = [(control, tags[control], rows[name]) for name, control in controls.items() if name in rows]
    for place, (task, person, number) in enumerate(
        zip(rows["id"], rows["annotator"], rows["annotation_id"], strict=True)
    ):
        first_row.setdefault(int(task), place)
        annotations.setdefault(int(task), []).append(
            Annotation(
                id=int(number) if number.isdecimal() else place,
                result=[item for control, tag, column in answers for item in _items(control, tag, column[place])],
                created_at=parse_time(created[place]),
                updated_at=parse_time(updated[place] or created[place]),
                completed_by=people.setdefault(person, len(people)),
                was_cancelled=cancelled[place].casefold() == "true",
            )
        )
    tasks = [
        Task(
            id=task,
            data={name: rows[name][place] for name in data if name in rows},
            created_at=UNKNOWN_TIME,
            annotations=tuple(annotations[task]),
        )
        for task, place in first_row.items()
    ]
    return Export(tasks, list(people))
