"""The regions in a result: shapes on an image, in fractions of its sides, and spans of text or time."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from ls_bridge.records import ResultItem

Kind = Literal["box", "outline", "brush", "point", "span", "paragraphs"]
Size = tuple[float, float]

_ELLIPSE_CORNERS = 64
_PLACE = ("x", "y", "width", "height", "rotation", "radiusX", "radiusY", "points", "rle", "start", "end")
_ANCHORS = frozenset({"x", "points", "start", "rle", "sequence", "ranges", "vertices", "imageDataURL"})
_OFFSETS = ("startOffset", "endOffset")
_OUTLINE = frozenset({*_PLACE, *_ANCHORS, *_OFFSETS, "globalOffsets", "channel", "frame", "enabled"})
_NOISE = 1e-6
"""Above what the editor's arithmetic adds to a number, and below any move of a mouse."""


class Region(NamedTuple):
    """What `numbers` holds depends on the kind.

    box: x, y, width, height. outline: x and y of each corner. point: x, y. span: start, end, channel.
    paragraphs: first paragraph, offset, last paragraph, offset. brush: width, height, then each pixel, counted
    row by row, at which the mask turns on or off.
    """

    kind: Kind
    numbers: Sequence[float]


def identity(item: ResultItem) -> str:
    """What the items about one region share: its id, or its place in CSV and JSON-MIN, which drop ids."""
    return str(item.get("id") or [item["value"].get(key) for key in _PLACE])


def has_place(value: Mapping[str, Any]) -> bool:
    """Whether an item's value is about a region."""
    return not _ANCHORS.isdisjoint(value)


def same_place(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether two values put a region at one place. What only one of them says is the editor's addition.

    >>> same_place({"x": 10, "y": 5, "rotation": -30}, {"x": 10.000000000000002, "y": 5, "rotation": 330})
    True
    """
    try:
        return _same_place(one, other)
    except RecursionError:  # lists that are nested hundreds deep name no place
        return False


def _same_place(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    if _ANCHORS.intersection(one) != _ANCHORS.intersection(other):
        return False
    if "globalOffsets" in one and "globalOffsets" in other:  # the editor rewrites the paths of a span in HTML
        return _alike(one["globalOffsets"], other["globalOffsets"])
    keys = {key for key, held in one.items() if held != other.get(key, held) and key in _OUTLINE}
    if not ("height" in one and "height" in other):
        keys.discard("width")  # the size of a keypoint's marker, which follows the zoom
    turned_alike = _alike(one.get("rotation") or 0, other.get("rotation") or 0, period=360)
    return turned_alike and all(_alike(one[key], other[key]) for key in keys - {"rotation"})


def landmark(value: Mapping[str, Any]) -> int | None:
    """A rough key that values with the same place share, so that not all pairs need comparing."""
    try:
        first = value["points"][0][0] if "points" in value else value.get("x", value.get("start"))
        # The odd shift keeps round numbers, and the noise on them, away from the steps.
        return math.floor(10 * float(first) + 0.3183)
    except (ValueError, TypeError, LookupError, OverflowError):
        return None


def label(item: ResultItem) -> str | None:
    """The region's label. Several labels count as one class."""
    names = (name for key, held in item["value"].items() if key.endswith("labels") and held for name in listed(held))
    return " + ".join(sorted(map(str, names))) or None


def image_size(item: ResultItem) -> Size | None:
    match item if "original_width" in item else item["value"]:
        case {"original_width": int() | float() as width, "original_height": int() | float() as height}:
            return (width, height) if is_frame(width, height) else None
    return None


def is_frame(width: float, height: float) -> bool:
    """Whether an image can be of this size, in any unit."""
    return 1e-9 < width < 1e15 and 1e-9 < height < 1e15


def region(item: ResultItem, size: Size | None) -> Region | None:
    """The region that an item describes on an image of this size, or None if it can't be read."""
    try:
        found = _region(item["value"], size)
    except (ValueError, TypeError, LookupError, OverflowError):
        return None
    return found if found and math.hypot(*found.numbers) < 1e15 else None


def box_value(x: float, y: float, width: float, height: float) -> dict[str, float]:
    return {"x": 100 * x, "y": 100 * y, "width": 100 * width, "height": 100 * height, "rotation": 0}


def corners(x: float, y: float, width: float, height: float) -> list[float]:
    return [x, y, x + width, y, x + width, y + height, x, y + height]


def listed(held: Any) -> list[Any]:
    return held if isinstance(held, list) else [held]


def _alike(one: Any, other: Any, period: float = math.inf) -> bool:
    if one == other:
        return True
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_alike, one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_alike(one[key], other[key]) for key in one.keys() & other.keys() & _OUTLINE)
    try:
        return abs(math.remainder(float(one) - float(other), period)) <= _NOISE
    except (ValueError, TypeError, OverflowError):
        return False


