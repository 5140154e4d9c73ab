"""A model's labels for new items, as the bytes of a file."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from backend.formats import csv_bytes, distinct_names, json_lines_bytes, json_list_bytes
from backend.new_items import Item
from backend.stored_model import StoredModel
from backend.weak.file_texts import MACHINE
from ls_bridge.results import choice_item

if TYPE_CHECKING:
    from backend.workflow.export import Format

_ADDED = ("label", "confidence", "source")

_Guess = tuple[str, float, str] | tuple[None, None, None]


def prediction_bytes(model: StoredModel, items: Sequence[Item], kind: "Format") -> Iterator[bytes]:
    """Each item in its place, with its own data. One without text gets no label."""
    rows = zip((item.data for item in items), _guesses(model, items), strict=True)
    if kind == "jsonl":
        return json_lines_bytes({"data": data, **dict(zip(_ADDED, guess, strict=True))} for data, guess in rows)
    if kind == "json":
        return json_list_bytes(_task(model, data, guess) for data, guess in rows)
    fields = list(dict.fromkeys(key for item in items for key in item.data))
    header = [*distinct_names(fields, _ADDED, "data."), *_ADDED]
    return csv_bytes(header, ([*map(data.get, fields), *guess] for data, guess in rows))


def _guesses(model: StoredModel, items: Sequence[Item]) -> Iterator[_Guess]:
    found = model.predict([item.text for item in items if item.text])
    for item in items:
        if item.text:
            label, confidence = next(found)
            yield label, round(confidence, 4), MACHINE
        else:
            yield None, None, None


def _task(model: StoredModel, data: dict[str, Any], guess: _Guess) -> dict[str, Any]:
    label, confidence, source = guess
    if label is None:
        return {"data": data}
    result = [choice_item(model.question.control, label, "model")]
    return {"data": data, "predictions": [{"result": result, "score": confidence, "model_version": source}]}
