"""Keeping of another model's prediction what the editor can show. Label Studio itself accepts anything."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any, NamedTuple

import msgspec

from agreement.edits.screen import QUESTIONS
from ls_bridge import regions
from ls_bridge.config import Control
from ls_bridge.records import ResultItem

_LONGEST_QUOTED = 60
_LARGEST_SCORE = 60_000  # it is stored in half precision


class Checked(NamedTuple):
    items: list[ResultItem]
    score: float | None
    fault: str | None
    """Why something was left out, as the end of a sentence."""


class _UnfitError(Exception):
    pass


def check(prediction: Any, controls: Mapping[str, Control]) -> Checked:
    """`prediction` is one entry of a backend's `results`. Of several for one task, the first is taken."""
    if isinstance(prediction, list):
        prediction = next(iter(prediction), None)
    if not prediction:
        return Checked([], None, None)
    if not (isinstance(prediction, dict) and isinstance(result := prediction.get("result") or [], list)):
        return Checked([], None, "is not a prediction with a list as its `result`")
    try:
        if rb"\u0000" in msgspec.json.encode(result):  # Label Studio on PostgreSQL could not store the row
            return Checked([], None, "holds a NUL character")
    except ValueError:
        return Checked([], None, "holds text that is not valid Unicode")
    items, dropped, fault = [], set[str](), None
    for item in result:
        try:
            items.append(checked_item(item, controls))
        except _UnfitError as error:
            fault = fault or str(error)
            if isinstance(item, dict) and item.get("id") and item.get("type") not in QUESTIONS:
                dropped.add(str(item["id"]))  # the other items about that region go with it
    items = [item for item in items if str(item.get("id")) not in dropped]
    ids = {str(item.get("id")) for item in items}
    items = [one for one in items if not _is_relation(one) or {str(one["from_id"]), str(one["to_id"])} <= ids]
    items.sort(key=_is_relation)  # the first item carries the ledger's key, and the editor keeps no id of a relation
    scores = [score for item in items if (score := _score(item)) is not None]
    whole = _score(prediction)
    return Checked(items, fmean(scores) if whole is None and scores else whole, fault)


def is_sound(item: ResultItem, control: Control) -> bool:
    """Whether an item that was checked once still fits its control."""
    try:
        checked_item({"to_name": control.to_name.split(",")[0]} | item, {control.name: control})
    except _UnfitError:
        return False
    return True


def checked_item(item: Any, controls: Mapping[str, Control]) -> ResultItem:
    if not isinstance(item, dict):
        raise _UnfitError("holds an item that is not an object")
    if _is_relation(item):
        return item
    control, value = controls.get(str(item.get("from_name"))), item.get("value")
    if control is None:
        raise _UnfitError(f"names the control {_quoted(item.get('from_name'))}, which the labelling config lacks")
    if item.get("to_name") not in (*control.to_name.split(","), control.to_name, control.name):
        raise _UnfitError(f'has a `to_name` that is not that of "{control.name}"')
    if not isinstance(value, dict) or not value:
        raise _UnfitError(f'has no `value` for "{control.name}"')
    is_measurable = (
        "x" in value or "points" in value or isinstance(value.get("start"), int | float)
    ) and "rle" not in value
    if is_measurable and regions.region(item, regions.image_size(item) or (1, 1)) is None:
        raise _UnfitError(f'has a region for "{control.name}" whose place can\'t be read')
    named = {key: held for key, held in value.items() if key in ("choices", "taxonomy") or key.endswith("labels")}
    if control.choices:  # otherwise the options come from each task's data
        value = value | {key: _options(regions.listed(held), control) for key, held in named.items()}
    return {"type": control.tag} | item | {"value": value}


def _options(names: list[Any], control: Control) -> list[Any]:
    """As the editor stores them: a model may give the caption, or another letter case."""
    known = {name.casefold(): choice.label for choice in control.choices for name in (choice.caption, choice.label)}

    def stored(name: Any) -> str:
        if label := str(name) if str(name) in control.labels else known.get(str(name).casefold()):
            return label
        raise _UnfitError(f'names the label {_quoted(name)}, which "{control.name}" lacks')

    return [list(map(stored, name)) if isinstance(name, list) else stored(name) for name in names]


def _is_relation(item: ResultItem) -> bool:
    return item.get("type") == "relation" and "from_id" in item and "to_id" in item


def _score(holder: Mapping[str, Any]) -> float | None:
    score = holder.get("score")
    return float(max(-_LARGEST_SCORE, min(score, _LARGEST_SCORE))) if isinstance(score, int | float) else None


def _quoted(name: object) -> str:
    return f'"{str(name)[:_LONGEST_QUOTED]}"'
