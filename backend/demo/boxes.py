"""The demo's second project: generated pictures of shapes, boxed by simulated annotators."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np

from agreement import sidecar
from agreement.regions import Regions
from agreement.regions.noise import NoiseModel, simulate
from backend.demo.project import take_up_project
from ls_bridge.client import Client
from ls_bridge.regions import box_value
from ls_bridge.sync import Position, TasksInMemory, sync

TITLE = "Shapes (generated)"

_DESCRIPTION = "The pictures are generated, and the boxes are by simulated annotators."
_WIDTH, _HEIGHT = 800, 600
_COLUMNS, _ROWS = 4, 3
_ROUNDING = {"square": 0, "rounded": 0.25, "disc": 0.5}
_COLOURS = ("#3b7dd8", "#e0793a", "#4aa564", "#a85bb5")
_CONFIG = (
    '<View>\n  <Image name="image" value="$image"/>\n  <RectangleLabels name="shapes" toName="image">'
    + "".join(f'\n    <Label value="{label}"/>' for label in _ROUNDING)
    + "\n  </RectangleLabels>\n</View>"
)


def box_panel(client: Client, users: Sequence[int], pictures: int = 40) -> str:
    """Make the project unless it is there, post its report, and return the panel's address."""
    project = take_up_project(client, TITLE, _DESCRIPTION, _CONFIG, _tasks(users, pictures))
    copy = TasksInMemory()
    sync(client, project.id, copy, Position())
    return sidecar.publish(client, project, copy.tasks.values()).url


def _tasks(users: Sequence[int], pictures: int) -> list[dict[str, Any]]:
    """Tasks to import, each with an annotation from every user."""
    random = np.random.default_rng(0)
    rows: list[tuple[int, str, str, tuple[float, ...]]] = []
    tasks: list[dict[str, Any]] = []
    for picture in range(pictures):
        drawn = ""
        for cell in random.choice(_COLUMNS * _ROWS, random.integers(2, 7), replace=False).tolist():
            label, side = str(random.choice(list(_ROUNDING))), int(random.integers(60, 160))
            x, y = (200 * place + int(random.integers(10, 195 - side)) for place in (cell % _COLUMNS, cell // _COLUMNS))
            drawn += f'<rect x="{x}" y="{y}" width="{side}" height="{side}" rx="{side * _ROUNDING[label]}" '
            drawn += f'fill="{random.choice(_COLOURS)}"/>'
            rows.append((picture, "truth", label, (x / _WIDTH, y / _HEIGHT, side / _WIDTH, side / _HEIGHT)))
        svg = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}">'
            f'<rect width="100%" height="100%" fill="#f4f1ea"/>{drawn}</svg>'
        )
        annotations = [{"completed_by": user, "ground_truth": False, "result": []} for user in users]
        image = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
        tasks.append({"data": {"image": image}, "annotations": annotations})
    model = NoiseModel(swap=0.15, swaps={"square": {"rounded": 1}, "rounded": {"square": 1}, "disc": {"rounded": 1}})
    boxes = simulate(Regions.from_rows(rows), len(users), strength=0.6, model=model).regions
    for number, (sheet, code, shape) in enumerate(zip(boxes.sheet, boxes.label, boxes.shape, strict=True)):
        left, top, right, bottom = boxes.shapes.bounds[:, shape].clip(0, 1).tolist()
        value = box_value(left, top, right - left, bottom - top) | {"rectanglelabels": [boxes.labels[code]]}
        about = {"id": f"box-{number}", "from_name": "shapes", "to_name": "image", "type": "rectanglelabels"}
        size = {"original_width": _WIDTH, "original_height": _HEIGHT, "image_rotation": 0}
        tasks[boxes.item[sheet]]["annotations"][boxes.annotator[sheet]]["result"].append(
            about | size | {"value": value}
        )
    return tasks
