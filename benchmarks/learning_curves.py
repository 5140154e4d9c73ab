"""Learning curves of the product's loop, as means over seeds, beside the stock backend's recipe.

python -m benchmarks.learning_curves DATA_FOLDER [SET...] [--encoder NAME] [--seeds 5] [--budget 1000]
"""

import warnings
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from active_learning.simulation import LabelledText, simulate
from benchmarks.learning_sets import DEFAULT_ENCODER, FOLDERS, read_set, replay_of

SHOWN = (20, 50, 100, 200, 300, 500, 1000, 3000)


def stock_recipe() -> Pipeline:
    return make_pipeline(TfidfVectorizer(ngram_range=(1, 3)), LogisticRegression(C=10))


def stock_accuracy(train: list[LabelledText], test: list[LabelledText], labels: int, seed: int) -> float:
    sample = [train[row] for row in np.random.default_rng(seed).permutation(len(train))[:labels]]
    return float(stock_recipe().fit(*zip(*sample, strict=True)).score(*zip(*test, strict=True)))


def main(
    data: Path,
    sets: Annotated[list[str] | None, typer.Argument()] = None,
    encoder: str = DEFAULT_ENCODER,
    seeds: int = 5,
    budget: int = 1000,
) -> None:
    warnings.filterwarnings("ignore", "The number of unique classes")
    for name in sets or FOLDERS:
        replay, (_, train, test) = replay_of(data, name, encoder), read_set(data, name)
        runs = [simulate(replay, min(budget, len(train)), seed=seed) for seed in range(seeds)]
        print(f"{name}: {len(train):,} in the pool, {len(test):,} to test, {encoder}")
        print("  labels  queue (sd)     random  stock  confidence  calibration error")
        for points in zip(*runs, strict=True):
            if (labels := points[0].labels) in SHOWN:
                figures = [(p.accuracy, p.random_accuracy, p.confidence, p.calibration_error) for p in points]
                ours, random, confidence, error = np.mean(figures, axis=0)
                stock = np.mean([stock_accuracy(train, test, labels, seed) for seed in range(seeds)])
                spread = np.std(figures, axis=0)[0]
                print(
                    f"  {labels:6}  {ours:.3f} ({spread:.3f})  {random:.3f}   {stock:.3f}  {confidence:.3f}"
                    f"       {error:.3f}",
                    flush=True,
                )


if __name__ == "__main__":
    typer.run(main)
