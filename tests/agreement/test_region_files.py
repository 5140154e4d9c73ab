"""Regions through the command: Label Studio exports, COCO, YOLO and LIDC, and what the report says of them."""

import csv
import json
import random
from pathlib import Path

import numpy as np
import pytest
from label_studio_sdk.converter.brush import mask2rle

SQUARE = {"x": 10, "y": 10, "width": 20, "height": 20}


def item(tag, value, name="shapes", size=(100, 100), **more):
    labels = {tag: ["cat"]} if tag.endswith("labels") else {}
    about = {"from_name": name, "to_name": "image", "type": tag, "original_width": size[0], "original_height": size[1]}
    return about | {"value": labels | value} | more


def box(x=10, y=10, label="cat", **value):
    return item("rectanglelabels", SQUARE | {"x": x, "y": y, "rectanglelabels": [label]} | value)


def export(*tasks, data=None):
    """Each task is a result for each annotator; None is a skip."""
    return [
        {
            "id": number,
            "data": {"image": f"{number}.jpg"} | (data or {}),
            "annotations": [
                {"completed_by": user, "result": result or [], "was_cancelled": result is None}
                | {"created_at": f"2027-01-01T{number // 60:02}:{number % 60:02}:{user:02}Z"}
                for user, result in enumerate(results, 1)
            ],
        }
        for number, results in enumerate(tasks, 1)
    ]


def coco(*annotations, raters=("ana", "ben"), **image):
    return {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 6, "height": 4, "rater_list": raters} | image],
        "annotations": [{"image_id": 1, "category_id": 7} | row for row in annotations],
        "categories": [{"id": 7, "name": "cat"}],
    }


def jittered(tasks, spread, seed=0):
    draw = random.Random(seed)
    places = ([(draw.uniform(0, 25) + 50 * side, draw.uniform(5, 70)) for side in (0, 1)] for _ in range(tasks))
    return [
        [
            [box(draw.gauss(x, spread), draw.gauss(y, spread), label) for (x, y), label in zip(own, "ab", strict=True)]
            for _ in "12"
        ]
        for own in places
    ]


@pytest.fixture
def scored(agree, saved):
    return lambda content, *options: next(iter(agree(saved("in.json", content), *options).values()))


def brush(rows):
    mask = np.zeros((30, 40), dtype=np.uint8)
    mask[rows, 5:25] = 255
    return item("brushlabels", {"format": "rle", "rle": mask2rle(mask)}, size=(40, 30))


def paragraphs(first, start, last, end):
    return item("paragraphlabels", {"start": str(first), "startOffset": start, "end": str(last), "endOffset": end})


def ellipse(across, down, rotation=0):
    return item("ellipselabels", {"x": 50, "y": 50, "radiusX": across, "radiusY": down, "rotation": rotation})


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        (box(50, 50, height=10, rotation=180), box(30, 40, height=10), 1),
        # 40 × 10 pixels, turned upright, on an image twice as wide as high.
        (box(50, 20, height=10, rotation=90) | {"original_width": 200}, box(45, 20, width=5, height=40), 1),
        (ellipse(20, 10, 90), ellipse(10, 20), 1),
        (ellipse(20, 10), ellipse(10, 10), 0.5),
        (
            item("polygonlabels", {"points": [[0, 0], [9, 0], [9, 9]]}),
            item("polygonlabels", {"points": [[0, 0], [9, 0], [9, 9], [0, 9]]}),
            0.5,
        ),
        (brush(slice(0, 20)), brush(slice(10, 30)), 1 / 3),
        (item("labels", {"start": 0, "end": 4}), item("labels", {"start": 1, "end": 5}), 0.6),
        (
            item(
                "hypertextlabels",
                {
                    "start": "/p[1]",
                    "end": "/p[2]",
                    "startOffset": 9,
                    "endOffset": 1,
                    "globalOffsets": {"start": 9, "end": 19},
                },
            ),
            item(
                "hypertextlabels",
                {
                    "start": "/p[1]",
                    "end": "/p[1]",
                    "startOffset": 9,
                    "endOffset": 14,
                    "globalOffsets": {"start": 9, "end": 14},
                },
            ),
            0.5,
        ),
        (paragraphs(0, 2, 1, 4), paragraphs(1, 0, 1, 4), 4 / 10),
        (
            item("timeserieslabels", {"start": "2027-01-01 10:00", "end": "2027-01-01 14:00"}),
            item("timeserieslabels", {"start": "2027-01-01 11:00", "end": "2027-01-01 14:00"}),
            0.75,
        ),
        (
            item("labels", {"start": 0, "end": 2.5, "channel": 0}),
            item("labels", {"start": 0, "end": 2.5, "channel": 1}),
            None,
        ),
        (
            item("keypointlabels", {"x": 10, "y": 10, "width": 1}),
            item("keypointlabels", {"x": 20, "y": 20, "width": 1}),
            0.9,
        ),
    ],
)
def test_each_kind_of_region_is_read(scored, first, second, overlap):
    control = scored(export([[first], [second]], data={"talk": [{"text": "Hello 😀"}]}), "--threshold", 0.1)
    assert control["placed"]["value"] == (overlap and pytest.approx(overlap, abs=1e-3))


