"""Accuracy and speed of the rules' label model, beside majority vote and Snorkel's.

    python benchmarks/rules_label_model.py DATA

DATA/weak-youtube and DATA/weak-trec hold data.jsonl.gz, with split, text, label and weak_labels (-1 for no vote).
Each model gets the training split's votes and no labels. It is scored on the texts with a vote; a tie counts in part.
"""

import argparse
import gzip
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from active_learning.rules.label_model import probable_labels
from active_learning.rules.voting import Votes

SETS = ("weak-youtube", "weak-trec")


def load(folder: Path, split: str) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Texts, true labels, and votes as texts by rules."""
    with gzip.open(folder / "data.jsonl.gz") as file:
        rows = [row for row in map(json.loads, file) if row["split"] == split]
    return [row["text"] for row in rows], *(np.array([row[name] for row in rows]) for name in ("label", "weak_labels"))


def as_votes(matrix: np.ndarray, labels: int) -> Votes:
    text, rule = np.nonzero(matrix >= 0)
    return Votes(range(len(matrix)), [""] * matrix.shape[1], [""] * labels, text, rule, matrix[text, rule])


def ours(matrix: np.ndarray, labels: int) -> np.ndarray:
    found = probable_labels(as_votes(matrix, labels))
    shares = np.full((len(matrix), labels), 1 / labels)
    shares[found.places] = found.probabilities
    return shares


def majority(matrix: np.ndarray, labels: int) -> np.ndarray:
    counts = np.array([(matrix == label).sum(axis=1) for label in range(labels)]).T + 1e-9
    return counts / counts.sum(axis=1, keepdims=True)


def snorkel(matrix: np.ndarray, labels: int, seed: int = 0, **options: float) -> np.ndarray:
    from snorkel.labeling.model import LabelModel

    model = LabelModel(labels, verbose=False)
    model.fit(matrix, seed=seed, progress_bar=False, **options)
    return model.predict_proba(matrix)


def right(shares: np.ndarray, truth: np.ndarray) -> np.ndarray:
    top = np.isclose(shares, shares.max(axis=1, keepdims=True))
    return top[np.arange(len(truth)), truth] / top.sum(axis=1)


def measure(name: str, method: Callable[..., np.ndarray], matrix: np.ndarray, truth: np.ndarray, runs: int) -> None:
    voted, seconds = (matrix >= 0).any(axis=1), []
    for _ in range(runs):
        start = time.process_time()
        shares = method(matrix, truth.max() + 1)
        seconds.append(time.process_time() - start)
    accuracy, confidence = right(shares, truth)[voted].mean(), shares.max(axis=1)[voted].mean()
    print(
        f"  {name:34} accuracy {accuracy:.3f}  mean confidence {confidence:.3f}  {1000 * min(seconds):8.1f} ms of CPU"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    for name in SETS:
        _, truth, matrix = load(data / name, "train")
        print(f"{name}: {len(matrix):,} texts, {matrix.shape[1]} rules")
        methods = {"labelproof": ours, "majority vote": majority, "Snorkel, defaults": snorkel}
        for title, method in methods.items():
            measure(title, method, matrix, truth, runs=5)
        for rate in (0.001, 0.01):
            for epochs in (20, 100, 500):
                measure(
                    f"Snorkel, lr {rate}, {epochs} epochs", partial(snorkel, lr=rate, n_epochs=epochs), matrix, truth, 1
                )
        _, test_truth, test_matrix = load(data / name, "test")
        both = np.vstack([matrix, test_matrix])
        for title, method in methods.items():
            shares = method(both, truth.max() + 1)[len(matrix) :]
            print(f"  {title:34} test accuracy {right(shares, test_truth).mean():.3f}, guessing where no rule votes")
        print(f"{name}, 20 times over: {20 * len(matrix):,} texts")
        for title, method in methods.items():
            measure(title, method, np.tile(matrix, (20, 1)), np.tile(truth, 20), runs=2)


if __name__ == "__main__":
    main()
