"""Comparing an answer with its suggestion, by value."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from agreement.edits.counts import Counts, Edits, total
from agreement.edits.pairing import Pairs, pair, same_class, same_place
from agreement.edits.screen import Answers, Drawn, Screen, screen_of, stored
from ls_bridge.config import Control, LabellingConfig
from ls_bridge.records import ResultItem
from ls_bridge.regions import has_place, listed

RELATIONS = "(relations)"
"""The name under which relations between regions are counted, since they belong to no control."""

_KEPT, _CHANGED, _MOVED = Counts(kept=1), Counts(changed=1), Counts(moved=1)
_RELABELLED, _DELETED, _ADDED = Counts(relabelled=1), Counts(deleted=1), Counts(added=1)
_FILLED_IN = frozenset({"rotation", "closed", "text"})

Fates = Iterator[tuple[str, Counts]]


def compare(suggested: list[ResultItem], answered: list[ResultItem], config: LabellingConfig) -> Edits | None:
    """What an annotator did to a suggestion; None if it put nothing on screen.

    Answering a control that the suggestion left open is no edit.

    >>> from ls_bridge.config import parse_config
    >>> config = parse_config('<View><Text name="t" value="$t"/><Rating name="stars" toName="t"/></View>')
    >>> three, five = ([{"from_name": "stars", "value": {"rating": stars}}] for stars in (3, 5))
    >>> compare(three, five, config).controls["stars"].changed, compare(three, three, config).edited
    (1, False)
    """
    if not suggested:
        return None
    controls = {control.name: control for control in config.controls}
    if len(suggested) == len(answered) and (plain := _plain(suggested, answered, controls)):
        return plain
    before, after = screen_of(suggested, controls), screen_of(answered, controls)
    fates: dict[str, list[Counts]] = {}
    for name, fate in _fates(before, after, controls):
        fates.setdefault(name, []).append(fate)
    counts = {name: own[0] if len(own) == 1 else total(own) for name, own in fates.items()}
    return Edits(any(each.edited for each in counts.values()), counts) if counts else None


def _plain(suggested: list[ResultItem], answered: list[ResultItem], controls: Mapping[str, Control]) -> Edits | None:
    """A short cut for most annotations: single choices and untouched regions, in the order they were suggested."""
    counts: dict[str, Counts] = {}
    ids: set[str] = set()
    edited = False
    try:
        for one, other in zip(suggested, answered, strict=False):
            name, value, saved = one["from_name"], one["value"], other["value"]
            control = controls[name]
            if other["from_name"] != name or "item_index" in other or other["id"] in ids:
                return None
            ids.add(other["id"])
            if (
                control.tag.endswith("labels")
                and has_place(value)
                and (value == saved or _only_filled_in(value, saved))
            ):
                counts[name] = Counts(counts[name].kept + 1) if name in counts else _KEPT
                continue
            if not control.is_single_choice or name in counts or len(value) != 1:
                return None
            [label], [chosen] = value["choices"], saved["choices"]
            if label == chosen and label and isinstance(label, str):
                counts[name] = _KEPT
            elif _are_two_options(label, chosen, control):
                counts[name], edited = _CHANGED, True
            else:
                return None
    except (LookupError, TypeError, ValueError, AttributeError):
        return None
    return Edits(edited, counts)


def _only_filled_in(value: dict[str, Any], saved: dict[str, Any]) -> bool:
    """Whether the editor did no more than add what models tend to leave out."""
    return (
        value.items() <= saved.items()
        and saved.keys() - value.keys() <= _FILLED_IN
        and ("rotation" in value or not saved.get("rotation"))
    )


def _are_two_options(label: object, other: object, control: Control) -> bool:
    are_names = isinstance(label, str) and isinstance(other, str) and "" not in (label, other)
    return are_names and stored(label, control) != stored(other, control)


def _fates(before: Screen, after: Screen, controls: Mapping[str, Control]) -> Fates:
    for image, answers in before.answers.items():
        yield from _of_answers(answers, after.answers.get(image, {}), controls)
    if before.regions:
        pairs = pair(before.regions, after.regions)
        yield from _of_regions(before.regions, after.regions, pairs, controls)
        yield from _of_relations(before, after, pairs)


def _of_answers(suggested: Answers, answered: Answers, controls: Mapping[str, Control]) -> Fates:
    for name, value in suggested.items():
        given = answered.get(name)
        if given is None and name in controls and controls[name].conditional:
            continue  # the editor drops the answers of a hidden control
        if isinstance(value, frozenset):
            yield name, _of_sets(value, given or frozenset())
        else:
            yield name, _DELETED if given is None else _KEPT if given == value else _CHANGED


def _of_sets(suggested: frozenset[Any], answered: frozenset[Any]) -> Counts:
    kept = len(suggested & answered)
    return Counts(kept=kept, deleted=len(suggested) - kept, added=len(answered) - kept)


def _of_regions(
    suggested: Sequence[Drawn], answered: Sequence[Drawn], pairs: Pairs, controls: Mapping[str, Control]
) -> Fates:
    tools = {region.control for region in suggested}
    for region in suggested:
        if (partner := pairs.get(region)) is None:
            yield region.control, _DELETED
            continue
        stayed = same_place(region, partner)
        if stayed or partner.id == region.id:
            tools.add(partner.control)  # the editor may file a region under another control than the model did
        yield region.control, (_KEPT if stayed else _MOVED) if same_class(region, partner) else _RELABELLED
        yield from _of_answers(region.answers, partner.answers, controls)
    taken = set(pairs.values())
    yield from ((region.control, _ADDED) for region in answered if region not in taken and region.control in tools)


def _of_relations(before: Screen, after: Screen, pairs: Pairs) -> Fates:
    # A suggested region stands under the name of the one that it became.
    if suggested := _relations(before, {region.id: pairs.get(region, region) for region in before.regions}):
        yield RELATIONS, _of_sets(suggested, _relations(after, {region.id: region for region in after.regions}))


def _relations(screen: Screen, regions: Mapping[str | None, Drawn]) -> frozenset[Any]:
    found = set()
    for item in screen.relations:
        start, end = regions.get(str(item.get("from_id"))), regions.get(str(item.get("to_id")))
        if start and end:
            way = item.get("direction")
            ends = frozenset((start, end)) if way == "bi" else (end, start) if way == "left" else (start, end)
            found.add((ends, frozenset(map(str, listed(item.get("labels") or [])))))
    return frozenset(found)