def test_a_skip_is_missing_and_an_empty_answer_disagrees(scored):
    control = scored(export([[box()], [box()], None], [[box()], []], [[box()], None]))
    assert (control["items"], control["estimates"]["kalos_mean"]["value"]) == (2, 0.5)
    assert "calibration" not in control["threshold_from"]
    assert "8 tasks" in control["calibration_failure"]


def test_a_shape_its_label_and_its_answers_are_one_region(agree, saved):
    def region(x, label, state):
        place = SQUARE | {"x": x}
        return [
            item("rectangle", place, id=f"r{x}"),
            item("labels", place | {"labels": [label]}, "kind", id=f"r{x}"),
            item("choices", place | {"choices": [state]}, "state", id=f"r{x}"),
        ]

    first = region(0, "cat", "A") + region(25, "cat", "A") + region(50, "dog", "B") + region(75, "dog", "B")
    second = region(76, "dog", "B") + region(51, "cat", "B") + region(26, "cat", "B") + region(1, "cat", "A")
    controls = agree(saved("in.json", export([first, second])))
    assert list(controls) == ["shapes", "state"]
    assert (controls["shapes"]["regions"], controls["shapes"]["classed"]["value"]) == (8, 0.75)
    assert controls["state"]["estimates"]["cohen_kappa"]["value"] == pytest.approx(0.5)


def test_points_under_one_parent_are_a_pose(scored):
    def joint(name, x):
        return item("keypointlabels", {"x": x, "y": x, "keypointlabels": [name]}, id=name, parentID="person")

    pose = [joint("nose", 10), joint("eye", 20), joint("ear", 30)]
    control = scored(export([pose, [joint("eye", 20), joint("nose", 40)]]), "--threshold", 0.1)
    assert (control["regions"], control["placed"]["value"]) == (2, pytest.approx(1 - (0.3 + 0 + 1) / 3))


def test_a_csv_export_gives_the_figures_of_the_json_export(agree, saved, scored):
    tasks = export(*jittered(12, 2), [[box()], []])
    with Path("in.csv").open("w", newline="") as file:
        rows = [
            (
                task["id"],
                task["data"]["image"],
                row["completed_by"],
                9 * task["id"] + row["completed_by"],
                row["created_at"],
                json.dumps([part["value"] for part in row["result"]]) if row["result"] else "",
            )
            for task in tasks
            for row in task["annotations"]
        ]
        csv.writer(file).writerows([("id", "image", "annotator", "annotation_id", "created_at", "shapes"), *rows])
    assert agree("in.csv")["shapes"]["estimates"] == scored(tasks)["estimates"]


def test_odd_regions_are_handled_and_counted(scored):
    bow_tie = item("polygonlabels", {"points": [[0, 0], [9, 9], [9, 0], [0, 9]]})
    flat, off = (item("polygonlabels", {"points": points}) for points in ([[1, 1]], [[90, 90], [120, 90], [99, 99]]))
    control = scored(export([[bow_tie, flat, off, item("polygonlabels", {"points": [["a"]]})], [bow_tie, off]]))
    assert control["found"]["value"] == pytest.approx(4 / 5)
    for count in (
        "1 region that can't be read",
        "1 region with no extent",
        "2 outlines that",
        "2 regions reaching off",
    ):
        assert count in " ".join(control["notes"])


