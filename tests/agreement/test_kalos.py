"""The method, against kalos 0.8.0 (see benchmarks/region_expected.py), shapely and hand calculations."""

import gzip
import json
import random
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from agreement.files import read_files
from agreement.regions import Regions, fuse, kalos
from agreement.regions.matching import greedy
from agreement.regions.scenes import scenes_of
from ls_bridge.errors import InputError

EXPECTED = json.loads(gzip.decompress(Path(__file__).with_name("kalos_expected.json.gz").read_bytes()))
SQUARE, ELSEWHERE = (0.1, 0.1, 0.2, 0.2), (0.6, 0.6, 0.2, 0.2)


def regions_of(path):
    return read_files(path).drawings[0].regions


def similarity(first, second, geometry, name=None):
    shapes = Regions.from_rows([(1, "a", "x", first), (1, "b", "x", second)], geometry).shapes
    return shapes.compare(name or shapes.similarities[0], np.array([0]), np.array([1]))[0]


def both(score):
    return [score.mean.value, score.pooled.value]


@pytest.mark.parametrize("run", EXPECTED["runs"], ids=lambda run: f"{run['scene']}, {run['similarity']}")
def test_every_figure_equals_the_references(run, saved, request):
    if run["scene"] == "pedestrians":
        path = request.getfixturevalue("shared") / "data/boxes-pedestrians/crowd.coco.json.gz"
    else:
        path = saved("scene.json", EXPECTED["scenes"][run["scene"]])
    settings = {name: run[name] for name in ("similarity", "threshold", "matcher")}
    found = kalos(regions_of(path), **settings, thresholds=list(map(float, run["sensitivity"])))
    ours = {
        "sensitivity": {str(step): both(score) for step, score in found.sensitivity.items()},
        "vitality": {name: [own.mean, own.pooled] for name, own in found.vitality.items() if own.mean is not None},
        "difficulty": {name: [own.mean, own.pooled] for name, own in found.difficulty.items()},
        "pairs": {" ".join(pair): both(score) for pair, score in found.pairs.items()},
    }
    assert both(found) == pytest.approx(run["alpha"], abs=1e-9)
    for part, figures in ours.items():
        assert figures.keys() == run[part].keys()
        for name, (mean, pooled) in figures.items():
            # The reference turns an undefined alpha into 1.
            assert [mean, 1 if pooled is None else pooled] == pytest.approx(run[part][name], abs=1e-9), (part, name)
    if run["scene"] == "pedestrians":
        assert [found.calibration.tau, found.calibration.ks] == pytest.approx([run["tau"], run["ks"]], abs=0.02)


def test_a_near_tie_between_similarities_goes_to_iou(shared):
    assert kalos(regions_of(shared / "data/boxes-pedestrians/crowd.coco.json.gz")).similarity == "iou"


def test_a_similarity_that_is_clearly_better_is_chosen():
    # Thin lines seldom overlap, though their centres are close.
    draw = random.Random(0)
    places = [(image, draw.random(), draw.random()) for image in range(60) for _ in range(3)]
    rows = [(image, name, "x", (x, y + draw.gauss(0, 0.004), 0.05, 0.002)) for image, x, y in places for name in "ab"]
    found = kalos(Regions.from_rows(rows))
    assert found.similarity != "iou"
    assert found.parts.found.value > 0.95 > 0.3 > found.at_half_iou.mean.value


def test_names_and_the_order_of_rows_change_nothing():
    coco = EXPECTED["scenes"]["sparse"]
    rows = [(row["image_id"], row["rater_id"], row["category_id"], row["bbox"]) for row in coco["annotations"]]
    renamed = [(-item, -int(name[-1]), 9 - label, box) for item, name, label, box in rows]
    random.Random(0).shuffle(renamed)
    one, other = kalos(Regions.from_rows(rows)), kalos(Regions.from_rows(renamed))
    assert one.calibration.tau is not None
    assert one.calibration == other.calibration
    assert [one.mean.low, *both(one)] == pytest.approx([other.mean.low, *both(other)])


BOXES = st.tuples(*[st.integers(0, 6)] * 2, *[st.integers(0, 5)] * 2)


