"""scikit-activeml's TypiClust, BADGE and margin sampling beside our loop, on the same vectors, in batches of 50.

Each peer's picks are scored twice: by the logistic regression that it ran with, and by our learner.

python -m benchmarks.learning_peers DATA_FOLDER SET [--seeds 2] [--budget 500]
"""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge, TypiClust, UncertaintySampling
from sklearn.linear_model import LogisticRegression

from active_learning.classifier import Examples, fit
from active_learning.features import unpack
from active_learning.pool import STRUCTURE_SAMPLE
from active_learning.simulation import Loop, Replay, simulate
from benchmarks.learning_sets import replay_of

BATCH = 50
SHOWN = (100, 200, 300, 500, 1000)
BADGE_CANDIDATES = 2000  # its gradients for all of BANKING77 take 2.4 GB


def peer_curve(name: str, replay: Replay, budget: int, seed: int) -> Iterator[tuple[float, float]]:
    features, rng = unpack(replay.items), np.random.default_rng(seed)
    vectors, given = features.vectors, np.full(len(features), np.nan)
    pool = features[rng.permutation(len(features))[:STRUCTURE_SAMPLE]]
    classes = np.arange(len(replay.names))
    head = SklearnClassifier(LogisticRegression(C=30, max_iter=300), classes=classes, random_state=seed)
    head.fit(vectors, given)
    for labels in range(BATCH, budget + 1, BATCH):
        if name == "TypiClust":
            picked = TypiClust(random_state=seed).query(vectors, given, batch_size=BATCH)
        elif name == "BADGE":
            some = rng.permutation(np.flatnonzero(np.isnan(given)))[:BADGE_CANDIDATES]
            picked = Badge(random_state=seed).query(vectors, given, head, False, candidates=some, batch_size=BATCH)
        else:
            strategy = UncertaintySampling("margin_sampling", random_state=seed)
            picked = strategy.query(vectors, given, head, False, batch_size=BATCH)
        given[picked] = replay.labels[picked]
        head.fit(vectors, given)
        if labels in SHOWN:
            rows = ~np.isnan(given)
            ours = fit(replay.names, Examples.of_labels(features[rows], given[rows], len(classes)), pool=pool)
            guesses = head.predict(replay.test.vectors), ours.probabilities(replay.test).argmax(axis=1)
            yield np.mean(guesses[0] == replay.test_labels), np.mean(guesses[1] == replay.test_labels)


def main(data: Path, name: str, seeds: int = 2, budget: int = 500) -> None:
    warnings.simplefilter("ignore")  # the peers warn of each label that has no example yet
    replay = replay_of(data, name)
    print(f"{name:32}", *(f"{labels:5}" for labels in SHOWN if labels <= budget))
    for peer in ("margin", "BADGE", "TypiClust"):
        started = time.process_time()
        own, ours = np.mean([list(peer_curve(peer, replay, budget, seed)) for seed in range(seeds)], axis=0).T
        show(f"{peer}, logistic regression", own, (time.process_time() - started) / seeds)
        show(f"{peer}, our learner", ours)
    started = time.process_time()
    runs = [simulate(replay, budget, seed=seed, loop=Loop(batch=BATCH)) for seed in range(seeds)]
    curve = np.mean([[point.accuracy for point in run if point.labels in SHOWN] for run in runs], axis=0)
    show("labelproof", curve, (time.process_time() - started) / seeds)


def show(title: str, curve: np.ndarray, seconds: float | None = None) -> None:
    cost = f"  {seconds:.0f} s of CPU a run" if seconds else ""
    print(f"{title:32}", *(f"{accuracy:.3f}" for accuracy in curve), cost, flush=True)


if __name__ == "__main__":
    typer.run(main)
