from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import pytest
from shapely import Polygon, affinity, box

from agreement.edits import Counts, compare
from backend.oversight import catching
from backend.oversight.wrong_regions import plant_fault
from ls_bridge.config import parse_config

LABELS = '<Label value="a"/><Label value="b"/><Label value="c"/>'
CONFIG = parse_config(f"""<View><Image name="img" value="$image"/><Text name="text" value="$text"/>
  <RectangleLabels name="box" toName="img">{LABELS}</RectangleLabels><Labels name="ner" toName="text">{LABELS}</Labels>
  <PolygonLabels name="outline" toName="img">{LABELS}</PolygonLabels>
  <KeyPointLabels name="point" toName="img">{LABELS}</KeyPointLabels>
  <Rectangle name="bare" toName="img"/><Labels name="kind" toName="img">{LABELS}</Labels>
  <Choices name="topic" toName="text"><Choice value="x"/></Choices></View>""")
CONTROLS = {control.name: control for control in CONFIG.controls}
TEXT = " 😀 Ada Lovelace met the young Charles Babbage in central London"


def item(name, key, label=None, **value):
    control = CONTROLS[name]
    value |= {control.tag: [label]} if label else {}
    return {"id": key, "from_name": name, "to_name": control.to_name, "type": control.tag, "value": value, "score": 0.9}


def span(words, label):
    start = TEXT.index(words)
    return item("ner", words, label, start=start, end=start + len(words), text=words)


PLACES = [("p", "a", 0, 0), ("q", "b", 45, 40), ("r", "a", 80, 75)]
SIDES = {"width": 20, "height": 25}
SUGGESTIONS = {
    "boxes": [item("box", key, label, x=x, y=y, **SIDES) for key, label, x, y in PLACES],
    "turned": [item("box", key, label, x=x / 2 + 25, y=y / 2, rotation=40, **SIDES) for key, label, x, y in PLACES],
    "polygons": [item("outline", key, label, points=[[x, y], [x + 20, y], [x, y + 25]]) for key, label, x, y in PLACES],
    "points": [item("point", key, label, x=x, y=y) for key, label, x, y in PLACES],
    "two tags": [
        part
        for key, label, x, y in PLACES
        for part in (item("bare", key, x=x, y=y, **SIDES), item("kind", key, label, x=x, y=y, **SIDES))
    ],
    "spans": [span("Ada Lovelace", "a"), span("Charles Babbage", "a"), span("London", "b")],
}
FATES = {"class": Counts(kept=2, relabelled=1), "shift": Counts(kept=2, moved=1), "omission": Counts(kept=2, deleted=1)}


@dataclass
class Planted:
    honest: list
    result: list

    @property
    def right(self):
        return [each for each in self.honest if each not in self.result]

    @property
    def wrong(self):
        return [each for each in self.result if each not in self.honest]

    @property
    def fault(self):
        [fate] = [one for one in compare(self.honest, self.result, CONFIG).controls.values() if one.edited]
        return "class" if fate.relabelled else "shift" if fate.moved else "omission"


def plant(honest, seed, data=None):
    return Planted(honest, plant_fault(honest, CONFIG, np.random.default_rng(seed), data))


def is_caught(planted, answer, config):
    return catching.is_caught(planted.result, planted.honest, answer, config)


def canaries(kind, fault=None, data=None):
    data = {"text": TEXT} if data is None else data
    planted = [plant(SUGGESTIONS[kind], seed, data) for seed in range(18)]
    found = [each for each in planted if fault in (None, each.fault)]
    assert found
    return found


@pytest.mark.parametrize("kind", SUGGESTIONS)
def test_one_region_is_spoilt_and_nothing_gives_it_away(kind):
    before = deepcopy(SUGGESTIONS[kind])
    planted = canaries(kind)
    assert SUGGESTIONS[kind] == before
    assert planted == canaries(kind)
    assert {each.fault for each in planted} == set(FATES)
    bare = [each | {"value": set(each["value"])} for each in before]
    for each in planted:
        assert list(compare(before, each.result, CONFIG).controls.values()) == [FATES[each.fault]]
        assert all(shown | {"value": set(shown["value"])} in bare for shown in each.result)
        assert each.result[0]["id"] == before[0]["id"]