@given(BOXES, BOXES)
def test_boxes_polygons_and_masks_agree_with_shapely(first, second):
    one, other = (shapely.box(x, y, x + width, y + height) for x, y, width, height in (first, second))
    iou = giou = 0
    if one.area and other.area:
        union = one.union(other)
        iou = one.intersection(other).area / union.area
        giou = (iou + union.area / union.convex_hull.area) / 2
    rings = [list(box.exterior.coords) for box in (one, other)]
    masks = np.zeros((2, 11, 12), dtype=bool)
    for mask, (x, y, width, height) in zip(masks, (first, second), strict=True):
        mask[y : y + height, x : x + width] = True
    for shapes, geometry in (((first, second), "box"), (rings, "polygon"), (masks, "mask")):
        assert similarity(*shapes, geometry) == pytest.approx(iou)
        assert geometry == "mask" or similarity(*shapes, geometry, "giou") == pytest.approx(giou)


def test_masks_of_different_sizes_are_compared_in_fractions():
    small, large = np.zeros((4, 4), dtype=bool), np.zeros((8, 12), dtype=bool)
    small[:2, :2], large[:4, 3:9] = True, True
    assert [similarity(small, large, "mask"), similarity(large, small, "mask")] == pytest.approx([1 / 3, 1 / 3])


def test_a_bow_tie_keeps_both_halves():
    assert similarity([0, 0, 1, 1, 1, 0, 0, 1], [0, 0, 1, 0, 1, 1, 0, 1], "polygon") == pytest.approx(0.5)


def test_volumes_are_compared_slice_by_slice_less_their_holes():
    outer, hole = [(0, 0), (4, 0), (4, 4), (0, 4)], [(1, 1), (3, 1), (3, 3), (1, 3)]
    ring = [(1, outer, False), (1, hole, True), (2, outer, False)]
    assert similarity(ring, [(0, outer, False), (1, outer, False)], "volume") == pytest.approx(12 / 48)


@pytest.mark.parametrize("matcher", ["greedy", "hungarian", "agglomerative"])
@given(st.lists(st.tuples(st.integers(0, 1), st.sampled_from("abcd"), st.sampled_from("xy"), BOXES), max_size=25))
def test_a_unit_stays_on_one_task_and_holds_no_annotator_twice(matcher, rows):
    found = kalos(Regions.from_rows(rows), threshold=0.2, matcher=matcher, thresholds=())
    for (one, unit), (other, second_unit) in combinations(zip(rows, found.unit_of, strict=True), 2):
        assert unit != second_unit or unit == -1 or (one[0] == other[0] and one[1] != other[1])
    compared = {item for item, *_ in rows if len({row[1] for row in rows if row[0] == item}) > 1}
    assert [unit >= 0 for unit in found.unit_of] == [row[0] in compared for row in rows]


@pytest.mark.parametrize(("matcher", "units"), [("greedy", 3), ("hungarian", 2), ("agglomerative", 3)])
def test_only_hungarian_gives_up_the_best_pair_to_match_all(matcher, units):
    rows = [(1, "a", "x", (0, 10)), (1, "a", "x", (5, 15)), (1, "b", "x", (1, 11)), (1, "b", "x", (-4, 6))]
    assert len(kalos(Regions.from_rows(rows, "span"), threshold=0.4, matcher=matcher).units.items) == units


@pytest.mark.parametrize("matcher", ["greedy", "hungarian", "agglomerative"])
def test_a_class_swap_is_one_object(matcher):
    rows = [(1, "a", "cat", SQUARE), (1, "b", "dog", SQUARE), (1, "c", "cat", SQUARE), (1, "c", "dog", SQUARE)]
    assert len(kalos(Regions.from_rows(rows), matcher=matcher).units.items) == 2


def test_finding_nothing_is_an_answer_and_not_looking_is_none():
    rows = [(1, "a", "x", SQUARE), (1, "b", "x", SQUARE), (2, "a", "x", SQUARE)]
    assert kalos(Regions.from_rows(rows)).by_task == {1: 1}
    assert kalos(Regions.from_rows([*rows, (2, "b", None, None)])).by_task == {1: 1, 2: 0}
    assert "two people" in kalos(Regions.from_rows(rows[2:])).mean.reason


def test_a_similarity_of_ones_own_is_asked_once_for_each_pair():
    asked = []

    def same_initial(one, other):
        asked.append({one, other})
        return one[0] == other[0]

    rows = [(1, "a", "x", "ant"), (1, "a", "y", "bee"), (1, "b", "x", "ape")]
    assert kalos(Regions.from_rows(rows, same_initial)).mean.value == pytest.approx(0.4)
    assert asked == [{"ant", "ape"}, {"bee", "ape"}]


