"""A project's labelling config, parsed into the questions that it asks."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from ls_bridge.errors import InputError

DEEPEST = 100
_FIELD = re.compile(r"\$(\w+(?:\.\w+)*)")


@dataclass(frozen=True, slots=True)
class Choice:
    """One option of a control. Annotators read `caption`; results hold `label`, which is the alias if there is one."""

    label: str
    caption: str
    hint: str = ""
    """The tooltip, which often defines the option."""
    predicted: tuple[str, ...] = ()
    """From `predicted_values`: a model's names for the option."""


@dataclass(frozen=True, slots=True)
class Shown:
    """An object tag: what the annotator looks at. `fields` are the keys of the task's data that it displays."""

    name: str
    tag: str
    fields: tuple[str, ...]
    from_url: bool
    is_verbatim: bool = True
    """Whether it shows one value as it stands, so that offsets and coordinates are that value's."""


@dataclass(frozen=True, slots=True)
class Condition:
    """A `visibleWhen`. It has no control if it is about regions, or about any choice at all."""

    control: str | None
    labels: tuple[str, ...]
    """Any of these meets it; without any, every choice does."""
    when_selected: bool


@dataclass(frozen=True, slots=True)
class Control:
    """One question of the config. Tags are in lower case, as in a result's `type`."""

    name: str
    tag: str
    to_name: str
    shown: Shown | None
    choices: tuple[Choice, ...] = ()
    multiple: bool = False
    nested: bool = False
    per_region: bool = False
    conditional: bool = False
    max_rating: int | None = None
    paths: tuple[tuple[Choice, ...], ...] = ()
    """Each option with those above it, from the top."""
    conditions: tuple[Condition, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(choice.label for choice in self.choices)

    @property
    def is_single_choice(self) -> bool:
        """Whether the answer is one label for the whole task."""
        return self.tag == "choices" and not (self.multiple or self.nested or self.per_region)


@dataclass(frozen=True, slots=True)
class LabellingConfig:
    controls: tuple[Control, ...]
    fields: tuple[str, ...]
    """Every key of the task's data that an object tag displays."""
    shown: tuple[Shown, ...] = ()


@lru_cache(maxsize=256)
def parse_config(xml: str) -> LabellingConfig:
    """Parse a labelling config, keeping its controls in the order of the page.

    >>> config = parse_config('''<View><Text name="body" value="$msg"/>
    ...     <Choices name="topic" toName="body"><Choice value="Refunds" alias="ref"/></Choices></View>''')
    >>> config.controls[0].labels, config.fields
    (('ref',), ('msg',))
    """
    try:
        root = fromstring(xml.strip(), forbid_dtd=True)
    except (ParseError, DefusedXmlException) as error:
        raise InputError(f"The labelling config is not valid XML: {error}") from error
    _check_depth(root)
    named = [(element, attributes) for element in root.iter() if "name" in (attributes := _attributes(element))]
    objects = {
        attributes["name"]: _shown(element, attributes) for element, attributes in named if "toname" not in attributes
    }
    gates: dict[Element, list[dict[str, str]]] = {}
    for element in root.iter():
        if "visiblewhen" in (attributes := _attributes(element)):
            for child in element.iter():
                gates.setdefault(child, []).append(attributes)
    asking = [(element, attributes) for element, attributes in named if "toname" in attributes]
    options = {attributes["name"]: list(map(_choice, _options(element))) for element, attributes in asking}
    controls = tuple(
        replace(
            _control(element, attributes, objects, conditional=element in gates),
            conditions=tuple(filter(None, (_condition(gate, options) for gate in gates.get(element, [])))),
        )
        for element, attributes in asking
    )
    fields = tuple(dict.fromkeys(key for shown in objects.values() for key in shown.fields))
    return LabellingConfig(controls, fields, tuple(objects.values()))


def _check_depth(root: Element) -> None:
    """Each option keeps the path to it, so the work grows with the square of the depth."""
    level = [root]
    for _ in range(DEEPEST):
        level = [child for element in level for child in element]
    if level:
        raise InputError(f"The labelling config's tags are nested over {DEEPEST} deep. Check that each is closed.")


def _condition(gate: Mapping[str, str], options: Mapping[str, list[Choice]]) -> Condition | None:
    """None for one that holds as a task opens."""
    when, name = gate["visiblewhen"], gate.get("whentagname")
    if when == "no-region-selected":
        return None
    aliases = {choice.caption: choice.label for choice in options.get(name or "", [])}
    labels = tuple(aliases.get(value, value) for value in gate.get("whenchoicevalue", "").split(",") if value)
    return Condition(name if when.startswith("choice-") else None, labels, when != "choice-unselected")


def _attributes(element: Element) -> dict[str, str]:
    # The editor reads tag and attribute names in any letter case.
    return {name.lower(): value for name, value in element.attrib.items()}


def _shown(element: Element, attributes: Mapping[str, str]) -> Shown:
    fields = _FIELD.findall(attributes.get("value") or attributes.get("valuelist", ""))
    is_verbatim = bool(_FIELD.fullmatch(attributes.get("value", ""))) and attributes.get("encoding", "none") == "none"
    from_url = attributes.get("valuetype") == "url"
    return Shown(attributes["name"], element.tag.lower(), tuple(fields), from_url, is_verbatim)


def _control(
    element: Element, attributes: Mapping[str, str], objects: Mapping[str, Shown], *, conditional: bool
) -> Control:
    choices = {choice.label: choice for choice in map(_choice, _options(element)) if choice.label}
    is_tree = element.tag.lower() == "taxonomy" or _is_on(attributes, "allownested")
    return Control(
        name=attributes["name"],
        tag=element.tag.lower(),
        to_name=attributes["toname"],
        shown=objects.get(attributes["toname"].split(",")[0]),
        choices=tuple(choices.values()),
        multiple=attributes.get("choice") == "multiple",
        nested=_is_on(attributes, "allownested"),
        per_region=_is_on(attributes, "perregion") or _is_on(attributes, "peritem"),
        conditional=conditional,
        max_rating=_max_rating(attributes) if element.tag.lower() == "rating" else None,
        paths=tuple(dict.fromkeys(_paths(element))) if is_tree else tuple((choice,) for choice in choices.values()),
    )


def _paths(control: Element) -> Iterator[tuple[Choice, ...]]:
    above: dict[Element, tuple[Choice, ...]] = {}
    for option in _options(control):  # a parent comes before its children
        path = (*above.get(option, ()), _choice(option))
        above.update(dict.fromkeys(option.iter(), path))
        if all(step.label for step in path):
            yield path


def _options(control: Element) -> list[Element]:
    """A control's options, less those of any other control that stands inside it."""
    inner = (child for child in control.iter() if child is not control and "toname" in _attributes(child))
    foreign = {descendant for child in inner for descendant in child.iter()}
    return [child for child in control.iter() if child.tag.lower() in ("choice", "label") and child not in foreign]


def _choice(element: Element) -> Choice:
    attributes = _attributes(element)
    caption = attributes.get("value") or (element.text or "").strip()
    predicted = tuple(filter(None, map(str.strip, attributes.get("predicted_values", "").split(","))))
    return Choice(attributes.get("alias") or caption, caption, attributes.get("hint", "").strip(), predicted)


def _max_rating(attributes: Mapping[str, str]) -> int | None:
    stars = attributes.get("maxrating", "5").strip()
    return int(stars) if stars.isdecimal() and len(stars) < 4 else None


def _is_on(attributes: Mapping[str, str], name: str) -> bool:
    return attributes.get(name, "").lower() == "true"