def geometry(value):
    if "points" in value:
        return Polygon(value["points"])
    upright = box(value["x"], value["y"], value["x"] + value["width"], value["y"] + value["height"])
    return affinity.rotate(upright, value.get("rotation", 0), origin=(value["x"], value["y"]))


@pytest.mark.parametrize("kind", ["boxes", "turned", "polygons"])
def test_a_shifted_shape_stays_in_the_image_and_is_clearly_off_its_object(kind):
    for planted in canaries(kind, "shift"):
        right, wrong = geometry(planted.right[0]["value"]), geometry(planted.wrong[0]["value"])
        assert box(0, 0, 100, 100).covers(wrong)
        assert 0 < right.intersection(wrong).area / right.union(wrong).area < 0.5


@pytest.mark.parametrize("data", [{"text": TEXT}, {}])
def test_a_shifted_span_quotes_whole_words_of_the_text(data):
    for planted in canaries("spans", "shift", data):
        value = planted.wrong[0]["value"]
        assert TEXT[value["start"] : value["end"]] == value["text"]
        assert f" {value['text']} " in f"{TEXT} "


@pytest.mark.parametrize("kind", SUGGESTIONS)
def test_a_canary_is_caught_by_mending_it_whatever_else_is_edited(kind):
    for planted in canaries(kind):
        other = next(each["id"] for each in planted.result if each["id"] != planted.right[0]["id"])
        redrawn = [each | {"id": f"new {each['id']}"} for each in SUGGESTIONS[kind]]
        for answer, caught in ((planted.result, False), (SUGGESTIONS[kind], True), (redrawn, True)):
            assert is_caught(planted, answer, CONFIG) is caught
            less_another = [each for each in answer if not each["id"].endswith(other)]
            assert is_caught(planted, less_another, CONFIG) is caught


def with_wrong(planted, **changes):
    return [each | {"value": each["value"] | changes} if each in planted.wrong else each for each in planted.result]


def test_another_edit_of_the_spoilt_region_is_no_catch():
    for planted in canaries("boxes", "class"):
        assert not is_caught(planted, with_wrong(planted, height=22), CONFIG)
    for planted in canaries("boxes", "shift"):
        assert not is_caught(planted, with_wrong(planted, rectanglelabels=["c"]), CONFIG)


@pytest.mark.parametrize(("way_back", "caught"), [(0.1, False), (0.8, True)])
def test_a_shifted_box_must_end_nearer_its_object(way_back, caught):
    for planted in canaries("boxes", "shift"):
        right, wrong = planted.right[0]["value"], planted.wrong[0]["value"]
        place = {key: wrong[key] + way_back * (right[key] - wrong[key]) for key in "xy"}
        assert is_caught(planted, with_wrong(planted, **place), CONFIG) is caught


@pytest.mark.parametrize(("off_by", "caught"), [(2, True), (30, False)])
def test_an_omitted_box_must_be_drawn_on_its_object(off_by, caught):
    for planted in canaries("boxes", "omission"):
        value = planted.right[0]["value"]
        drawn = item("box", "new", "c", x=value["x"] - off_by, y=value["y"], **SIDES)
        assert is_caught(planted, [*planted.result, drawn], CONFIG) is caught


def test_a_lone_region_is_never_omitted_and_choices_are_left_alone():
    topic = item("topic", "t", choices=["x"])
    assert plant_fault([topic], CONFIG, np.random.default_rng(0)) is None
    lone = [topic, SUGGESTIONS["boxes"][0]]
    assert {plant(lone, seed).fault for seed in range(18)} == {"class", "shift"}


def test_a_wrong_choice_is_not_caught_by_editing_a_region():
    honest, canary = ([item("topic", "t", choices=[label]), *SUGGESTIONS["boxes"]] for label in "yx")
    assert not catching.is_caught(canary, honest, canary[:-1], CONFIG)
    assert catching.is_caught(canary, honest, honest, CONFIG)
