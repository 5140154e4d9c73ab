"""How often the learning curve's two notes are wrong, in simulated projects on public data.

Each project runs the product's learner and selection, with an audit task for every nine labels, and is looked at as it
grows. The truth is the accuracy on all the texts that were held out. Two simulated annotators answer each audit task.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from encoded_texts import TextSet, encoded

from active_learning.examples import Examples
from active_learning.features import unpack
from active_learning.learning_curve import WORTHWHILE_GAIN, learning_curve, saving
from active_learning.pool import Pool

HELD_OUT = {"banking77": 3000, "trec": 1500}
LOOKS = (250, 500, 1000, 1500, 2000, 3000, 4000)
RANDOM_SHARE = 1 / 9
SLIPS = 0.03


class Project:
    def __init__(self, texts: TextSet, held_out: int, rng: np.random.Generator, *, is_active: bool) -> None:
        test, rest = np.split(rng.permutation(len(texts.items)), [held_out])
        self.classes, self._rng = len(texts.names), rng
        self.pool = Pool(unpack(texts.names), uncertainty="margin", random_share=0.1, audit_share=0.1)
        self.contents = rng.integers(2**61, 2**63, len(rest))
        self.pool.items.update(zip(self.contents.tolist(), (texts.items[row] for row in rest), strict=True))
        self.given = self.answers(texts.labels[rest])
        self.test, self.truth = unpack([texts.items[row] for row in test]), texts.labels[test]
        self.in_lane = rng.random(len(rest)) < RANDOM_SHARE
        self._guesses = {}
        self.order = self._chosen() if is_active else rng.permutation(len(rest))[: LOOKS[-1]]

    def answers(self, labels):
        slips = self._rng.random(len(labels)) < SLIPS
        return (labels + slips * self._rng.integers(1, self.classes, len(labels))) % self.classes

    def train(self, rows):
        features = self.pool.features(self.contents[rows].tolist())
        return self.pool.train(Examples.of_labels(features, self.given[rows], self.classes))

    def guesses(self, places):
        if (key := places.tobytes()) not in self._guesses:
            self._guesses[key] = self.train(self.order[places]).probabilities(self.test).argmax(axis=1)
        return self._guesses[key]

    def accuracy(self, places) -> float:
        return float(np.mean(self.guesses(places) == self.truth))

    def _chosen(self):
        order = np.zeros(0, dtype=np.intp)
        while len(order) < LOOKS[-1]:
            left = np.setdiff1d(np.arange(len(self.contents)), order)
            pool = self.contents[left].tolist(), self.in_lane[left].tolist(), self.contents[order].tolist()
            size = min(max(25, len(order) // 4), LOOKS[-1] - len(order))
            order = np.append(order, left[self.pool.most_useful(self.train(order), *pool, size=size, seed=len(order))])
        return order


def follow(project: Project, rng: np.random.Generator) -> Counter:
    """One draw of the audit tasks, through every look."""
    # Drawn with replacement, so that the held-out texts are the whole population.
    audit = rng.integers(len(project.truth), size=LOOKS[-1] // 9)
    votes = np.array([project.answers(project.truth[audit]) for _ in range(2)])
    seen = Counter()
    for labels in LOOKS:

        def trial(places, tests=labels // 9):
            return (project.guesses(places)[audit] == votes).mean(axis=0)[:tests]

        outlook = learning_curve(trial, labels, project.classes).outlook
        now = project.accuracy(np.arange(labels))
        gain = now - project.accuracy(np.arange(labels // 2))
        to_come = project.accuracy(np.arange(min(2 * labels, LOOKS[-1]))) - now
        seen["flat"] += outlook == "flat"
        seen["flat, wrongly"] += outlook == "flat" and max(gain, to_come) > WORTHWHILE_GAIN
        seen["rising"] += outlook == "rising"
        seen["rising, wrongly"] += outlook == "rising" and gain <= 0
        drawn = np.flatnonzero(project.in_lane[project.order[:labels]])
        if saved := saving(trial, drawn):
            seen["saving"] += 1
            seen["saving, overstated"] += project.accuracy(np.arange(saved.labels)) < project.accuracy(drawn)
    return seen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path, help="A folder for the texts' features.")
    parser.add_argument("--projects", type=int, default=3)
    parser.add_argument("--audits", type=int, default=200)
    parser.add_argument("--sets", nargs="+", choices=HELD_OUT, default=HELD_OUT)
    options = parser.parse_args()
    for name in options.sets:
        texts = encoded(options.data, name, options.cache)
        for is_active in (True, False):
            ever, runs = Counter(), options.projects * options.audits
            for seed in range(options.projects):
                rng = np.random.default_rng(seed)
                project = Project(texts, HELD_OUT[name], rng, is_active=is_active)
                for _ in range(options.audits):
                    ever.update({note: int(times > 0) for note, times in follow(project, rng).items()})
            print(f"{name}, {'chosen by the model' if is_active else 'in random order'}")
            print("  last project:", *(f"{size}: {project.accuracy(np.arange(size)):.3f}" for size in LOOKS))
            print("  at any look:", "; ".join(f"{note} {n / runs:.1%}" for note, n in sorted(ever.items())), flush=True)


if __name__ == "__main__":
    main()
