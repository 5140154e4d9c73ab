"""Time and peak memory of `agree`, `consensus` and `noise` on each kind of file, made by simulated annotators.

    python -m benchmarks.file_commands [--times 1] [--keep FOLDER] [WORD...]

Words choose the cases whose names hold them. The case "Project" starts a Label Studio, and runs only if it is named.
`--times` multiplies every size, which shows how a case grows.
"""

import argparse
import csv
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import openpyxl

from backend.demo.accounts import log_in, personal_access_token, sign_up
from backend.demo.label_studio import LEAD, free_port, label_studio
from backend.demo.project import labelling_config
from benchmarks.region_scenes import scene
from ls_bridge.client import Client
from ls_bridge.config import parse_config
from ls_bridge.results import choice_item

# A child's peak memory counts its parent's at the fork, so a small process stands between.
MEASURED = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(f"{time.perf_counter() - start:.1f} s | {used.ru_utime + used.ru_stime:.1f} s | {peak:,.0f} MB |")"""

TIME = "2026-03-02T10:{:02}:{:02}.{:06}Z"
SIDES = {"original_width": 1280, "original_height": 720, "image_rotation": 0}
WORDS = [f"{start}{end}" for start in ("re", "de", "ca", "mo", "ü", "sta") for end in ("rd", "fund", "lay", "ney", "t")]

Rows = Iterator[list[Any]]
Items = list[tuple[str, str, dict[str, Any]]]
"""The control, type and value of each entry of a result."""

chance = random.Random()  # seeded anew for each file


def label(item: int, labels: int = 10) -> str:
    return f"label {item * 7919 % labels if chance.random() < 0.8 else chance.randrange(labels)}"


def measurement(item: int) -> str:
    return f"{item * 7919 % 1000 + chance.gauss(0, 50):.3f}"


def ticks(item: int) -> str:
    return json.dumps(sorted({label(item + step, 60) for step in range(4)}))


def sentence(item: int, words: int) -> str:
    own = random.Random(item).choices(WORDS, k=words)
    return " ".join(word if chance.random() < 0.9 else chance.choice(WORDS) for word in own)


def long(size: int, each: int = 3, team: int = 20, answer: Callable[[int], str] = label, questions: int = 1) -> Rows:
    yield ["item", "annotator", "label", *["control"] * (questions > 1)]
    for item in range(size // each):
        for person in chance.sample(range(team), each):
            yield [item, f"simulated-{person}", answer(item), *[f"q{item % questions}"] * (questions > 1)]


def wide(size: int, team: int, filled: float = 1) -> Rows:
    yield ["item", *(f"simulated-{person}" for person in range(team))]
    for item in range(size // team):
        yield [item, *(label(item) if chance.random() < filled else "" for _ in range(team))]


def turned(size: int) -> Rows:
    yield ["annotator", *(f"photo {item}" for item in range(size // 10))]
    for person in range(10):
        yield [f"simulated-{person}", *map(label, range(size // 10))]


def flat(size: int) -> Rows:
    yield ["annotation_id", "annotator", "created_at", "id", "lead_time", "text", "topic", "updated_at"]
    for number in range(size):
        item, time = number // 2 + 1, stamp(number)
        yield [number, (item + number % 2) % 20, time, item, chance.uniform(1, 9), text(item), label(item), time]


def stamp(number: int) -> str:
    return TIME.format(number // 60 % 60, number % 60, chance.randrange(1, 10**6))


def text(item: int) -> str:
    return f"Mail {item}: I was charged twice for my last order, and would like one of the payments back 🙏"


def choices(item: int, controls: int = 1) -> Items:
    return [(f"topic{control}", "choices", {"choices": [label(item)]}) for control in range(controls)]


def typed(item: int, words: int) -> Items:
    return [("transcript", "textarea", {"text": [sentence(item, words)]})]


def spans(item: int, count: int) -> Items:
    starts = (40 * step + chance.randrange(3) for step in range(count) if chance.random() < 0.9)
    return [("entity", "labels", {"start": at, "end": at + 12, "labels": [label(at // 40)]}) for at in starts]


def places(item: int, count: int) -> Iterator[tuple[float, float, str]]:
    own = random.Random(item)
    for step in range(count):
        x, y = own.uniform(5, 75) + chance.gauss(0, 0.6), own.uniform(5, 75) + chance.gauss(0, 0.6)
        if chance.random() < 0.9:
            yield x, y, label(item + step)


def boxes(item: int) -> Items:
    box = {"width": 12.5, "height": 15.25, "rotation": 0}
    values = ({"x": x, "y": y, **box, "rectanglelabels": [name]} for x, y, name in places(item, 8))
    return [("object", "rectanglelabels", value) for value in values]


def brushes(item: int) -> Items:
    def packed(x: float, y: float) -> list[int]:
        runs = [int(y * 7.2) * 1280 + int(x * 12.8), *[160, 1120] * 110]
        runs[-1] += 1280 * 720 - sum(runs)
        pieces = [(min(16384, run - at), on % 2) for on, run in enumerate(runs) for at in range(0, run, 16384)]
        bits = f"{4 * 1280 * 720:032b}{7:05b}" + "1111" * 4
        # The editor spells out a few bytes at each soft edge.
        for pixels, on in pieces:
            edge = f"000{3:016b}" + f"{99:08b}" * 4 if on else ""
            bits += f"{edge}111{4 * (pixels - on) - 1:016b}{255 * on:08b}"
        return list(int(bits + "0" * (-len(bits) % 8), 2).to_bytes(-(-len(bits) // 8)))

    values = ({"format": "rle", "rle": packed(x, y), "brushlabels": [name]} for x, y, name in places(item, 3))
    return [("object", "brushlabels", value) for value in values]


def export(size: int, answer: Callable[[int], Items] = choices, *, suggested: bool = False) -> Iterator[Any]:
    """Tasks with two annotations and all the fields that Label Studio 1.23 writes."""

    def result(item: int) -> list[dict[str, Any]]:
        about = {"to_name": "text", "origin": "prediction" if suggested else "manual"}
        return [
            {"id": f"{chance.getrandbits(40):010x}", "from_name": name, "type": kind, "value": value, **about}
            | (SIDES if kind.endswith("labels") and kind != "labels" else {})
            for name, kind, value in answer(item)
        ]

    def row(number: int, item: int) -> dict[str, Any]:
        times = {"created_at": stamp(number), "updated_at": stamp(number)}
        return {"id": number, "result": result(item), **times, "task": item, "project": 1}

    for item in range(1, size + 1):
        seen = row(item, item) | {"model_version": "v1", "score": 0.5, "mislabeling": 0.0} if suggested else {}
        seen |= dict.fromkeys(["created_ago", "cluster", "neighbors", "model", "model_run"] * suggested)
        annotations = [
            row(2 * item + seat, item)
            | {"completed_by": person, "updated_by": person, "lead_time": chance.uniform(1, 9), "prediction": seen}
            | {"unique_id": f"{chance.getrandbits(128):036x}", "parent_prediction": seen.get("id"), "result_count": 1}
            | dict.fromkeys(["was_cancelled", "ground_truth", "bulk_created"], False)
            | dict.fromkeys(["draft_created_at", "import_id", "last_action", "parent_annotation", "last_created_by"])
            for seat, person in enumerate(chance.sample(range(1, 51), 2))
        ]
        counters = ["inner_id", "total_annotations", "cancelled_annotations", "total_predictions", "comment_count"]
        yield (
            {"id": item, "annotations": annotations, "predictions": [item] * suggested, "data": {"text": text(item)}}
            | {"drafts": [], "meta": {}, "created_at": stamp(item), "updated_at": stamp(item), "comment_authors": []}
            | dict.fromkeys([*counters, "unresolved_comment_count", "project", "updated_by"], 1)
        )


def coco(size: int, geometry: str = "box", objects: int = 8, each: int = 3, **options: Any) -> dict[str, Any]:
    return scene(geometry, max(2, size // objects // each), (objects, objects), each, **options)


def coco_masks(size: int) -> dict[str, Any]:
    """Each box as a mask in COCO's packed counts."""

    def packed(number: int) -> str:
        low, rest = number & 31, number >> 5
        return chr(48 + low) if rest == (-1 if low & 16 else 0) else chr(80 + low) + packed(rest)

    found = coco(size)
    for row in found["annotations"]:
        x, y, width, height = np.clip(row.pop("bbox"), 1, (1000, 500, 200, 200)).astype(int).tolist()
        counts = [x * 720 + y, *[height, 720 - height] * width]
        steps = [count - (counts[place - 2] if place > 2 else 0) for place, count in enumerate(counts)]
        row["segmentation"] = {"size": [720, 1280], "counts": "".join(map(packed, steps))}
    return found


