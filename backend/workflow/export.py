"""The final data set as the bytes of a file, for the command and for a download alike."""

from collections.abc import Iterator
from typing import Any, Literal

from agreement.coding import in_order
from backend.files.formats import csv_bytes, distinct_names, json_lines_bytes, json_list_bytes
from backend.workflow.data_set import DataSet, Entry
from backend.workflow.final_labels import FinalAnswer, Source

Format = Literal["csv", "jsonl", "json"]

_ABOUT = ("source", "status", "confidence", "annotators", "reviewer", "guideline_version", "assisted", "split")


def export_bytes(data_set: DataSet, kind: Format) -> Iterator[bytes]:
    """`json` is what Label Studio imports."""
    if kind == "csv":
        return _table(data_set)
    if kind == "jsonl":
        return json_lines_bytes(map(_line, data_set.entries()))
    return json_list_bytes(map(_task, data_set.entries()))


def _table(data_set: DataSet) -> Iterator[bytes]:
    fields, controls = data_set.fields(), data_set.controls
    apart = controls if len(controls) > 1 else []
    own = ["task_id", *_ABOUT]
    answers = distinct_names([*controls, *(f"{name}.confidence" for name in apart)], own, "answer.")
    header = ["task_id", *distinct_names(fields, [*own, *answers], "data."), *answers, *_ABOUT]

    def row(entry: Entry) -> list[Any]:
        about = _about(entry) | {"annotators": "; ".join(entry.annotators)}
        values = [plain_value(one) if (one := entry.answers.get(name)) else None for name in controls]
        sure = [round(one.confidence, 4) if (one := entry.answers.get(name)) else None for name in apart]
        return [entry.task, *map(entry.data.get, fields), *values, *sure, *about.values()]

    yield from csv_bytes(header, map(row, data_set.entries()))


def _line(entry: Entry) -> dict[str, Any]:
    return {
        "task_id": entry.task,
        "data": entry.data,
        "answers": {name: plain_value(answer) for name, answer in entry.answers.items()},
        "confidences": {name: round(answer.confidence, 4) for name, answer in entry.answers.items()},
        **_about(entry),
    }


def _task(entry: Entry) -> dict[str, Any]:
    task = {"data": entry.data, "meta": {"labelproof": {"task_id": entry.task, **_about(entry)}}}
    if entry.source is Source.MODEL:
        guess = {"result": entry.result, "score": entry.confidence, "model_version": Source.MODEL}
        return task | {"predictions": [guess]}
    # An import takes every annotation for ground truth unless it is told otherwise.
    return task | {"annotations": [{"result": entry.result, "ground_truth": False}]}


def _about(entry: Entry) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in _ABOUT}


def plain_value(answer: FinalAnswer) -> Any:
    value = answer.value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
    return in_order(value) if isinstance(value, frozenset) else value
