"""What KαLOS gives on public data, and what it finds in the work of simulated annotators.

python benchmarks/region_accuracy.py DATA_FOLDER kalos-env/bin/python [lidc|spans|fusion|noise|matchers ...]
"""

import gzip
import json
import sys
import tempfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import shapely
from region_scenes import reference, scene
from scipy.optimize import linear_sum_assignment

from agreement.files import read_files
from agreement.files.coco import rated_coco
from agreement.files.reader import read_boxes
from agreement.regions import Regions, fuse, kalos
from agreement.regions.noise import simulate
from agreement.regions.shapes.boxes import Boxes
from agreement.report.outline import with_interval

GRID = 128


def show(name, found):
    print(
        f"{name}: {found.similarity} at {found.threshold}, mean {found.mean.value:.4f} "
        f"({found.mean.low:.2f} to {found.mean.high:.2f}), pooled {found.pooled.value:.4f}, "
        f"found {with_interval(found.parts.found)}, placed {found.parts.placed.value:.2f}, "
        f"classed {found.parts.classed.value:.2f}, {found.mean.n} tasks"
    )


def voxels(nodule, scan, lowest, highest):
    """A nodule on the reference's grid: corners rounded to it, outlines included, holes ignored."""
    filled = set()
    for contour in (contour for contour in nodule["contours"] if len(contour["points"]) > 2):
        depth = round((contour["z_position"] - lowest) / ((highest - lowest) or 1) * (GRID - 1))
        ring = np.round(np.array(contour["points"]) / (scan["width"], scan["height"]) * (GRID - 1)).astype(int)
        (left, top), (right, bottom) = ring.min(axis=0), ring.max(axis=0)
        x, y = np.mgrid[left : right + 1, top : bottom + 1].reshape(2, -1)
        inside = shapely.intersects_xy(shapely.Polygon(np.vstack([ring, ring[:1]])), x, y)
        filled.update((depth, *point) for point in [*np.column_stack([x, y])[inside].tolist(), *ring.tolist()])
    return filled


def lidc(data, python):
    path = data / "volumes-lidc" / "scans.json.gz"
    rows = []
    for name, scan in json.loads(gzip.decompress(path.read_bytes())).items():
        depths = [row["z_position"] for own in scan["annotators"].values() for each in own for row in each["contours"]]
        for reader, nodules in scan["annotators"].items():
            rows.append((name, reader, None, None))
            rows += [(name, reader, "nodule", voxels(nodule, scan, min(depths), max(depths))) for nodule in nodules]
    on_grid = Regions.from_rows(rows, lambda one, other: len(one & other) / (len(one | other) or 1))
    show("On the 128³ grid", kalos(on_grid, threshold=0.5))
    exact = read_files(path).drawings[0].regions
    show("Exact volumes", kalos(exact, threshold=0.5))
    show("Exact volumes, calibrated", kalos(exact))


def spans(data, python):
    rows = []
    for line in gzip.decompress((data / "spans-oei-crowd" / "data.jsonl.gz").read_bytes()).splitlines():
        text = json.loads(line)
        for name, own in text["spans"].items():
            rows += [(text["id"], name, None, None), *((text["id"], name, label, (a, b)) for a, b, label in own)]
    regions = Regions.from_rows(rows, "span")
    show("Opinion spans, calibrated", kalos(regions))
    show("Opinion spans", kalos(regions, threshold=0.5))


def boxes_by_annotator(regions):
    found = defaultdict(dict)
    for sheet, (item, annotator) in enumerate(zip(regions.item, regions.annotator, strict=True)):
        corners = regions.shapes.bounds[:, regions.shape[regions.sheet == sheet]].T
        found[annotator][regions.items[item]] = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).tolist()
    return found


def f1(drawn, truth):
    """Over the images that both have; a hit has IoU 0.5 or more."""
    hits = boxes = 0
    for image in drawn.keys() & truth.keys():
        own, true = drawn[image], truth[image]
        one, other = np.mgrid[: len(own), len(own) : len(own) + len(true)].reshape(2, -1)
        close = (Boxes(own + true).compare("iou", one, other) >= 0.5).reshape(len(own), len(true))
        hits += close[linear_sum_assignment(close, maximize=True)].sum()
        boxes += len(own) + len(true)
    return 2 * hits / boxes if boxes else None


def fusion(data, python):
    crowd = read_boxes(data / "boxes-pedestrians" / "crowd.coco.json.gz").regions
    experts = boxes_by_annotator(read_boxes(data / "boxes-pedestrians" / "expert.coco.json.gz").regions)
    truth = {image: boxes for own in experts.values() for image, boxes in own.items()}
    fused = {image: [] for image in crowd.items}
    for region in fuse(crowd):
        fused[region.item].append(list(region.box))
    people = [
        (f1(own, truth), f1({image: fused[image] for image in own}, truth))
        for own in boxes_by_annotator(crowd).values()
    ]
    people = np.array([scores for scores in people if None not in scores])
    print(
        f"F1 against the expert: fused {f1(fused, truth):.3f}, median of {len(people)} annotators "
        f"{np.median(people[:, 0]):.3f}; on their own images fused beats {(people[:, 1] > people[:, 0]).sum()} of them"
    )


@cache
def clean(images, objects):
    rows = scene("box", images, objects, 1)["annotations"]
    return Regions.from_rows(
        (row["image_id"], "truth", row["category_id"], np.divide(row["bbox"], (1280, 720) * 2)) for row in rows
    )


def noise(data, python):
    for strength in (0, 0.25, 0.5, 1, 1.5, 2, 3, 5):
        regions = simulate(clean(500, (2, 10)), 3, strength=strength).regions
        print(f"Strength {strength}: {kalos(regions, threshold=0.5).mean.value:.2f} at IoU 0.5")


def pair_f1(unit, origin):
    """Of the pairs of boxes that share a unit, against those that show one object."""

    def pairs(keys):
        return sum(count * (count - 1) for count in Counter(keys).values())

    real = origin >= 0
    return 2 * pairs(zip(unit[real], origin[real], strict=True)) / (pairs(unit) + pairs(origin[real]))


def matchers(data, python):
    for name, truth in (("sparse", clean(200, (2, 10))), ("crowded", clean(6, (100, 100)))):
        for strength in (1, 2):
            regions, origin = simulate(truth, 4, strength=strength)
            units = {
                matcher: kalos(regions, threshold=0.25, matcher=matcher, thresholds=()).unit_of
                for matcher in ("greedy", "hungarian", "agglomerative")
            }
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder) / "simulated.json"
                file.write_text(json.dumps(rated_coco(regions, dict.fromkeys(regions.items, (1280, 720)))))
                groups = reference(python, file, "box", "iou", 0.25, "--matcher", "mgm", "--units")["units"]
            units["pylibmgm"] = np.zeros(len(origin), dtype=int)
            for number, ids in enumerate(groups):
                units["pylibmgm"][np.array(ids) - 1] = number
            scores = ", ".join(f"{matcher} {pair_f1(unit, origin):.3f}" for matcher, unit in units.items())
            print(f"{name}, strength {strength}: {scores}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lidc, spans, fusion, noise, matchers)}
    for name in sys.argv[3:] or parts:
        parts[name](Path(sys.argv[1]), sys.argv[2])
