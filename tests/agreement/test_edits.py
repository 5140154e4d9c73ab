import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agreement.edits import Counts, compare, comparison
from ls_bridge.config import parse_config

CONFIG = parse_config("""<View>
  <Text name="text" value="$text"/><Image name="img" value="$image"/>
  <Choices name="label" toName="text"><Choice value="Good" alias="pos"/><Choice value="neg"/></Choices>
  <Choices name="tags" toName="text" choice="multiple"><Choice value="a"/><Choice value="b"/></Choices>
  <Taxonomy name="tree" toName="text"/><Rating name="stars" toName="text"/><Number name="count" toName="text"/>
  <TextArea name="note" toName="text"/><Pairwise name="better" toName="text,text"/><DateTime name="day" toName="text"/>
  <Labels name="ner" toName="text"><Label value="PER"/><Label value="LOC"/></Labels>
  <RectangleLabels name="box" toName="img"><Label value="cat"/><Label value="dog"/></RectangleLabels>
  <PolygonLabels name="outline" toName="img"/><KeyPointLabels name="point" toName="img"/>
  <EllipseLabels name="oval" toName="img"/><Rectangle name="bare" toName="img"/><Labels name="kind" toName="img"/>
  <Choices name="pose" toName="img" perRegion="true"/><Choices name="sharp" toName="img" perItem="true"/>
  <Rating name="part_{{idx}}" toName="text"/>
  <Choices name="why" toName="text" visibleWhen="choice-selected" whenTagName="label" whenChoiceValue="neg"/>
  <HyperText name="page" value="$page"/><HyperTextLabels name="markup" toName="page"/>
</View>""")
CONTROLS = {control.name: control for control in CONFIG.controls}


def item(control, key=None, **value):
    found = {"from_name": control, "to_name": CONTROLS[control].to_name, "type": CONTROLS[control].tag, "value": value}
    return found | ({"id": key} if key else {})


def place(x):
    return {"x": x, "y": 10, "width": 20, "height": 30}


def box(key, x, label="cat", **more):
    return item("box", key, **place(x) | more, rectanglelabels=[label])


def span(key, start, end, label="PER"):
    return item("ner", key, start=start, end=end, labels=[label])


def counts(suggested, answered):
    edits = compare(suggested, answered, CONFIG)
    assert edits.edited == any(each != Counts(kept=each.kept) for each in edits.controls.values())
    return edits.controls


SUGGESTED = {
    "choices": [item("label", "c0", choices=["pos"])],
    "spans": [span("s0", 0, 5), span("s1", 14, 19, "LOC")],
    "boxes": [box("b0", 10), box("b1", 55)],
}
CAPTURED = {
    "boxes_accept": Counts(kept=2),
    "boxes_click_only": Counts(kept=2),
    "boxes_delete_and_add": Counts(kept=1, deleted=1, added=1),
    "boxes_move": Counts(kept=1, moved=1),
    "choices_accept": Counts(kept=1),
    "choices_change": Counts(changed=1),
    "choices_change_and_back": Counts(kept=1),
    "choices_change_with_draft": Counts(changed=1),
    "choices_resumed_draft": Counts(changed=1),
    "spans_accept": Counts(kept=2),
    "spans_click_only": Counts(kept=2),
    "spans_delete_and_add": Counts(kept=1, deleted=1, added=1),
    "spans_relabel": Counts(kept=1, relabelled=1),
}


@pytest.mark.parametrize("with_ids", [True, False])
def test_every_annotation_captured_from_a_browser(shared, with_ids):
    found = {}
    for path in (shared / "label-studio" / "payloads").glob("annotation_*.json"):
        name = path.stem.removeprefix("annotation_")
        suggested = [each if with_ids else each | {"id": None} for each in SUGGESTED[name.split("_")[0]]]
        [found[name]] = counts(suggested, json.loads(path.read_text())["result"]).values()
    # With no id to follow it by, the dragged box is known only by its overlap, which is 0.46.
    assert found == CAPTURED | ({} if with_ids else {"boxes_move": Counts(kept=1, deleted=1, added=1)})


@pytest.mark.parametrize(
    ("control", "key", "suggested", "answered", "expected"),
    [
        ("label", "choices", ["Good"], ["pos"], Counts(kept=1)),
        ("label", "choices", "neg", ["neg"], Counts(kept=1)),
        ("label", "choices", ["neg"], [], Counts(deleted=1)),
        ("tags", "choices", ["a", "b"], ["b", "a"], Counts(kept=2)),
        ("tags", "choices", ["a", "b"], ["b", "c", "d"], Counts(kept=1, deleted=1, added=2)),
        ("tags", "choices", ["a"], [], Counts(deleted=1)),
        ("tree", "taxonomy", [["a", "b"], ["c"]], [["c"], ["a"]], Counts(kept=1, deleted=1, added=1)),
        ("stars", "rating", 3, 4, Counts(changed=1)),
        ("stars", "rating", 3, 0, Counts(deleted=1)),
        ("count", "number", "0", 0.0, Counts(kept=1)),
        ("count", "number", 0, 0.5, Counts(changed=1)),
        ("note", "text", "Hello", ["Hello"], Counts(kept=1)),
        ("note", "text", ["Hello"], ["hello"], Counts(changed=1)),
        ("better", "selected", "left", "right", Counts(changed=1)),
        ("day", "datetime", "2027-01-01", "2027-01-02", Counts(changed=1)),
    ],
)
def test_answers_about_the_whole_task(control, key, suggested, answered, expected):
    before, after = ([item(control, "k", **{key: value})] for value in (suggested, answered))
    assert counts(before, after) == {control: expected}


