"""The speed of the coefficients beside their peers, from the same raw input.

python benchmarks/agreement_speed.py DATA/crowd
"""

import argparse
import timeit
from collections.abc import Callable
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from agreement import Estimate, cohen_kappa, krippendorff_alpha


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    peers(parser.parse_args().data)
