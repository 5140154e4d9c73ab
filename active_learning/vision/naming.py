"""Which of a project's labels each class of a detector stands for."""

import re
from collections.abc import Sequence

from ls_bridge.config import Choice

NO_LABEL = -1

_SAME = (
    "person people pedestrian human",
    "car automobile",
    "truck lorry",
    "bicycle bike",
    "motorcycle motorbike",
    "airplane aeroplane plane aircraft",
    "boat ship",
    "cow cattle",
    "couch sofa",
    "tv television tvmonitor",
    "cellphone mobilephone smartphone phone",
    "refrigerator fridge",
    "donut doughnut",
    "sportsball ball",
    "knife knives",
    "mouse mice",
)
_WIDER = {
    "vehicle": "car truck bus motorcycle van",
    "animal": "bird cat dog horse sheep cow elephant bear zebra giraffe",
}
_COCO_ENDS = ("person", "toothbrush")
_NEVER_IN_COCO = frozenset({0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83})


def known_classes(classes: Sequence[str]) -> list[str]:
    """With "" for those that a detector lists but can't find: COCO has 91 numbers, and examples of only 80."""
    is_coco = (*classes[1:2], *classes[90:]) == _COCO_ENDS
    return [
        "" if name == "N/A" or (is_coco and index in _NEVER_IN_COCO) else name for index, name in enumerate(classes)
    ]


def labels_of(classes: Sequence[str], choices: Sequence[Choice]) -> list[int]:
    """For each class, a place among the choices. `predicted_values` outranks a name, and a name a synonym.

    >>> labels_of(["car", "bus", "person", "kite"], [Choice(name, name) for name in ("Vehicle", "Buses", "People")])
    [0, 1, 2, -1]
    """
    named = [_forms(choice.label, choice.caption) for choice in choices]
    ranks = (
        [_forms(*choice.predicted) for choice in choices],
        named,
        [{word for words in _SAME if not forms.isdisjoint(words.split()) for word in words.split()} for forms in named],
        [{word for form in forms for word in _WIDER.get(form, "").split()} for forms in named],
    )
    places: dict[str, tuple[int, int]] = {}
    for rank, claims in enumerate(ranks):
        for place, forms in enumerate(claims):
            for form in forms:
                places.setdefault(form, (rank, place))
    return [
        min((places[form] for form in _forms(name) if form in places), default=(0, NO_LABEL))[1]
        for name in known_classes(classes)
    ]


def _forms(*names: str) -> set[str]:
    """Each name's letters and digits, and the singular if it may be a plural."""
    bare = {re.sub(r"[\W_]", "", name.casefold()) for name in names}
    endings = ((r"(?<=..)s$", ""), (r"(?<=[sxho])es$", ""), (r"(?<=..)ies$", "y"))
    return (bare | {re.sub(plural, singular, name) for name in bare for plural, singular in endings}) - {""}
