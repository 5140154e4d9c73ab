"""The regions in Label Studio's annotations, as one drawing for each control."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from agreement.coding import Codes
from agreement.regions.fusion import Fused
from agreement.regions.matching import greedy
from agreement.regions.method import customary_threshold
from agreement.regions.scenes import scenes_of
from agreement.regions.shapes.base import Shapes
from agreement.regions.shapes.boxes import Boxes, Spans
from agreement.regions.shapes.masks import Masks, Runs
from agreement.regions.shapes.poses import Poses
from agreement.regions.table import Regions
from agreement.study import Drawing, Unscored
from agreement.wording import counted
from ls_bridge import regions as results
from ls_bridge.columns import own_data
from ls_bridge.config import Control
from ls_bridge.errors import InputError
from ls_bridge.records import Annotation, ResultItem, Task
from ls_bridge.regions import Region, Size

_POSE = "pose"


class Ballot(NamedTuple):
    task: Task
    annotator: str
    annotation: Annotation


@dataclass(slots=True)
class Mark:
    """One region of one ballot. `items` are all result items about it: its own, its label and its answers."""

    ballot: int
    annotator: str
    region: Region
    label: str | None
    items: list[ResultItem]


def drawings(
    controls: Sequence[Control], ballots: Sequence[Ballot]
) -> tuple[list[tuple[Drawing, list[Mark]]], list[Unscored]]:
    """For the controls that draw regions. Of one annotator's ballots on a task, the last counts."""
    ballots = list({(ballot.task.id, ballot.annotator): ballot for ballot in ballots}.values())
    items = [[item for item in each.annotation.items if isinstance(item.get("value"), dict)] for each in ballots]
    found, unscored = [], []
    for control in controls:
        if _only_names_shapes(control, controls):
            continue
        sizes = {
            ballot.task.id: size
            for ballot, own in zip(ballots, items, strict=True)
            for item in own
            if item.get("from_name") == control.name and (size := results.image_size(item))
        }
        marks, unread = _marks(control, ballots, items, sizes)
        if any(mark.items[0].get("item_index") for mark in marks):
            unscored.append(Unscored(control.name, "Tasks of several images are not scored. Make a task of each."))
        elif unread > len(marks):
            reason = "Its regions can't be read: times must be numbers or ISO 8601, and masks need the image's size."
            unscored.append(Unscored(control.name, reason))
        else:
            notes = [f"Left out: {counted(unread, 'region')} that can't be read."] if unread else []
            if any(
                mark.items[0]["value"].get("rotation") and ballots[mark.ballot].task.id not in sizes for mark in marks
            ):
                notes.append("Some turned shapes don't give their image's size, so that image is taken to be square.")
            marks, shapes = _shapes(marks, ballots, items)
            regions = Regions.from_sheets(
                [ballot.task.id for ballot in ballots],
                [ballot.annotator for ballot in ballots],
                [mark.ballot for mark in marks],
                [mark.label for mark in marks],
                shapes,
                _arrival(ballots),
            )
            captions = {choice.label: choice.caption for each in (*controls, control) for choice in each.choices}
            write = partial(_as_tasks, ballots, marks)
            found.append((Drawing(control.name, regions, captions, tuple(notes), sizes, write=write), marks))
    return found, unscored


def _only_names_shapes(control: Control, controls: Sequence[Control]) -> bool:
    """A Labels control beside a bare Rectangle, Polygon or the like gives those shapes their classes."""
    bare = (other for other in controls if not other.tag.endswith("labels"))
    return control.tag == "labels" and any(other.to_name == control.to_name for other in bare)