@pytest.mark.parametrize(
    "suggested",
    [[], [item("tags", choices=[])], [item("note", text=[""])], [{}], [item("stars", rating=2) | {"from_name": "x"}]],
)
def test_a_suggestion_that_shows_nothing_is_none(suggested):
    assert compare(suggested, [item("tags", choices=["a"])], CONFIG) is None


def test_answering_what_the_suggestion_left_open_is_no_edit():
    suggested = [item("label", "c", choices=["neg"]), box("b", 10)]
    more = [item("stars", "r", rating=2), span("s", 0, 4), item("pose", "b", **place(10), choices=["sitting"])]
    assert counts(suggested, more + suggested) == {"label": Counts(kept=1), "box": Counts(kept=1)}


@pytest.mark.parametrize("key", ["b", None])
def test_what_the_editor_does_to_an_untouched_region_is_no_edit(key):
    suggested = [
        box(key, 10, rotation=-30),
        item("point", x=5, y=5, width=1),
        item("outline", points=[[1, 1], [9, 1], [9, 9]]),
        span(None, "3", "8"),
    ]
    saved = [
        item("ner", "s", start=3, end=8, text="Alice", labels=["PER"]),
        item("outline", "o", points=[[0.9999999999999999, 1], [9, 1], [9, 9.000000000000002]], closed=True),
        item("point", "p", x=5, y=5, width=0.37),
        box("b", 9.999999999999998, rotation=330),
    ]
    assert counts(suggested, saved) == dict.fromkeys(["box", "point", "outline", "ner"], Counts(kept=1))


@pytest.mark.parametrize(
    ("answered", "expected"),
    [
        (box("b", 10.02), Counts(moved=1)),
        (box("b", 10, rotation=5), Counts(moved=1)),
        (box("b", 75), Counts(moved=1)),
        (box("b", 12, "dog"), Counts(relabelled=1)),
        (box("new", 10), Counts(kept=1)),
        (box("new", 10, "dog"), Counts(relabelled=1)),
        (box("new", 16), Counts(moved=1)),  # IoU 14/26
        (box("new", 17), Counts(deleted=1, added=1)),  # IoU 13/27
        (box("new", 11, rotation=2), Counts(moved=1)),
        (box("new", 10) | {"item_index": 1}, Counts(deleted=1, added=1)),
    ],
)
def test_the_fate_of_a_box(answered, expected):
    assert counts([box("b", 10)], [answered]) == {"box": expected}


@pytest.mark.parametrize(
    "shape",
    [
        lambda by: item("ner", start=10 + by, end=30 + by),
        lambda by: item("ner", start="1", end="1", startOffset=10 + by, endOffset=30 + by),
        lambda by: item("outline", points=[[by, 0], [by + 30, 0], [by + 30, 30]]),
        lambda by: item("oval", x=20 + by, y=20, radiusX=10, radiusY=10),
        lambda by: item("point", x=20 + by, y=20),
    ],
)
def test_a_shape_drawn_again_nearby_is_moved_and_one_far_away_is_another(shape):
    assert list(counts([shape(0)], [shape(1)]).values()) == [Counts(moved=1)]
    assert list(counts([shape(0)], [shape(40)]).values()) == [Counts(deleted=1, added=1)]


def test_redrawn_regions_go_to_their_own_class_first():
    suggested, answered = [box(None, 10), box(None, 13, "dog")], [box("x", 12), box("y", 11, "dog")]
    assert counts(suggested, answered) == {"box": Counts(moved=2)}


def test_a_model_that_repeats_a_region_made_two():
    assert counts([box(None, 10), box(None, 10)], [box("x", 10)]) == {"box": Counts(kept=1, deleted=1)}


@pytest.mark.parametrize(("label", "expected"), [("cat", Counts(kept=1)), ("dog", Counts(relabelled=1))])
@pytest.mark.parametrize(
    "suggested",
    [
        [item("bare", "r", **place(10)), item("kind", "r", labels=["cat"])],
        [item("kind", "r", **place(10), labels=["cat"])],
        [box("r", 10)],
    ],
)
def test_a_shape_and_its_label_are_one_region_in_any_style(suggested, label, expected):
    saved = [item("bare", "r", **place(10)), item("kind", "r", **place(10), labels=[label])]
    assert list(counts(suggested, saved).values()) == [expected]