def lidc(size: int) -> dict[str, Any]:
    def nodule(x: float, y: float) -> dict[str, Any]:
        ring = np.exp(2j * np.pi * np.arange(40) / 40)
        rings = (5 * (x + 1j * y) + chance.uniform(9, 12) * ring for _ in range(6))
        points = (np.column_stack([own.real, own.imag]).round(1).tolist() for own in rings)
        return {"contours": [{"z_position": depth, "points": own} for depth, own in enumerate(points)]}

    def readers(scan: int) -> dict[str, Any]:
        return {f"simulated-{reader}": [nodule(x, y) for x, y, _ in places(scan, 2)] for reader in range(4)}

    return {f"scan {scan}": {"width": 512, "height": 512, "annotators": readers(scan)} for scan in range(size // 8)}


def yolo(size: int) -> Iterator[tuple[str, str]]:
    for person in range(3):
        for image in range(size // 24):
            lines = (f"{name[-1]} {x / 100:.6f} {y / 100:.6f} 0.125 0.15\n" for x, y, name in places(image, 8))
            yield f"simulated-{person}/{image}.txt", "".join(lines)


def save(content: Any, path: Path) -> None:
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in content:
            sheet.append(row)
        book.save(path)
    elif not path.suffix:
        for name, lines in content:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_text(lines)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            if path.suffix != ".json":
                csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows(content)
            elif isinstance(content, dict):
                file.write(json.dumps(content))
            else:
                file.writelines(f"{',' if place else '['}{encoded(task)}" for place, task in enumerate(content))
                file.write("]")


def encoded(task: object) -> str:
    return msgspec.json.encode(task).decode()


class Case(NamedTuple):
    name: str
    size: int
    ending: str
    make: Callable[[int], Iterable[Any]]
    commands: tuple[str, ...] = ("agree --html out.html",)


EVERY_OUTPUT = ("agree", "agree --json", "agree --html out.html", "agree --csv out.csv", "consensus --out out.csv")
BOTH = ("agree --html out.html", "consensus --out out.csv")
FUSED = ("agree --html out.html", "consensus --out out.json")
CASES = [
    Case("Tiny table, answers", 200, ".csv", long, EVERY_OUTPUT),
    Case("Long table, answers", 1_000_000, ".csv", long, BOTH),
    Case("Long table, 5,000 annotators, answers", 300_000, ".tsv", partial(long, each=10, team=5000), BOTH),
    Case("Long table, 500 an item, answers", 300_000, ".csv", partial(long, each=500, team=700), BOTH),
    Case("Long table, 5,000 labels, answers", 300_000, ".csv", partial(long, answer=partial(label, labels=5000)), BOTH),
    Case("Long table, 200 questions, answers", 300_000, ".csv", partial(long, questions=200)),
    Case("Long table, measurements", 300_000, ".csv", partial(long, answer=measurement)),
    Case("Long table, two people's measurements", 300_000, ".csv", partial(long, each=2, team=2, answer=measurement)),
    Case("Long table, sets of choices", 100_000, ".csv", partial(long, answer=ticks), BOTH),
    Case("Long workbook, answers", 100_000, ".xlsx", long),
    Case("Wide workbook, answers", 100_000, ".xlsx", partial(wide, team=5)),
    Case("Wide table, answers", 1_000_000, ".csv", partial(wide, team=5)),
    Case("Wide table, 1,000 annotators, cells", 10_000_000, ".csv", partial(wide, team=1000, filled=0.005)),
    Case("Turned table, answers", 200_000, ".csv", turned),
    Case("CSV export, annotations", 200_000, ".csv", flat),
    Case("JSON export, pre-labelled tasks", 100_000, ".json", partial(export, suggested=True), BOTH),
    Case("JSON export, 100 controls, tasks", 1000, ".json", partial(export, answer=partial(choices, controls=100))),
    Case("JSON export, sentences, tasks", 10_000, ".json", partial(export, answer=partial(typed, words=12))),
    Case("JSON export, 1,000-word texts, tasks", 500, ".json", partial(export, answer=partial(typed, words=1000))),
    Case("JSON export, 1,000 spans each, tasks", 100, ".json", partial(export, answer=partial(spans, count=1000))),
    Case("JSON export, 8 boxes each, tasks", 10_000, ".json", partial(export, answer=boxes), FUSED),
    Case("JSON export, 3 brush masks each, tasks", 500, ".json", partial(export, answer=brushes)),
    Case("Tiny COCO, boxes", 200, ".json", coco, FUSED),
    Case("COCO, boxes", 200_000, ".json", partial(coco, team=20), FUSED),
    Case("COCO, 1,000 objects an image, boxes", 50_000, ".json", partial(coco, objects=1000)),
    Case("COCO, 50 annotators an image, boxes", 50_000, ".json", partial(coco, each=50)),
    Case("COCO, polygons", 20_000, ".json", partial(coco, geometry="polygon", points=24)),
    Case("COCO, masks", 20_000, ".json", coco_masks),
    Case("COCO, poses", 50_000, ".json", partial(coco, geometry="keypoints")),
    Case("COCO, clean boxes", 100_000, ".json", partial(coco, each=1), ("noise --out out.json",)),
    Case("YOLO, boxes", 100_000, "", yolo),
    Case("LIDC, nodules", 2000, ".json", lidc),
]


def run(case: Case, size: int, folder: Path) -> None:
    path = folder / f"{re.sub(r'[^A-Za-z0-9]+', '-', case.name)}-{size}{case.ending}"
    if not path.exists():
        chance.seed(0)
        save(case.make(size), path)
    megabytes = sum(file.stat().st_size for file in (path.rglob("*.txt") if path.is_dir() else [path])) / 2**20
    for command in case.commands:
        name, *options = (folder / word if word.startswith("out.") else word for word in command.split())
        print(f"| {case.name}: {size:,} | {megabytes:,.0f} MB | {command.split(' out.')[0]} | ", end="", flush=True)
        measure(name, path, *options)


def run_on_project(size: int, folder: Path) -> None:
    """The times of `agree --project`. The wall time includes Label Studio's."""
    with label_studio(folder / "label-studio", free_port()) as url:
        token = personal_access_token(log_in(url, LEAD))
        client, config = Client(url, token), labelling_config([f"label {number}" for number in range(10)], "Topic?")
        people = [sign_up(url, f"simulated-{number}@example.com").get("/api/current-user/whoami") for number in (1, 2)]
        project, control = client.create_project("Mail", config), parse_config(config).controls[0]

        def task(item: int) -> dict[str, Any]:
            results = ((person.json()["id"], [choice_item(control, label(item), "own")]) for person in people)
            return {"data": {"text": text(item)}, "annotations": [{"completed_by": n, "result": r} for n, r in results]}

        for start in range(0, size, 500):
            client.import_tasks(project.id, [task(item) for item in range(start, min(size, start + 500))])
        os.environ |= {"LABEL_STUDIO_URL": url, "LABEL_STUDIO_API_KEY": token}
        for options in ([], ["--post"]):
            print(f"| Project, tasks: {size:,} | | {' '.join(['agree --project', *options])} | ", end="", flush=True)
            measure("agree", "--project", str(project.id), *options)


def measure(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-c", MEASURED, sys.executable, "-m", "backend", *arguments], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--times", type=float, default=1)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the files for the next run")
    chosen = parser.parse_args()
    print("| Input | File | Command | Wall time | CPU time | Peak memory |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        for case in CASES:
            if any(word in case.name for word in chosen.words):
                run(case, int(case.size * chosen.times), chosen.keep or Path(temporary))
        if "Project" in chosen.words:
            run_on_project(int(5000 * chosen.times), Path(temporary))
