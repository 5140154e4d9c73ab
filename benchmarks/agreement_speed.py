"""The speed of the coefficients beside their peers, from the same raw input, and of the whole command.

python benchmarks/agreement_speed.py DATA/crowd peers|tables|exports
"""

import argparse
import json
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from agreement import Estimate, cohen_kappa, krippendorff_alpha

# A child's peak memory counts its parent's at the fork, so a small process stands between.
MEASURED = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(f"{time.perf_counter() - start:.2f} s, {peak:.0f} MB")"""


def race(name: str, ours: Callable[[], Estimate], theirs: Callable[[], float]) -> None:
    if not np.isclose(ours().value, theirs()):
        raise SystemExit(f"{name}: the two differ")
    mine, peer = (min(timeit.repeat(call, number=1, repeat=5)) for call in (ours, theirs))
    print(f"{name:44} {mine * 1000:7.1f} ms against {peer * 1000:7.1f} ms: {peer / mine:5.1f} times", flush=True)


def peers(data: Path) -> None:
    random = np.random.default_rng(0)
    first = random.integers(10, size=1_000_000)
    second = np.where(random.random(len(first)) < 0.7, first, random.integers(10, size=len(first)))
    names = np.array([f"label {number}" for number in range(10)])
    for kind, pair in {
        "arrays of integers": (first, second),
        "lists of integers": (first.tolist(), second.tolist()),
        "arrays of strings": (names[first], names[second]),
        "lists of strings": (names[first].tolist(), names[second].tolist()),
    }.items():
        race(f"kappa, a million pairs, {kind}", lambda p=pair: cohen_kappa(*p), lambda p=pair: cohen_kappa_score(*p))

    trec = pd.read_csv(data / "trec" / "label.csv.gz")

    def with_krippendorff() -> float:
        matrix = np.full((trec.worker.max() + 1, trec.item.max() + 1), np.nan)
        matrix[trec.worker, trec.item] = trec.label
        return float(krippendorff.alpha(matrix, level_of_measurement="nominal"))

    race("alpha, trec", lambda: krippendorff_alpha(trec), with_krippendorff)


def simulated(path: Path, answers: int, each: int, annotators: int, labels: int) -> None:
    random = np.random.default_rng(0)
    items = answers // each
    item = np.repeat(np.arange(items), each)
    # Any stride that shares no factor with the team's size gives an item different annotators.
    strides = np.flatnonzero(np.gcd(np.arange(annotators), annotators) == 1)
    annotator = (
        random.integers(annotators, size=items)[item]
        + np.arange(len(item)) % each * random.choice(strides, items)[item]
    ) % annotators
    label = np.where(
        random.random(len(item)) < 0.8,
        random.integers(labels, size=items)[item],
        random.integers(labels, size=len(item)),
    )
    pd.DataFrame({"item": item, "annotator": annotator, "label": label}).to_csv(path, index=False)


def as_export(table: Path, path: Path) -> None:
    """The same answers as Label Studio exports them, in CSV or JSON."""
    rows, time = pd.read_csv(table), "2026-03-02T10:00:00.123456Z"
    if path.suffix == ".csv":
        columns = {"annotation_id": rows.index, "annotator": rows.annotator, "created_at": time, "id": rows.item}
        columns |= {"text": "Mail " + rows.item.astype(str), "topic": rows.label, "updated_at": time}
        pd.DataFrame(columns).to_csv(path, index=False)
        return
    tasks: dict[int, dict] = {}
    for number, (item, annotator, label) in enumerate(rows.to_numpy().tolist()):
        result = {"from_name": "topic", "to_name": "text", "type": "choices", "value": {"choices": [str(label)]}}
        vote = {"id": number, "completed_by": annotator, "created_at": time, "updated_at": time, "result": [result]}
        tasks.setdefault(item, {"id": item, "data": {"text": f"Mail {item}"}, "annotations": []})["annotations"].append(
            vote
        )
    path.write_text(json.dumps(list(tasks.values())))


def timed(name: str, path: Path, command: str = "agree", output: str = "--html") -> None:
    print(f"{command}, {name}: ", end="", flush=True)
    arguments = [sys.executable, "-m", "backend", command, str(path), output, str(path.with_name("output"))]
    subprocess.run([sys.executable, "-c", MEASURED, *arguments], check=True)


def exports() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "labels.csv"
        simulated(table, 1_000_000, 3, 20, 10)
        for name in ("export.csv", "export.json"):
            as_export(table, Path(folder) / name)
            timed(f"1,000,000 annotations in {name}", Path(folder) / name)


def tables() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "labels.csv"
        for answers, each, annotators, labels in (
            (200, 2, 2, 3),
            (1_000_000, 2, 2, 5),
            (1_000_000, 5, 700, 150),
            (1_000_000, 500, 700, 10),
            (10_000_000, 5, 700, 150),
        ):
            simulated(table, answers, each, annotators, labels)
            name = f"{answers:,} answers, {each} an item, {annotators} annotators, {labels} labels"
            timed(name, table)
            if answers == 1_000_000 and each == 5:
                timed(name, table, "consensus", "--out")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["peers", "tables", "exports"])
    options = parser.parse_args()
    {"peers": lambda: peers(options.data), "tables": tables, "exports": exports}[options.part]()