def test_one_miss_among_boxes_of_one_class_is_explained_and_no_alarm(scored):
    control = scored(export(*[[[box()], [box()]]] * 99, [[box()], []]))
    assert control["estimates"]["kalos_global"]["value"] == pytest.approx(0)
    assert "With one class" in control["explanation"]
    assert control["found"]["value"] == pytest.approx(198 / 199)
    assert control["headline"]["advice"] == "Go on labelling."


def test_empty_tasks_do_not_hide_disagreement(scored):
    control = scored(export(*[[[], []]] * 200, *[[[box()], []]] * 12))
    assert control["estimates"]["kalos_mean"]["value"] > 0.9
    assert (control["empty_items"], control["without_empty"]["mean"]["value"]) == (200, 0)
    assert control["headline"]["verdict"] == "People mark different things"


def test_classes_are_ranked_one_against_the_rest(scored):
    tasks = [[[box(label=label)]] * 2 for label in ["cat"] * 49 + ["dog"] * 50]
    control = scored(export(*tasks, [[box(label="cat")], [box(label="dog")]]))
    assert [row["pooled"] for row in control["difficulty"]] == pytest.approx([0, 0])
    assert [row["alpha"]["value"] for row in control["labels"]] == pytest.approx([0.98, 0.98], abs=0.001)


def test_sloppy_boxes_are_called_sloppy_though_calibration_forgives_them(scored):
    control = scored(export(*jittered(64, 3.5)))
    assert control["threshold"] < 0.3
    assert control["estimates"]["kalos_mean"]["value"] > 0.75 > 0.3 > control["at_half_iou"]["mean"]["value"]
    assert control["headline"]["verdict"] == "People draw the same thing differently"


def test_a_growing_projects_threshold_holds_still_until_it_doubles(scored):
    tasks = jittered(64, 1.5)
    early, later, doubled = (scored(export(*tasks[:count]))["threshold"] for count in (32, 63, 64))
    assert early == later != doubled


def test_run_length_masks_packed_or_not_and_beside_polygons(scored):
    # Of 4 rows by 6 columns: the first three columns, and the second to the fourth.
    first = {"rater_id": "ana", "segmentation": {"size": [4, 6], "counts": [0, 12, 12]}}
    packed = {"size": [4, 6], "counts": "4404"}  # 4, 4, 0, then 8 as a difference from 4
    for second in ({"size": [4, 6], "counts": [4, 12, 8]}, packed, [[1, 0, 4, 0, 4, 4, 1, 4]]):
        control = scored(coco(first, {"rater_id": "ben", "segmentation": second}), "--threshold", 0.1)
        assert control["placed"]["value"] == pytest.approx(0.5)


def test_the_geometry_of_a_coco_file_can_be_chosen(scored):
    halves = ("ana", [0, 0, 4, 0, 4, 4]), ("ben", [0, 0, 0, 4, 4, 4])
    both = coco(*({"rater_id": name, "bbox": [0, 0, 4, 4], "segmentation": [ring]} for name, ring in halves))
    assert [scored(both, *options)["found"]["value"] for options in ([], ["--geometry", "box"])] == [0, 1]


def test_an_earlier_pass_is_no_second_vote(scored):
    rows = [
        {"rater_id": name, "session_id": session, "bbox": [0, 0, 2, 2]} for name, session in [("ana", 10), ("ben", 1)]
    ]
    control = scored(coco(*rows, raters={"ana": [10, 2], "ben": [1]}))
    assert (control["estimates"]["kalos_mean"]["value"], control["annotators"]) == (1, 2)
    assert [(own["annotator"], own["alpha"]["value"]) for own in control["self_consistency"]] == [("ana", 0)]


