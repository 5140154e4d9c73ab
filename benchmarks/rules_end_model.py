"""Test accuracy of the classifier trained on the rules' probable labels, and then on people's labels as well.

    python -m benchmarks.rules_end_model DATA

The data is that of rules_label_model.py. People's labels are drawn at random from the training split.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from active_learning.classifier import Examples, fit
from active_learning.encoders import find_encoder
from active_learning.features import unpack
from active_learning.pool import STRUCTURE_SAMPLE
from active_learning.rules.label_model import probable_labels
from active_learning.text import Encoder, describe, label_as_text
from backend.settings import Settings
from benchmarks.rules_label_model import SETS, as_votes, load, ours, right

BUDGETS = (20, 100, 500)
SEEDS = 3


def measure(folder: Path, encoder: Encoder) -> None:
    labels = list(json.loads((folder / "label.json").read_text()).values())
    (texts, truth, matrix), (test_texts, test_truth, test_matrix) = load(folder, "train"), load(folder, "test")
    names, train, test = (
        unpack(describe(encoder, part)) for part in ([*map(label_as_text, labels)], texts, test_texts)
    )
    votes, silent = as_votes(matrix, len(labels)), (test_matrix < 0).all(axis=1)

    def hits(answered: np.ndarray, *, with_rules: bool) -> np.ndarray:
        weak = None
        if with_rules:
            found = probable_labels(votes, dict(zip(answered.tolist(), truth[answered].tolist(), strict=True)))
            weak = found.examples(train[found.places])
        examples = Examples.of_labels(train[answered], truth[answered], len(labels))
        return right(fit(names, examples, pool=train[:STRUCTURE_SAMPLE], weak=weak).probabilities(test), test_truth)

    print(f"{folder.name}: {len(test)} test texts, {silent.sum()} without a vote")
    for title, scored in {
        "label model": right(ours(np.vstack([matrix, test_matrix]), len(labels))[len(matrix) :], test_truth),
        "classifier, names alone": hits(np.arange(0), with_rules=False),
        "classifier, rules": hits(np.arange(0), with_rules=True),
    }.items():
        print(f"  {title:24} {scored.mean():.3f}; where no rule votes {scored[silent].mean():.3f}")
    for budget in BUDGETS:
        draws = [np.random.default_rng(seed).permutation(len(train))[:budget] for seed in range(SEEDS)]
        alone, both = (np.mean([hits(draw, with_rules=rules) for draw in draws]) for rules in (False, True))
        print(f"  {budget} labels: {alone:.3f} alone, {both:.3f} with rules", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    source = find_encoder(Settings().encoder)
    if source.problem:
        raise SystemExit(source.problem)
    for name in SETS:
        measure(data / name, source.load())


if __name__ == "__main__":
    main()
