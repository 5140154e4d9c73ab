"""Canaries for regions: a suggestion with one fault planted in it."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from agreement.edits.pairing import overlapping
from agreement.edits.screen import Drawn, screen_of
from ls_bridge import regions
from ls_bridge.config import Control, LabellingConfig
from ls_bridge.records import ResultItem

Fault = Literal["class", "shift", "omission"]
Changes = dict[str, Any]
"""New entries for the values of a region's items."""

_SHIFT = (0.4, 0.6)
"""As a share of the region's side. That leaves a box an IoU of 0.25 to 0.43 with its object."""
_POINT_SIDE = 0.15
_LEAST_SHIFT = 0.015
"""As a share of the image. A careful person might let less pass."""
_WORD = re.compile(r"[^\W\u0e00-\U0010ffff]+|\w")  # from Thai on, scripts have no spaces, and a sign is a step


class _Target(NamedTuple):
    region: Drawn
    others: list[Drawn]
    result: list[ResultItem]
    controls: Mapping[str, Control]
    data: Mapping[str, Any]


def plant_fault(
    suggested: list[ResultItem],
    config: LabellingConfig,
    rng: np.random.Generator,
    data: Mapping[str, Any] | None = None,
) -> list[ResultItem] | None:
    """Spoil one region in one way; None if no region lends itself. Ids and scores stay, and so does the first item.

    Without the task's `data`, a span of text can only be cut short.
    """
    controls = {control.name: control for control in config.controls}
    drawn = screen_of(suggested, controls).regions
    for fault in (list(_PLANTERS)[place] for place in rng.permutation(len(_PLANTERS))):
        for region in (drawn[place] for place in rng.permutation(len(drawn))):
            others = [other for other in drawn if other is not region]
            wrong = _PLANTERS[fault](_Target(region, others, suggested, controls, data or {}), rng)
            if wrong is not None:
                return _replaced(suggested, region, wrong)
    return None


def _replaced(result: list[ResultItem], region: Drawn, wrong: list[ResultItem]) -> list[ResultItem]:
    if wrong:
        new = dict(zip(map(id, region.items), wrong, strict=True))
        return [new.get(id(item), item) for item in result]
    gone = set(map(id, region.items))
    linked = (item for item in result if region.id and region.id in (item.get("from_id"), item.get("to_id")))
    gone.update(map(id, linked))
    return [item for item in result if id(item) not in gone]


def _changed(region: Drawn, changes: Changes) -> list[ResultItem]:
    return [
        item | {"value": {key: changes.get(key, held) for key, held in item["value"].items()}} for item in region.items
    ]


def _misclassed(target: _Target, rng: np.random.Generator) -> list[ResultItem] | None:
    region = target.region
    for item in region.items:
        control = target.controls.get(item["from_name"])
        if control and region.label and control.tag.endswith("labels") and control.tag in item["value"]:
            labels = [label for label in control.labels if label not in region.label]
            # A class that the task really holds is the likelier slip.
            present = {label for other in target.others for label in other.label or ()}
            if labels := [label for label in labels if label in present] or labels:
                return _changed(region, {control.tag: [labels[rng.integers(len(labels))]]})
    return None


def _omitted(target: _Target, _: np.random.Generator) -> list[ResultItem] | None:
    region = target.region
    # The first item carries the ledger's key, and an empty screen would be a blind task.
    is_needed = not target.others or any(item is target.result[0] for item in region.items)
    is_parent = region.id is not None and any(item.get("parentID") == region.id for item in target.result)
    is_readable = regions.region(region.items[0], regions.image_size(region.items[0])) is not None
    return None if is_needed or is_parent or not is_readable or overlapping([region], target.others) else []


def _shifted(target: _Target, rng: np.random.Generator) -> list[ResultItem] | None:
    region = target.region
    shape = regions.region(region.items[0], regions.image_size(region.items[0]))
    share = float(rng.uniform(*_SHIFT))
    if shape is None or shape.kind in ("brush", "paragraphs") or "startOffset" in region.value:
        return None
    if shape.kind != "span":
        options = list(_across_image(region.value, shape, share))
    elif "original_length" in region.items[0]:
        options = list(_along_recording(shape, region.items[0]["original_length"], share))
    else:
        options = list(_along_text(target, shape))
    for place in rng.permutation(len(options)):
        wrong = _changed(region, options[place])
        if not overlapping([Drawn(region.control, wrong, region.label)], target.others):
            return wrong
    return None


def _across_image(value: Mapping[str, Any], shape: regions.Region, share: float) -> Iterator[Changes]:
    outline = regions.corners(*shape.numbers) if shape.kind == "box" else shape.numbers
    for axis, key in enumerate("xy"):
        low, high = min(outline[axis::2], default=0), max(outline[axis::2], default=0)
        step = share * (_POINT_SIDE if shape.kind == "point" else high - low)
        for by in (step, -step):
            if step < _LEAST_SHIFT or low + by < 0 or high + by > 1:
                continue
            if "points" in value:
                across, down = (100 * by, 0) if key == "x" else (0, 100 * by)
                yield {"points": [[float(x) + across, float(y) + down] for x, y in value["points"]]}
            else:
                yield {key: float(value[key]) + 100 * by}


def _along_recording(shape: regions.Region, length: float, share: float) -> Iterator[Changes]:
    start, end, _ = shape.numbers
    for by in (share * (end - start), share * (start - end)):
        if by and start + by >= 0 and end + by <= length:
            yield {"start": start + by, "end": end + by}


def _along_text(target: _Target, shape: regions.Region) -> Iterator[Changes]:
    """The span with a word more or less at one end."""
    start, end = int(shape.numbers[0]), int(shape.numbers[1])
    quoted, control = target.region.value.get("text"), target.controls.get(target.region.control)
    shown = control.shown if control else None
    text = target.data.get(shown.fields[0]) if shown and shown.fields and not shown.from_url else None
    offset = 0
    if not isinstance(text, str) or shown is None or shown.tag != "text" or quoted not in (None, text[start:end]):
        if not isinstance(quoted, str) or len(quoted) != end - start:
            return
        text, offset = quoted, start
    words = [(word.start() + offset, word.end() + offset) for word in _WORD.finditer(text)]
    before, after = [word for word in words if word[1] <= start], [word for word in words if word[0] >= end]
    inside = [word for word in words if start <= word[0] and word[1] <= end]
    spans = [(first, end) for first, _ in before[-1:] + inside[1:2]]
    spans += [(start, last) for _, last in after[:1] + inside[-2:-1]]
    for first, last in spans:
        if "\n" not in (covered := text[first - offset : last - offset]):
            yield {"start": first, "end": last, "text": covered}


_PLANTERS: dict[Fault, Callable[[_Target, np.random.Generator], list[ResultItem] | None]] = {
    "class": _misclassed,
    "shift": _shifted,
    "omission": _omitted,
}
"""Each gives the region's spoilt items, or None where it can't spoil that region."""