def test_a_coco_file_or_a_yolo_folder_for_each_annotator(agree, saved):
    saved("ana.json", coco({"bbox": [0, 0, 3, 2]}, raters=None))
    theirs = coco({"image_id": 5, "category_id": 0, "bbox": [0, 0, 3, 3]}, id=5, file_name="images/0a1b2c3d-a.jpg")
    saved("ben.json", theirs | {"categories": [{"id": 0, "name": "cat"}]})
    for name, classes, line in (("ana", "cat", "0 .25 .25 .5 .5\r\n\r\n"), ("ben", "dog\ncat", "1 .25 .375 .5 .75 .9")):
        Path("team", name, "labels").mkdir(parents=True)
        saved(f"team/{name}/classes.txt", classes)
        saved(f"team/{name}/labels/a.txt", line)
    for paths in (["ana.json", "ben.json"], ["team"], ["team/ana", "team/ben"]):
        control = agree(*paths)["regions"]
        assert [control[part]["value"] for part in ("found", "classed", "placed")] == pytest.approx([1, 1, 2 / 3])
    saved("team/ana/labels/b.txt", "0 .5 .5 .1 .1")
    saved("team/ben/b.jpg", b"")
    assert agree("team")["regions"]["found"]["value"] == pytest.approx(2 / 3)


def test_lidc_volumes(scored):
    def nodule(*depths):
        return [{"contours": [{"z_position": z, "points": [[0, 0], [9, 0], [9, 9]]} for z in depths]}]

    readers = {"one": nodule(1.5, 3, 4.5), "two": nodule(3, 4.5), "three": []}
    control = scored({"scan": {"width": 512, "height": 512, "annotators": readers}})
    assert (control["found"]["value"], control["placed"]["value"]) == pytest.approx((0.5, 2 / 3))


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (coco({"bbox": [0, 0, 1, 1]}), [], "no rater_id"),
        (coco({"rater_id": "ana", "bbox": [0, 0, 1]}), [], "A bbox is"),
        (coco({"rater_id": "ana", "bbox": [0, 0, 1, 1]}, width=0), [], "Image 1 needs a width"),
        (coco({"rater_id": "ana", "bbox": [0, 0, 1, 1]}), ["--geometry", "keypoints"], "No annotation has keypoints"),
        (coco({"rater_id": "ana", "segmentation": {"size": [4, 6], "counts": [9, 99]}}), [], "do not fit its size"),
        (export([[box()], [box()]]), ["--similarity", "keypoints"], "iou, giou, centroid"),
        (export([[box()], [box()]]), ["--threshold", 1.5], "at most 1"),
        (export([[item("choices", {"choices": ["a"]})]] * 2), ["--threshold", 0.5], "are for regions"),
    ],
)
def test_bad_input_gets_one_message_with_its_cause(labelproof, saved, content, options, cause):
    ran = labelproof("agree", saved("in.json", content), *options)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert cause in ran.err


def test_page_terminal_and_csv_show_the_regions_and_keep_labels_as_text(labelproof, saved):
    tasks = export(*jittered(16, 1), [[box(label="<i>=1")], [box(label="a")]])
    ran = labelproof("agree", saved("in.json", tasks), "--html", "out.html", "--csv", "out.csv")
    page, rows = Path("out.html").read_text(), list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert "1 object: 1 classed differently" in ran.out
    assert "<title>&lt;i&gt;=1</title></path>" in page
    assert "<i>" not in page
    assert [float(row["value"]) for row in rows if row["subject"] == "classed"] == [pytest.approx(32 / 33)]


def test_consensus_writes_tasks_that_label_studio_can_import(labelproof, saved):
    tasks = export([[box(10)], [box(11)], [box(15, label="dog"), box(70)]], [[], [], [box()]])
    assert labelproof("consensus", saved("in.json", tasks), "--out", "out.json").status == 0
    first, second = json.loads(Path("out.json").read_text())
    (fused,) = first["annotations"][0]["result"]
    assert (fused["value"]["x"], fused["value"]["rectanglelabels"]) == (pytest.approx(11), ["cat"])
    assert second == {"data": {"image": "2.jpg"}, "annotations": [{"result": []}]}
