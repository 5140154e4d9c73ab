"""Which region of an answer each suggested region became."""

from collections.abc import Callable, Hashable, Sequence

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
        (lambda region: region.id, _unchanged),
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
    return one.canvas == other.canvas and regions.same_place(one.value, other.value)


def same_class(suggested: Drawn, answered: Drawn) -> bool:
    """Naming a region that was suggested with no class is no edit. Nor is a class that the editor could not show."""
    return not suggested.label or answered.label is None or suggested.label == answered.label


def overlapping(suggested: Sequence[Drawn], answered: Sequence[Drawn]) -> Pairs:
    """The pairs that KαLOS takes for one object, at its customary threshold."""
    from agreement.task_regions import match_two

    groups: dict[Hashable, list[tuple[int, Drawn, regions.Region]]] = {}
    # Models often leave out the image's size, which turned shapes and masks need.
    sizes = {each.canvas: size for each in (*suggested, *answered) if (size := regions.image_size(each.items[0]))}
    for side, own in enumerate((suggested, answered)):
        for drawn in own:
            if region := regions.region(drawn.items[0], sizes.get(drawn.canvas)):
                kind = "box" if region.kind == "outline" else region.kind
                groups.setdefault((drawn.canvas, kind), []).append((side, drawn, region))
    pairs: Pairs = {}
    for group in groups.values():
        sides, marks, shapes = zip(*group, strict=True)
        if len(set(sides)) == 2:
            matches = match_two(sides, [mark.label for mark in marks], shapes)
            pairs |= {marks[one]: marks[other] for one, other in matches}
    return pairs


def _unchanged(one: Drawn, other: Drawn) -> bool:
    return same_place(one, other) and same_class(one, other)


def _landmark(region: Drawn) -> Hashable:
    return regions.landmark(region.value)
