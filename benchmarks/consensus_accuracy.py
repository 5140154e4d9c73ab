"""Accuracy, calibration and speed of the consensus on crowd labels with known truth, beside crowd-kit.

    python benchmarks/consensus_accuracy.py DATA/crowd

Each folder of DATA/crowd holds label.csv.gz (item, worker, label) and truth.csv.gz (item, truth).
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

from agreement import consensus

Verdicts = pd.DataFrame
"""A label and a confidence, by item."""


def ours(answers: pd.DataFrame) -> Verdicts:
    found = consensus(answers)
    return pd.DataFrame({"label": found.labels, "confidence": found.confidence}, index=found.items)


def majority(answers: pd.DataFrame) -> Verdicts:
    found = consensus(answers, method="majority")
    return pd.DataFrame({"label": found.labels, "confidence": found.confidence}, index=found.items)


def crowd_kit(answers: pd.DataFrame) -> Verdicts:
    chances = DawidSkene(n_iter=100).fit_predict_proba(answers.rename(columns={"item": "task"}))
    return pd.DataFrame({"label": chances.idxmax(axis=1), "confidence": chances.max(axis=1)})


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over five equal groups of items by confidence."""
    groups = np.array_split(np.argsort(confidence, kind="stable"), 5)
    return sum(abs(confidence[group].sum() - right[group].sum()) for group in groups) / len(right)


def measure(method: Callable[[pd.DataFrame], Verdicts], answers: pd.DataFrame, truth: pd.Series) -> dict[str, float]:
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        verdicts = method(answers)
        seconds.append(time.perf_counter() - start)
    verdicts = verdicts.loc[truth.index]
    right = (verdicts.label == truth).to_numpy()
    return {
        "accuracy": right.mean(),
        "calibration error": calibration_error(verdicts.confidence.to_numpy(), right),
        "seconds": min(seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--answers", type=int, help="keep only this many answers for each item, drawn at random")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rows = {}
    for folder in sorted(path.parent for path in options.data.glob("*/label.csv.gz")):
        answers = pd.read_csv(folder / "label.csv.gz")
        if options.answers:
            answers = answers.sample(frac=1, random_state=options.seed).groupby("item").head(options.answers)
        truth = pd.read_csv(folder / "truth.csv.gz").set_index("item").truth
        for method in (ours, majority, crowd_kit):
            rows[folder.name, method.__name__] = measure(method, answers, truth)
    table = pd.DataFrame(rows).T.unstack()
    seconds = table["seconds"].sum()
    table.loc["mean"] = table.mean()
    print(table.round(4).to_string())
    mine, peer = seconds["ours"], seconds["crowd_kit"]
    print(f"In all {mine:.2f} s against {peer:.2f} s: {peer / mine:.1f} times")


if __name__ == "__main__":
    main()