def _region(value: Mapping[str, Any], size: Size | None) -> Region | None:
    def fractions(*keys: str) -> list[float]:
        return [float(value[key]) / 100 for key in keys]

    turn = math.radians(float(value.get("rotation") or 0) % 360)
    match value:
        case {"rle": list() as packed} if size:
            return Region("brush", _brush(bytes(packed), int(size[0]), int(size[1])))
        case {"points": list() as points}:
            return Region("outline", [float(number) / 100 for x, y in points for number in (x, y)])
        case {"radiusX": _}:
            x, y, across, down = fractions("x", "y", "radiusX", "radiusY")
            return Region("outline", _turned(_ellipse(across, down), x, y, turn, size))
        case {"height": _}:
            x, y, width, height = fractions("x", "y", "width", "height")
            if turn:
                return Region("outline", _turned(corners(0, 0, width, height), x, y, turn, size))
            return Region("box", (x, y, width, height))
        case {"x": _}:
            return Region("point", fractions("x", "y"))
        case {"globalOffsets": {"start": start, "end": end}}:
            return Region("span", (float(start), float(end), 0))
        case {"startOffset": start, "endOffset": end}:
            return Region("paragraphs", (int(value["start"]), int(start), int(value["end"]), int(end)))
        case {"start": start, "end": end}:
            return Region("span", (_moment(start), _moment(end), int(value.get("channel") or 0)))
    return None


def _ellipse(across: float, down: float) -> list[float]:
    step = 2 * math.pi / _ELLIPSE_CORNERS
    # The corners lie a little outside, so that the polygon has the ellipse's area.
    grown = math.sqrt(step / math.sin(step))
    angles = (step * corner for corner in range(_ELLIPSE_CORNERS))
    return [grown * number for angle in angles for number in (across * math.cos(angle), down * math.sin(angle))]


def _turned(offsets: Sequence[float], x: float, y: float, turn: float, size: Size | None) -> list[float]:
    """The editor turns clockwise about (x, y) in pixels, which is not a turn in fractions of unequal sides."""
    aspect, cos, sin = size[0] / size[1] if size else 1, math.cos(turn), math.sin(turn)
    return [
        number
        for across, down in zip(offsets[::2], offsets[1::2], strict=True)
        for number in (x + across * cos - down * sin / aspect, y + across * sin * aspect + down * cos)
    ]


def _moment(value: Any) -> float:
    try:
        return float(value)
    except ValueError:
        time = datetime.fromisoformat(value)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _brush(packed: bytes, width: int, height: int) -> list[float]:
    """The editor packs RGBA bytes into runs of repeated or literal words. The mask is where alpha is not zero."""
    bits = f"{int.from_bytes(packed):0{8 * len(packed)}b}"
    words, word_bits = int(bits[:32], 2), int(bits[32:37], 2) + 1
    length_bits = {f"{kind:02b}": int(bits[37 + 4 * kind : 41 + 4 * kind], 2) + 1 for kind in range(4)}
    if words != 4 * width * height or not words:
        raise ValueError("the mask is not of the image's size")
    edges: list[float] = []
    word, read, clear, is_on = 0, 53, "0" * word_bits, False
    while word < words:
        first = read + 3 + length_bits[bits[read + 1 : read + 3]]
        stop = word + int(bits[read + 3 : first], 2) + 1
        step = 0 if bits[read] == "1" else word_bits
        read = first + word_bits + (stop - word - 1) * step
        for alpha in range(word | 3, stop if stop < words else words, 4):
            if bits.startswith(clear, first + (alpha - word) * step) == is_on:
                edges.append(alpha // 4)
                is_on = not is_on
            if not step:
                break
        word = stop
    if read > len(bits):
        raise ValueError("the mask is cut short")
    return [width, height, *edges, *[width * height] * is_on]