PATHS = {"start": "/p[1]", "end": "/p[1]", "startOffset": 0, "endOffset": 5}
SAVED_PATHS = PATHS | {"start": "/p[1]/text()[1]", "end": "/p[1]/text()[1]", "globalOffsets": {"start": 0, "end": 5}}
POS, LABELLED = item("label", choices=["pos"]), item("kind", **place(10), labels=["cat"])


@pytest.mark.parametrize(
    ("suggested", "saved"),
    [
        ([POS, item("why", choices=["rude"])], [POS]),
        ([POS, item("stars", rating=3) | {"to_name": "nothing"}], [POS]),
        ([item("tags", choices=["a"]), item("tags", choices=["b"])], [item("tags", choices=["b"])]),
        ([item("markup", **PATHS)], [item("markup", **SAVED_PATHS)]),
        ([item("box", **place(10), labels=["cat"])], [item("box", **place(10))]),
        ([box(None, 10) | {"from_name": "gone"}], [item("bare", **place(10))]),
        ([LABELLED, item("bare", **place(10))], [item("bare", **place(10)), LABELLED]),
        ([box(None, 10), item("pose", **place(10), choices=["up"])],) * 2,
    ],
)
def test_predictions_that_the_editor_saves_otherwise_are_still_accepted(suggested, saved):
    """Each is what Label Studio 1.23 stored when Submit was pressed at once."""
    saved = [each | {"id": f"new-{number}", "origin": "prediction"} for number, each in enumerate(saved)]
    assert not compare(suggested, saved, CONFIG).edited


def test_answers_about_a_region_follow_it():
    suggested = [box("a", 10), item("pose", "a", choices=["up"]), box("b", 50), item("pose", "b", choices=["up"])]
    answered = [box("new", 11), item("pose", "new", **place(11), choices=["down"])]
    assert counts(suggested, answered) == {"box": Counts(moved=1, deleted=1), "pose": Counts(changed=1)}


def test_each_image_of_a_gallery_and_each_repeated_control_has_its_own_answer():
    def result(*answers):
        images = [item("sharp", choices=[answer]) | {"item_index": index} for index, answer in enumerate(answers)]
        return [*images, {"from_name": "part_3", "value": {"rating": len(answers[0])}}]

    expected = {"sharp": Counts(kept=1, changed=1), "part_3": Counts(changed=1)}
    assert counts(result("yes", "no"), result("no", "no")) == expected


def test_relations_follow_their_regions():
    def result(second, way):
        relation = {"type": "relation", "from_id": "a", "to_id": second, "direction": way}
        return [span("a", 0, 4), span(second, 8, 12), relation]

    assert counts(result("b", "right"), result("new", "right"))["(relations)"] == Counts(kept=1)
    assert counts(result("b", "right"), result("b", "left"))["(relations)"] == Counts(deleted=1, added=1)


KEYS = st.sampled_from(["a", "b", "c"])
BOXES = st.builds(box, KEYS, st.sampled_from([10, 12, 60]), st.sampled_from(["cat", "dog"]))
BOXES |= st.builds(box, KEYS, st.just(10), rotation=st.sampled_from([0, 9]))
CHOICES = st.builds(
    lambda key, label: item("label", key, choices=[label]), KEYS, st.sampled_from(["pos", "Good", "neg"])
)


@given(st.lists(st.tuples(BOXES, st.none() | BOXES) | st.tuples(CHOICES, st.none() | CHOICES), min_size=1, max_size=3))
def test_the_short_cut_changes_no_result(pairs):
    suggested, answered = [one for one, _ in pairs], [other or one for one, other in pairs]
    quick = compare(suggested, answered, CONFIG)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(comparison, "_plain", lambda *_: None)
        assert compare(suggested, answered, CONFIG) == quick


JUNK = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text("a1", max_size=2), st.lists, max_leaves=4
)
FIELDS = ["x", "y", "width", "height", "rotation", "points", "start", "end", "rle", "choices", "labels", "text"]
ITEMS = st.fixed_dictionaries(
    {
        "from_name": st.sampled_from(list(CONTROLS)) | JUNK,
        "value": st.dictionaries(st.sampled_from(FIELDS), JUNK) | JUNK,
    },
    optional=dict.fromkeys(["id", "type", "to_name", "item_index"], JUNK),
)


@given(st.lists(ITEMS, max_size=3), st.lists(ITEMS, max_size=3))
def test_whatever_a_client_stored_can_be_compared_and_equals_itself(one, other):
    compare(one, other, CONFIG)
    edits = compare(one, one, CONFIG)
    assert edits is None or not edits.edited


def test_boxes_and_choices_load_no_heavy_library():
    code = (
        "import sys; from agreement.edits import compare; from ls_bridge.config import *\n"
        "config = LabellingConfig((Control('box', 'rectanglelabels', 'img', None),), ())\n"
        f"assert compare({[box('a', 10)]}, {[box('b', 11)]}, config).controls['box'].moved\n"
        "assert not {'scipy', 'shapely'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
