"""Writes the figures of kalos 0.8.0 that the tests compare with, and the small scenes behind them.

python benchmarks/region_expected.py kalos-env/bin/python DATA_FOLDER
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from region_scenes import reference, scene

OUT = Path(__file__).parents[1] / "tests" / "agreement" / "kalos_expected.json.gz"
SCENES = {
    "sparse": scene("box", 40, (0, 5), 3, team=5),
    "crowded": scene("box", 2, (70, 80), 4, classes=2, jitter=0.12),
    "two annotators": scene("box", 3, (60, 60), 2, jitter=0.15),
    "one class": scene("box", 3, (40, 40), 4, classes=1, jitter=0.12),
    "polygons": scene("polygon", 12, (0, 5), 3, team=4, points=7),
    "poses": scene("keypoints", 12, (0, 4), 3, team=4, points=5),
}
RUNS = [
    ("sparse", "box", "iou", 0.5, "greedy"),
    ("sparse", "box", "centroid", 0.75, "greedy"),
    ("crowded", "box", "iou", 0.25, "greedy"),
    ("two annotators", "box", "iou", 0.25, "hungarian"),
    ("one class", "box", "iou", 0.25, "agglomerative"),
    ("polygons", "polygon", "iou", 0.5, "greedy"),
    ("polygons", "polygon", "giou", 0.75, "greedy"),
    ("poses", "keypoints", "keypoints", 0.9, "greedy"),
    ("pedestrians", "box", "iou", 0.5, "greedy"),
]
MATCHERS = {"greedy": "greedy", "hungarian": "shm", "agglomerative": "ahc"}

if __name__ == "__main__":
    python, data = sys.argv[1], Path(sys.argv[2])
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "scene.json"
        for name, geometry, similarity, threshold, matcher in RUNS:
            if name in SCENES:
                file.write_text(json.dumps(SCENES[name]))
            else:
                file.write_bytes(gzip.decompress((data / "boxes-pedestrians" / "crowd.coco.json.gz").read_bytes()))
            figures = reference(python, file, geometry, similarity, threshold, "--matcher", MATCHERS[matcher])
            del figures["seconds"]
            runs.append({"scene": name, "similarity": similarity, "threshold": threshold, "matcher": matcher} | figures)
    OUT.write_bytes(gzip.compress(json.dumps({"scenes": SCENES, "runs": runs}).encode(), mtime=0))
