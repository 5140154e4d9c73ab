"""Time `labelproof edits` on simulated exports, and check the rate that it finds.

python benchmarks/edits_speed.py
"""

import json
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

Result = list[dict[str, Any]]
Maker = Callable[[random.Random, bool], tuple[Result, Result]]

START = datetime(2027, 1, 1, tzinfo=UTC)
ANNOTATORS = 6
EDIT_RATE = 0.25


def choices(rng: random.Random, edited: bool) -> tuple[Result, Result]:
    item = {"id": "c", "from_name": "topic", "to_name": "text", "type": "choices"}
    suggested, other = rng.sample(range(77), 2)
    answered = other if edited else suggested
    return [item | {"value": {"choices": [f"c{suggested}"]}}], [item | {"value": {"choices": [f"c{answered}"]}}]


def boxes(rng: random.Random, edited: bool) -> tuple[Result, Result]:
    """Three boxes. An edit moves, relabels, deletes, replaces or redraws one."""

    def box(key: str, x: float, y: float, label: str = "car") -> dict[str, Any]:
        value = {"x": x, "y": y, "width": 15, "height": 20, "rotation": 0, "rectanglelabels": [label]}
        return {"id": key, "from_name": "box", "to_name": "image", "type": "rectanglelabels", "value": value}

    x, y = rng.uniform(0, 10), rng.uniform(0, 30)
    suggested = [box(f"b{number}", x + 25 * number, y) for number in range(3)]
    edits = [[box("b0", x + 2, y)], [box("b0", x, y, "bus")], [], [box("new", x, y + 45)], [box("new", x + 1, y)]]
    return suggested, rng.choice(edits) + suggested[1:] if edited else suggested


def write_export(path: Path, make: Maker, annotations: int) -> int:
    """Gives the number of edits. The last annotator accepts everything."""
    rng, tasks, edits = random.Random(0), [], 0
    for number in range(1, annotations + 1):
        annotator = number % ANNOTATORS + 1
        edited = annotator < ANNOTATORS and rng.random() < EDIT_RATE
        edits += edited
        suggested, answered = make(rng, edited)
        time = (START + timedelta(seconds=5 * number)).isoformat()
        annotation = {"id": number, "result": answered, "completed_by": annotator, "parent_prediction": number}
        annotation |= {"created_at": time, "updated_at": time, "lead_time": rng.uniform(2, 9), "prediction": {}}
        prediction = {"id": number, "result": suggested, "score": rng.uniform(0.5, 1), "model_version": "v1"}
        tasks.append({"id": number, "data": {"n": number}, "annotations": [annotation], "predictions": [prediction]})
    path.write_text(json.dumps(tasks))
    return edits


def main() -> None:
    print("| Suggestions | Annotations | File | CPU time | Peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.json"
        for size in (600, 200_000):
            for make in (choices, boxes):
                edits = write_export(path, make, size)
                before = resource.getrusage(resource.RUSAGE_CHILDREN)
                output = subprocess.check_output([sys.executable, "-m", "backend", "edits", str(path), "--json"])
                after = resource.getrusage(resource.RUSAGE_CHILDREN)
                assert json.loads(output)["team"]["edited"] == edits
                seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
                megabytes, peak = path.stat().st_size / 1e6, after.ru_maxrss / 1e3
                print(f"| {make.__name__} | {size:,} | {megabytes:.1f} MB | {seconds:.1f} s | {peak:.0f} MB |")


if __name__ == "__main__":
    main()
