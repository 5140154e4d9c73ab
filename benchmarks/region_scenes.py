"""Generated multi-rater COCO with simulated annotators, and a way to run the reference package on it."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

WIDTH, HEIGHT = 1280, 720
CLASSES = ["car", "van", "bus", "bike", "person"]
REFERENCE_NAMES = {
    ("box", "iou"): "bbox_iou_similarity",
    ("box", "centroid"): "centroid_similarity",
    ("polygon", "iou"): "segm_iou_similarity",
    ("polygon", "giou"): "segm_giou_similarity",
    ("keypoints", "keypoints"): "in-mpjpe_similarity",
    ("volume", "iou"): "3D_IoU_similarity",
}


def scene(geometry, images, objects, annotators, *, team=None, classes=5, points=17, jitter=0.06, seed=0):
    """`objects` is the least and the most on an image. `annotators` of a `team` see each image."""
    random = np.random.default_rng(seed)
    names = [f"simulated-{number}" for number in range(1, (team or annotators) + 1)]
    coco = {"images": [], "annotations": []}
    coco["categories"] = [{"id": number, "name": name} for number, name in enumerate(CLASSES[:classes], 1)]
    for image in range(1, images + 1):
        raters = sorted(random.choice(names, annotators, replace=False).tolist())
        size = {"width": WIDTH, "height": HEIGHT}
        coco["images"].append({"id": image, "file_name": f"{image}.jpg", **size, "rater_list": raters})
        count = random.integers(objects[0], objects[1] + 1)
        centres = random.uniform(0.12, 0.88, (count, 2)) * (WIDTH, HEIGHT)
        sides, labels = random.uniform(40, 150, (count, 2)), random.integers(1, classes + 1, count)
        radii = random.uniform(0.7, 1, (count, points))
        for rater in raters:
            drawn = centres + sides * random.normal(0, jitter, (count, 2))
            scaled = sides * np.exp(random.normal(0, jitter, (count, 2)))
            given = np.where(random.random(count) < 0.08, random.integers(1, classes + 1, count), labels)
            for row in np.flatnonzero(random.random(count) > 0.1):
                about = {"id": len(coco["annotations"]) + 1, "image_id": image, "category_id": int(given[row])}
                shape = _shape(geometry, drawn[row], scaled[row], radii[row], random)
                coco["annotations"].append({**about, "rater_id": rater, **shape})
    return coco


def _shape(geometry, centre, sides, radii, random):
    if geometry == "box":
        return {"bbox": np.append(centre - sides / 2, sides).round(2).tolist()}
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    reach = radii * random.uniform(0.95, 1.05, len(radii)) / 2
    ring = (centre + sides * (reach * [np.cos(angles), np.sin(angles)]).T).round(2)
    if geometry == "polygon":
        return {"segmentation": [ring.ravel().tolist()]}
    seen = random.random((len(ring), 1)) > 0.05
    return {"keypoints": (np.hstack([ring, np.full((len(ring), 1), 2)]) * seen).ravel().tolist()}


def reference(python, file, geometry, similarity, threshold, *options):
    """The figures of kalos, which is installed for the interpreter `python`."""
    script = Path(__file__).with_name("kalos_reference.py")
    command = [python, script, file, REFERENCE_NAMES[geometry, similarity], threshold, *options]
    done = subprocess.run(
        list(map(str, command)), env=os.environ | {"TQDM_DISABLE": "1"}, stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])
