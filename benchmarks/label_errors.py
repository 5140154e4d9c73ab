"""Average precision at finding 5% of planted label errors, beside cleanlab's on the same features.

cleanlab ranks by a model's out-of-sample probabilities. It gets those of logistic regressions (5 folds; on the vectors
at three strengths, and on vectors and n-grams together) and those of labelproof's learner, each with its three scores.
"Best" is the pair that did best on that row, chosen with hindsight. Needs `pip install cleanlab`.
"""

import argparse
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from encoded_texts import encoded
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from active_learning.classifier import held_out_probabilities
from active_learning.examples import Examples
from active_learning.features import Features, unit_length, unpack
from active_learning.label_errors import WORTH_A_LOOK, doubt, opinions

SCORES = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
USUAL = ("vectors, C=10", "self_confidence")
MOST_CLASSES_FOR_NGRAMS = 10


def plant(features: Features, labels: np.ndarray, kind: str, rng: np.random.Generator) -> np.ndarray:
    """A similar class is one of the three whose mean vector is nearest, or the nearest where classes are few."""
    classes = labels.max() + 1
    middles = unit_length(np.eye(classes)[labels].T @ features.vectors)
    nearest = np.argsort(-(middles @ middles.T - 9 * np.eye(classes)), axis=1)
    choices = classes - 1 if kind == "uniform" else 3 if classes > 10 else 1
    wrong = rng.permutation(len(labels))[: len(labels) // 20]
    given = labels.copy()
    given[wrong] = nearest[labels[wrong], rng.integers(choices, size=len(wrong))]
    return given


def rival_probabilities(names: Features, examples: Examples, given: np.ndarray, quick: bool) -> dict:
    vectors, marks = examples.features.vectors, examples.features.marks
    models = {f"vectors, C={strength}": (vectors, strength) for strength in (3, 10, 30)}
    # Dozens of classes on all n-grams take minutes, so there the 2,000 commonest serve.
    uses = np.bincount(marks.indices, minlength=marks.shape[1])
    kept = np.argsort(-uses)[: (uses > 1).sum() if len(names) <= MOST_CLASSES_FOR_NGRAMS else 2000]
    models["vectors and n-grams, C=10"] = (sparse.hstack([vectors, marks[:, kept]], format="csr"), 10)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return {"labelproof's learner": held_out_probabilities(names, examples)} | {
        name: cross_val_predict(LogisticRegression(C=strength), table, given, cv=folds, method="predict_proba")
        for name, (table, strength) in models.items()
        if not quick or name == USUAL[0]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path, help="A folder for the texts' features.")
    parser.add_argument("--sets", nargs="+", default=["banking77", "trec", "hint3-support", "nusax-indonesian"])
    parser.add_argument("--labels", type=int, default=3000, help="At most so many training texts.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="Of the logistic regressions, only the usual one.")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("set | labels | errors | labelproof | cleanlab, usual | cleanlab, best | listed | precision | recall | CPU s")
    for name in options.sets:
        texts = encoded(options.data, name, options.cache)
        # cleanlab needs every class to occur in each fold.
        common = np.flatnonzero(np.bincount(texts.labels[texts.is_train]) >= 8)
        names = unpack([texts.names[label] for label in common])
        for kind in ("uniform", "similar"):
            ours, theirs = [], defaultdict(list)
            for seed in range(options.seeds):
                rng = np.random.default_rng(seed)
                rows = rng.permutation(np.flatnonzero(texts.is_train & np.isin(texts.labels, common)))
                rows = rows[: options.labels]
                truth = np.searchsorted(common, texts.labels[rows])
                features = unpack([texts.items[row] for row in rows])
                given = plant(features, truth, kind, rng)
                wrong, examples = given != truth, Examples.of_labels(features, given, len(names))
                began = time.process_time()
                found = opinions(names, examples)
                proposed, doubts = doubt(found, given)
                seconds = time.process_time() - began
                listed = (doubts >= WORTH_A_LOOK) & (proposed == found.probabilities.argmax(axis=1))
                precision = average_precision_score(wrong, doubts)
                ours.append((precision, listed.sum(), wrong[listed].mean(), listed[wrong].mean(), seconds))
                for model, probabilities in rival_probabilities(names, examples, given, options.quick).items():
                    for score in SCORES:
                        quality = get_label_quality_scores(given, probabilities, method=score)
                        theirs[model, score].append(average_precision_score(wrong, -quality))
            means = {setup: np.mean(values) for setup, values in theirs.items()}
            best = max(means, key=means.get)
            mean = np.mean(ours, axis=0)
            print(
                f"{name} | {len(rows):,} | {kind} | {mean[0]:.3f} | {means[USUAL]:.3f} | {means[best]:.3f} "
                f"({', '.join(best)}) | {mean[1]:.0f} | {mean[2]:.2f} | {mean[3]:.2f} | {mean[4]:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
