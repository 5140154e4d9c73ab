"""Which region of an answer each suggested region became."""

from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from agreement.edits.screen import Drawn
from ls_bridge import regions

Pairs = dict[Drawn, Drawn]


def pair(suggested: Sequence[Drawn], answered: Sequence[Drawn]) -> Pairs:
    """Regions left out of the pairs were deleted or added.

    Values come first, so that a region drawn again as it was is no edit. Then ids, which follow a region however
    far it is dragged. What is left was redrawn or had no id, and is matched as KαLOS matches two annotators.
    """
    pairs: Pairs = {}
    stages: list[tuple[Callable[[Drawn], Hashable], Callable[[Drawn, Drawn], bool]]] = [
        (lambda region: region.id, lambda one, other: one.id is not None and _unchanged(one, other)),
        (_landmark, _unchanged),
        (lambda region: region.id, lambda one, _: one.id is not None),
        (_landmark, same_place),
    ]
    for key, fits in stages:
        waiting: dict[Hashable, list[Drawn]] = {}
        for region in answered:
            waiting.setdefault(key(region), []).append(region)
        for region in suggested:
            others = waiting.get(key(region), [])
            if partner := next((other for other in others if fits(region, other)), None):
                others.remove(partner)
                pairs[region] = partner
        taken = set(pairs.values())
        suggested = [region for region in suggested if region not in pairs]
        answered = [region for region in answered if region not in taken]
        if not (suggested and answered):
            return pairs
    return pairs | overlapping(suggested, answered)


def same_place(one: Drawn, other: Drawn) -> bool:
    if one.canvas != other.canvas:
        return False
    # A model's paths into HTML are rewritten on saving, and can't be compared without the page.
    is_rewritten = "globalOffsets" in other.value and "globalOffsets" not in one.value
    return (is_rewritten and other.items[0].get("origin") == "prediction") or regions.same_place(one.value, other.value)


def same_class(suggested: Drawn, answered: Drawn) -> bool:
    """Naming a region that was suggested with no class is no edit. Nor is a class that the editor could not show."""
    return not suggested.label or answered.label is None or suggested.label == answered.label


def overlapping(suggested: Sequence[Drawn], answered: Sequence[Drawn]) -> Pairs:
    """The pairs that KαLOS takes for one object, at its customary threshold."""
    from agreement.task_regions import match_two

    pairs: Pairs = {}
    first = set(suggested)
    for group in _comparable([*suggested, *answered]):
        marks, sides = list(group), [int(mark not in first) for mark in group]
        if len(set(sides)) == 2:
            matches = match_two(sides, [mark.label for mark in marks], list(group.values()))
            pairs |= {marks[one]: marks[other] for one, other in matches}
    return pairs


def similarities(region: Drawn, others: Sequence[Drawn]) -> list[float]:
    """KαLOS's similarity of a region to each of some others, from 0 to 1."""
    from agreement.task_regions import shapes_of

    group = next((group for group in _comparable([region, *others]) if region in group), None)
    if group is None:
        return [0.0] * len(others)
    shapes, rows = shapes_of(list(group.values())), np.arange(len(group))
    scores = dict(zip(group, shapes.compare(shapes.similarities[0], 0 * rows, rows).tolist(), strict=True))
    return [scores.get(other, 0.0) for other in others]


def _comparable(marks: Sequence[Drawn]) -> Iterable[dict[Drawn, regions.Region]]:
    """The regions that can be read, in groups of one canvas and one kind of shape."""
    groups: dict[Hashable, dict[Drawn, regions.Region]] = {}
    # Models often leave out the image's size, which turned shapes and masks need.
    sizes = {mark.canvas: size for mark in marks if (size := regions.image_size(mark.items[0]))}
    for mark in marks:
        if region := regions.region(mark.items[0], sizes.get(mark.canvas)):
            groups.setdefault((mark.canvas, "box" if region.kind == "outline" else region.kind), {})[mark] = region
    return groups.values()


def _unchanged(one: Drawn, other: Drawn) -> bool:
    return one.label == other.label and one.control == other.control and same_place(one, other)


def _landmark(region: Drawn) -> Hashable:
    return regions.landmark(region.value)
