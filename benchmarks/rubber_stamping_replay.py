"""The flag on the product's own model and selection, with simulated annotators.

    python -m benchmarks.rubber_stamping_replay [DATA_FOLDER]

It runs on the demo's mails, and on BANKING77 if given the folder. The model's course is run once for each seed, on
true labels, and many teams then answer the same suggestions.
"""

import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from active_learning.classifier import Examples, fit
from active_learning.encoders import find_encoder
from active_learning.features import unpack
from active_learning.text import describe, label_as_text
from active_learning.uncertainty import margin
from backend.demo.mails import Example, generate_mails
from backend.oversight.flag import judge
from backend.oversight.observations import Observation
from backend.settings import Settings
from benchmarks.backend_stage import banking77
from benchmarks.rubber_stamping import CAREFUL, first_look, quantiles

COURSES, TEAMS, SEED = 4, 10, 1


@dataclass(frozen=True)
class Served:
    example: Example
    lane: str
    suggestion: str
    confidence: float


def courses(examples: list[Example], labels: list[str], tasks: int) -> Iterator[list[Served]]:
    encoder = find_encoder(Settings().encoder).load()
    vectors = unpack(describe(encoder, [example.text for example in examples]))
    names = unpack(describe(encoder, [label_as_text(label) for label in labels]))
    for seed in range(COURSES):
        rng = np.random.default_rng([SEED, seed])
        truth = np.array([labels.index(rng.choice(example.labels)) for example in examples])
        lanes = rng.choice(["audit", "random", "uncertain"], len(examples), p=[0.1, 0.1, 0.8])
        order, is_open = rng.permutation(len(examples)), np.ones(len(examples), bool)
        served: list[Served] = []
        while len(served) < tasks:  # the model is retrained as the answers grow by a fifth
            learnt = ~is_open & (lanes != "audit")
            chances = fit(
                names, Examples.of_labels(vectors[learnt], truth[learnt], len(labels)), pool=vectors
            ).probabilities(vectors)
            by_doubt = np.argsort(-margin(chances))
            for lane in (["uncertain"] * 8 + ["random", "audit"]) * (1 + len(served) // 50):
                ranked = by_doubt if lane == "uncertain" else order
                task = ranked[(is_open & (lanes == lane))[ranked]][0]
                is_open[task] = False
                served.append(Served(examples[task], lane, labels[chances[task].argmax()], float(chances[task].max())))
        yield served[:tasks]


def answer(course: list[Served], labels: list[str], size: int, seed: int, *, stamper: bool) -> list[Observation]:
    """Annotator 0 may stamp. Where a text has two labels, odd and even annotators take different ones."""
    rng = random.Random(f"{SEED} {seed}")
    observations = []
    for task, served in enumerate(course):
        shown = served.lane != "audit"
        for who in rng.sample(range(size), 1 if shown else min(2, size)):
            own = served.example.labels[who % len(served.example.labels)]
            differs = (rng.choice(labels) if rng.random() < CAREFUL.slips else own) != served.suggestion
            if shown and (rng.random() < CAREFUL.sway or (stamper and who == 0)):
                differs = False
            observations.append(
                Observation(
                    annotator=who,
                    task=task,
                    time=len(observations),
                    differs=differs,
                    shown=shown,
                    lane=served.lane,
                    confidence=served.confidence,
                )
            )
    return observations


def report(name: str, examples: list[Example], tasks: int) -> None:
    labels = sorted({label for example in examples for label in example.labels})
    runs = list(courses(examples, labels, tasks)) * TEAMS
    for size in (1, 3, 4):
        flagged, delays = [], []
        for seed, course in enumerate(runs):
            careful = judge(answer(course, labels, size, seed, stamper=False))
            flagged += [bool(judgement.suspect) for judgement in careful.values()]
            observations = answer(course, labels, size, seed, stamper=True)
            delays.append(first_look(observations, 0, lambda judgement: bool(judgement.suspect)))
        print(f"| {name}, {tasks:,} tasks | {size} | {sum(flagged)} of {len(flagged)} | {quantiles(delays)} |")


if __name__ == "__main__":
    print("| Texts | Team | Careful people ever flagged | Stamper flagged: median | 90% |")
    report("Demo mails", generate_mails(2000), 1000)
    if len(sys.argv) > 1:
        report("BANKING77", banking77(Path(sys.argv[1]))[0][::4], 1000)
