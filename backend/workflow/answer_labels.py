"""The labels in an answer of any kind, whether of the task or of its regions."""

from collections import Counter
from collections.abc import Iterator

from ls_bridge.records import Annotation
from ls_bridge.regions import has_place


def labels_of(annotation: Annotation) -> list[str]:
    return list(dict.fromkeys(_labels(annotation)))


def gist_of(annotation: Annotation) -> str:
    """Equal for two answers with the same choices, and as many regions of each class, wherever those lie."""
    counted = sorted(Counter(_labels(annotation)).items())
    return ", ".join(label if size == 1 else f"{size} × {label}" for label, size in counted) or "nothing"


def _labels(annotation: Annotation) -> Iterator[str]:
    for item in annotation.items:
        value, kind = item.get("value"), str(item.get("type"))
        if isinstance(value, dict):
            classless = kind if has_place(value) and kind != "textarea" else None
            yield from _flatten(value.get("selected" if kind == "pairwise" else kind, classless))


def _flatten(value: object) -> Iterator[str]:
    if isinstance(value, list):
        yield from (label for part in value for label in _flatten(part))
    elif isinstance(value, str | int | float):
        yield str(value)