def test_intervals_hold_the_truth_though_errors_come_task_by_task():
    random = np.random.default_rng(0)

    def study(tasks):
        rows = []
        for task in range(tasks):
            labels, careless = random.integers(3, size=6), random.random() < 0.25
            for name, own in (("a", labels), ("b", random.integers(3, size=6) if careless else labels)):
                rows += [(task, name, label, (place, place + 1)) for place, label in enumerate(own.tolist())]
        found = kalos(Regions.from_rows(rows, "span"), threshold=0.5, thresholds=())
        return found.mean, found.pooled, found.parts.classed

    truth = [estimate.value for estimate in study(5000)]
    held = [[own.low <= true <= own.high for own, true in zip(study(40), truth, strict=True)] for _ in range(150)]
    assert all(0.9 <= share < 1 for share in np.mean(held, axis=0))


@pytest.mark.parametrize(
    ("rows", "geometry", "settings", "cause"),
    [
        ([(1, "a", "x", (1, 2, 3))], "box", {}, "x, y, width and height"),
        ([(1, "a", "x", (1, 2, 3, float("nan")))], "box", {}, "missing"),
        ([(1, "a", "x", [1, 2, 3])], "polygon", {}, "an x and a y"),
        ([(1, "a", "x", [(300, 200, 2)])], "keypoints", {}, "pixels"),
        ([(1, None, "x", SQUARE)], "box", {}, "Row 1"),
        ([(1, "a", "x", SQUARE)], "box", {"threshold": 0}, "above 0"),
        ([(1, "a", "x", (0, 1))], "span", {"similarity": "giou"}, "Choose one of: iou"),
        ([(1, name, "x", 0) for name in "ab"], lambda one, other: 2, {}, "returned 2"),
        ([(7, name, "x", SQUARE) for name in range(65)], "box", {}, "Task 7 has 65 annotators"),
        ([(7, number % 2, "x", SQUARE) for number in range(7000)], "box", {}, "pairs of regions"),
    ],
)
def test_bad_input_is_refused_with_its_cause(rows, geometry, settings, cause):
    with pytest.raises(InputError, match=cause):
        kalos(Regions.from_rows(rows, geometry), **settings)


def test_a_large_team_is_matched_as_if_links_were_taken_one_by_one():
    starts = np.random.default_rng(0).uniform(0, 20, (12, 6))
    rows = [(1, person, "x", (start, start + 5)) for (person, _), start in np.ndenumerate(starts)]
    scenes = scenes_of(Regions.from_rows(rows, "span"), "iou", 0.1)
    units = {region: frozenset([region]) for region in range(len(rows))}
    for one, other in zip(scenes.one, scenes.other, strict=True):
        joined = units[one] | units[other]
        if len({scenes.seat[region] for region in joined}) == len(joined):
            units |= dict.fromkeys(joined, joined)
    found = greedy(scenes)
    assert {frozenset(np.flatnonzero(found == unit)) for unit in found} == set(units.values())


def test_the_most_annotators_allowed_make_one_unit():
    assert len(kalos(Regions.from_rows([(1, name, "x", SQUARE) for name in range(64)])).units.items) == 1


def test_fusing_keeps_what_half_found_with_the_class_that_most_gave():
    rows = [(1, "a", "dog", SQUARE), (1, "b", "cat", (0.11, 0.1, 0.2, 0.2)), (1, "c", "cat", (0.13, 0.1, 0.2, 0.2))]
    cat, alone = fuse(Regions.from_rows([*rows, (1, "c", "cat", ELSEWHERE), (2, "a", "dog", SQUARE)]))
    assert (cat.label, cat.support, cat.box) == ("cat", 1, pytest.approx((0.11, 0.1, 0.2, 0.2)))
    assert (alone.item, alone.label) == (2, "dog")


def test_a_few_tasks_that_score_alike_leave_the_interval_wide():
    rows = [
        (task, name, "x", box) for task in range(3) for name, box in (("a", SQUARE), ("a", ELSEWHERE), ("b", SQUARE))
    ]
    found = kalos(Regions.from_rows(rows)).parts.found
    assert found.low < 0.3 < found.value < 0.85 < found.high


def test_a_tangle_too_large_for_a_matrix_is_left_to_greedy():
    chain = Regions.from_rows([(1, start % 2, "x", (start, start + 3)) for start in range(5002)], "span")
    assert kalos(chain, threshold=0.5, thresholds=()).parts.found.value > 0.99
    with pytest.raises(InputError, match="5,002 regions"):
        kalos(chain, threshold=0.5, matcher="agglomerative")
