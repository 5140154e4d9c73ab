"""A result as the editor shows it: regions, answers and relations, however a model chose to write them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ls_bridge import regions
from ls_bridge.config import Control
from ls_bridge.records import ResultItem
from ls_bridge.results import answer

QUESTIONS = frozenset({"choices", "taxonomy", "rating", "number", "pairwise", "textarea", "datetime", "ranker"})
"""The tags that ask for a value. All others draw regions or give them a class."""

Answers = dict[str, Any]
"""By control. A frozen set holds several ticks; any other value is one answer."""

_REPEATED = re.compile(r"\{\{\w+\}\}")


@dataclass(slots=True, eq=False)
class Drawn:
    """One region, with all the result items about it. The first of them has its place."""

    control: str
    items: list[ResultItem]
    label: tuple[str, ...] | None = None
    """None where the result doesn't speak of a class."""
    answers: Answers = field(default_factory=dict)

    @property
    def id(self) -> str | None:
        key = self.items[0].get("id")
        return str(key) if key else None

    @property
    def value(self) -> dict[str, Any]:
        value: dict[str, Any] = self.items[0]["value"]
        return value

    @property
    def canvas(self) -> tuple[str, str]:
        """The object, and the image of a gallery, that it is drawn on."""
        return str(self.items[0].get("to_name")), str(self.items[0].get("item_index") or 0)


@dataclass(slots=True)
class Screen:
    regions: list[Drawn]
    answers: dict[str, Answers]
    """By image of a gallery; under "" for the whole task."""
    relations: list[ResultItem]


def screen_of(result: Iterable[ResultItem], controls: Mapping[str, Control]) -> Screen:
    """Items that the editor drops, because no control fits them, are left out."""
    about: dict[str | int, list[tuple[Control, ResultItem]]] = {}
    loose: list[tuple[Control, ResultItem]] = []
    screen = Screen([], {}, [])
    for item in result:
        if item.get("type") == "relation":
            screen.relations.append(item)
        elif isinstance(item.get("value"), dict) and (control := _control(item, controls)):
            if regions.has_place(item["value"]):
                # The editor makes a region of each item that has no id, even of two at one place.
                about.setdefault(str(item["id"]) if item.get("id") else len(about), []).append((control, item))
            else:
                loose.append((control, item))
    for control, item in loose:
        if (control.per_region or control.tag not in QUESTIONS) and str(item.get("id")) in about:
            about[str(item["id"])].append((control, item))
        elif (given := _answer(item, control)) is not None:
            image = str(item.get("item_index", 0)) if control.per_region else ""
            screen.answers.setdefault(image, {})[control.name] = given  # of several, the editor keeps the last
    screen.regions = [_drawn(parts) for parts in about.values()]
    return screen


def _control(item: ResultItem, controls: Mapping[str, Control]) -> Control | None:
    name, tag = str(item.get("from_name")), str(item.get("type"))
    if control := controls.get(name):
        target = item.get("to_name", control.to_name)
        is_known = target in (control.to_name, name) or any(
            target in each.to_name.split(",") for each in controls.values()
        )
        return control if is_known else None
    for control in controls.values():  # a Repeater makes "topic_0" and "topic_1" of "topic_{{idx}}"
        if "{{" in control.name and re.fullmatch(r"\d+".join(map(re.escape, _REPEATED.split(control.name))), name):
            return replace(control, name=name)
    if not tag.endswith("labels"):
        return None
    # The editor hands the regions of an unknown control to a tool of the same shape, and drops their class.
    tools = {each.tag: each for each in reversed(list(controls.values())) if each.to_name == item.get("to_name")}
    return tools.get(tag.removesuffix("labels")) or tools.get(tag) or tools.get("labels")


def _drawn(parts: list[tuple[Control, ResultItem]]) -> Drawn:
    # A shape's tool outranks the Labels beside it, and either outranks a question about the region.
    owner = min((control for control, _ in parts), key=lambda each: (each.tag in QUESTIONS, each.tag == "labels"))
    drawn = Drawn(owner.name, [item for _, item in parts])
    for control, item in parts:
        if control.tag in QUESTIONS and control.name != owner.name:
            if (given := _answer(item, control)) is not None:
                drawn.answers[control.name] = given
        elif control.name == item.get("from_name") and (names := _classes(item, control)) is not None:
            drawn.label = tuple(sorted({*(drawn.label or ()), *names}))
    return drawn


def _classes(item: ResultItem, control: Control) -> list[str] | None:
    if control.tag in QUESTIONS:  # a Taxonomy can label spans
        given = _answer(item, control)
        return None if given is None else list(map(str, given if isinstance(given, frozenset) else [given]))
    held = [names for key, names in item["value"].items() if key.endswith("labels") and names is not None]
    return [stored(str(name), control) for names in held for name in regions.listed(names)] if held else None


def _answer(item: ResultItem, control: Control) -> Any:
    value = item["value"]
    if control.tag in ("datetime", "ranker"):
        return value.get(control.tag) or None
    if control.tag == "choices" and isinstance(value.get("choices"), str):
        item = item | {"value": {"choices": [value["choices"]]}}
    given = answer([item], control)
    if control.tag in ("choices", "taxonomy") and isinstance(given, frozenset):
        return frozenset(stored(tick, control) for tick in given) or None
    return stored(given, control) if control.tag == "choices" else given


def stored(name: Any, control: Control) -> Any:
    """A model may give an option's caption, where the editor stores its alias."""
    if isinstance(name, tuple):
        return tuple(stored(step, control) for step in name)
    alias = name
    for choice in control.choices:
        if choice.label == name:
            return name
        if choice.caption == name:
            alias = choice.label
    return alias