def _marks(
    control: Control, ballots: Sequence[Ballot], items: Sequence[list[ResultItem]], sizes: Mapping[int, Size]
) -> tuple[list[Mark], int]:
    marks, unread = [], 0
    for place, own in enumerate(items):
        others: dict[str, list[ResultItem]] = {}
        for item in own:
            if item.get("from_name") != control.name:
                others.setdefault(results.identity(item), []).append(item)
        for item in own:
            if item.get("from_name") != control.name:
                continue
            if region := results.region(item, results.image_size(item) or sizes.get(ballots[place].task.id)):
                about = [item, *others.get(results.identity(item), ())] if others else [item]
                marks.append(
                    Mark(
                        place,
                        ballots[place].annotator,
                        region,
                        next(filter(None, map(results.label, about)), None),
                        about,
                    )
                )
            else:
                unread += 1
    return marks, unread


def _shapes(
    marks: list[Mark], ballots: Sequence[Ballot], items: Sequence[list[ResultItem]]
) -> tuple[list[Mark], Shapes]:
    kinds = {mark.region.kind for mark in marks}
    if kinds == {"point"}:
        return _poses(marks, items)
    if kinds == {"paragraphs"}:
        return marks, Spans(_across_paragraphs(marks, ballots))
    if len(kinds) > 1 and kinds != {"box", "outline"}:
        control = marks[0].items[0]["from_name"]
        raise InputError(f"The control {control!r} holds regions of kinds that can't be compared.")
    return marks, shapes_of([mark.region for mark in marks])


def shapes_of(regions: Sequence[Region]) -> Shapes:
    """Regions of one kind, or boxes and outlines. Each point stands alone, and paragraphs are taken as equally long."""
    kinds, numbers = {region.kind for region in regions}, [region.numbers for region in regions]
    if kinds <= {"box"}:
        return Boxes(numbers)
    if kinds <= {"box", "outline"}:
        from agreement.regions.shapes.polygons import polygons

        return polygons([[results.corners(*row) if kind == "box" else row] for kind, row in regions])
    if kinds == {"brush"}:
        return Masks([Runs(np.array(row[2:], dtype=np.int64), int(row[1]), int(row[0])) for row in numbers])
    if kinds == {"point"}:
        return Poses([[(*row, 1)] for row in numbers], sizes=np.ones((len(numbers), 2)))
    if kinds == {"paragraphs"}:
        length = max(offset for row in numbers for offset in row[1::2])
        return Spans([(first * length + start, last * length + end) for first, start, last, end in numbers])
    return Spans([row[:2] for row in numbers], [int(row[2]) for row in numbers])


def match_two(sides: Sequence[int], labels: Sequence[Any], regions: Sequence[Region]) -> list[tuple[int, int]]:
    """Match the regions of side 0 with those of side 1, as on a task with two annotators and no calibration."""
    shapes = shapes_of(regions)
    table = Regions.from_sheets([0, 0], [0, 1], sides, [str(label) for label in labels], shapes)
    similarity = shapes.similarities[0]
    unit = greedy(scenes_of(table, similarity, customary_threshold(shapes, similarity)))
    members: dict[int, list[int]] = {}
    for number, row in zip(unit.tolist(), table.shape.tolist(), strict=True):
        members.setdefault(number, []).append(row)
    return [(rows[0], rows[1]) for rows in members.values() if len(rows) == 2]


