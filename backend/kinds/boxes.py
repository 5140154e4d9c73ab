"""Boxes on an image: a RectangleLabels control."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from active_learning.features import Features
from active_learning.heads import Head
from active_learning.heads.boxes import Box, Boxes, Drawn, fit_boxes
from active_learning.vision.naming import NO_LABEL, known_classes, labels_of
from agreement.task_votes import labels_named
from backend.kinds.base import Guess, Lesson
from backend.kinds.regions import Drawing
from ls_bridge import regions
from ls_bridge.config import Choice
from ls_bridge.records import ResultItem
from ls_bridge.results import result_item

_LATEST_ANSWERS = 2000  # plenty for one number a label
_MOST_SCORED = 5000
_CLASSES_NAMED = 5


class Boxing(Drawing):
    @cached_property
    def choices(self) -> tuple[Choice, ...]:
        unclear = labels_named(self.control, self.unclear)
        return tuple(choice for choice in self.control.choices if choice.label not in unclear)

    @property
    def obstacle(self) -> str | None:
        if not self.choices:
            return "the labelling config lists no labels for it"
        if any(label != NO_LABEL for label in self._labels):
            return None
        known = list(filter(None, known_classes(self.means.detector_classes)))
        return (
            f"the detector {self.means.detector.rsplit('@', 1)[0]} knows none of its labels "
            f"({_some([choice.caption for choice in self.choices])}), only {_some(known)}. Set `detector` to a model "
            'that was trained on such objects. If it knows one by another name, give that Label predicted_values="name"'
        )

    def read(self, items: Sequence[ResultItem]) -> tuple[Box, ...] | None:
        """No boxes is an answer, but nothing other than boxes that can't be read is none."""
        own = [item for item in items if item.get("from_name") == self.control.name]
        drawn = [item for item in own if item.get("value")]
        boxes = tuple(sorted(box for item in drawn for box in self._boxes_in(item)))
        return boxes if boxes or not drawn else None

    def learn(self, lesson: Lesson) -> Head | None:
        given = lesson.answers[-_LATEST_ANSWERS:]
        details = lesson.pool.features([one.content for one in given]).details
        answers = [Drawn(detail, one.answer, one.weight) for detail, one in zip(details, given, strict=True)]
        return Head(fit_boxes(self._labels, answers), list(range(len(self.choices))), most_scored=_MOST_SCORED)

    def suggest(self, head: Head, features: Features) -> list[Guess]:
        assert isinstance(head.fitted, Boxes)
        picks = map(head.fitted.pick, features.details)
        return [self.guess(list(map(self._item, pick.boxes)), pick.chance, pick.least_sure, {}) for pick in picks]

    @cached_property
    def _labels(self) -> list[int]:
        return labels_of(self.means.detector_classes, self.choices)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {choice.label: place for place, choice in enumerate(self.choices)}

    def _boxes_in(self, item: ResultItem) -> Iterator[Box]:
        """One for each of its labels. A turned box counts as the upright one around it, as a detector would draw it."""
        value = item.get("value")
        shape = regions.region(item, regions.image_size(item)) if isinstance(value, dict) else None
        if not (shape and shape.numbers and shape.kind in ("box", "outline")):
            return
        outline = regions.corners(*shape.numbers) if shape.kind == "box" else shape.numbers
        across, down = outline[::2], outline[1::2]
        for name in map(str, regions.listed(item["value"].get(self.control.tag))):
            if name in self._places:
                yield Box(self._places[name], min(across), min(down), max(across), max(down))

    def _item(self, box: Box) -> ResultItem:
        left, top, right, bottom = (round(side, 5) for side in box[1:])
        place = {key: round(at, 3) for key, at in regions.box_value(left, top, right - left, bottom - top).items()}
        return result_item(self.control, place | {self.control.tag: [self.choices[box.label].label]}, "")


def _some(names: Sequence[str]) -> str:
    more = len(names) - _CLASSES_NAMED
    return ", ".join(names[:_CLASSES_NAMED]) + (f" and {more} more" if more > 0 else "") or "unnamed classes"