def _poses(marks: list[Mark], items: Sequence[list[ResultItem]]) -> tuple[list[Mark], Shapes]:
    """Points under one parent region are a pose, with their labels as its joints. Otherwise each stands alone."""
    groups: dict[tuple[int, str], list[Mark]] = {}
    parent_of = {(mark.ballot, results.identity(mark.items[0])): mark.items[0].get("parentID") for mark in marks}
    for mark in marks:
        root = results.identity(mark.items[0])
        for _ in items[mark.ballot]:  # joints may hang from one another
            if not (parent := parent_of.get((mark.ballot, root))):
                break
            root = str(parent)
        groups.setdefault((mark.ballot, root), []).append(mark)
    grouped = sum(len(group) for group in groups.values() if len(group) > 1)
    if 2 * grouped <= len(marks) or any(len({mark.label for mark in group}) < len(group) for group in groups.values()):
        return marks, Poses([(*mark.region.numbers, 1) for mark in marks])
    joints = {name: place for place, name in enumerate(sorted({str(mark.label) for mark in marks}))}
    poses, whole = np.zeros((len(groups), len(joints), 3)), []
    for pose, ((ballot, root), group) in zip(poses, groups.items(), strict=True):
        for mark in group:
            pose[joints[str(mark.label)]] = (*mark.region.numbers, 1)
        around = [] if (ballot, root) in parent_of else [item for item in items[ballot] if str(item.get("id")) == root]
        name = next(filter(None, map(results.label, around)), _POSE)
        whole.append(
            Mark(ballot, group[0].annotator, group[0].region, name, [item for mark in group for item in mark.items])
        )
    return whole, Poses(list(poses))


def _across_paragraphs(marks: Sequence[Mark], ballots: Sequence[Ballot]) -> list[tuple[float, float]]:
    """Places in a task's paragraphs laid end to end. Where the data has no `text`, the spans tell the lengths."""
    lengths: dict[int, Counter[int]] = {}
    for mark in marks:
        task = ballots[mark.ballot].task
        if task.id not in lengths:
            rows = next((field for field in task.data.values() if isinstance(field, list)), [])
            texts = (str(row.get("text", "")) if isinstance(row, dict) else "" for row in rows)
            # The editor counts these offsets in UTF-16 units.
            lengths[task.id] = Counter(dict(enumerate(len(text.encode("utf-16-le", "replace")) // 2 for text in texts)))
        first, start, last, end = map(int, mark.region.numbers)
        for paragraph, offset in ((first, start), (last, end)):
            lengths[task.id][paragraph] = max(lengths[task.id][paragraph], offset)
    starts = {
        task: dict(zip(sorted(own), accumulate((own[row] for row in sorted(own)), initial=0), strict=False))
        for task, own in lengths.items()
    }
    places = ((starts[ballots[mark.ballot].task.id], map(int, mark.region.numbers)) for mark in marks)
    return [(before[first] + start, before[last] + end) for before, (first, start, last, end) in places]


def _arrival(ballots: Sequence[Ballot]) -> Codes:
    """The order in which ballots could be compared: a task's first one waits for its second."""
    order = sorted(range(len(ballots)), key=lambda row: (ballots[row].annotation.created_at, ballots[row].task.id))
    arrival = np.zeros(len(ballots), dtype=np.int64)
    earlier: dict[int, list[int]] = {}
    for turn, row in enumerate(order):
        rows = earlier.setdefault(ballots[row].task.id, [])
        rows.append(row)
        arrival[row] = 2 * turn + 1
        if len(rows) == 2:
            arrival[rows[0]] = 2 * turn
    return arrival


def _as_tasks(ballots: Sequence[Ballot], marks: Sequence[Mark], fused: Sequence[Fused]) -> list[dict[str, Any]]:
    """Tasks to import, each with the fused regions as its one annotation."""
    result: dict[int, list[ResultItem]] = {ballot.task.id: [] for ballot in ballots}
    for number, region in enumerate(fused):
        place = results.box_value(*region.box) if region.box else {}
        items = marks[region.source].items
        ids = {results.identity(item): f"fused-{number}-{part}" for part, item in enumerate(items)}
        # The joints of a pose stay together under its first one.
        head = ids[results.identity(items[0])]
        for item in items:
            own = ids[results.identity(item)]
            kept = {key: held for key, held in item.items() if key not in ("origin", "parentID")}
            parent = {} if own == head else {"parentID": head}
            result[region.item].append(
                kept | parent | {"id": own, "value": item["value"] | place, "score": region.support}
            )
    data = {ballot.task.id: own_data(ballot.task) for ballot in ballots}
    return [{"data": data[task], "annotations": [{"result": items}]} for task, items in result.items()]
