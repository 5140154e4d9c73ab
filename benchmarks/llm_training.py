"""Whether training on an LLM's labels helps at the start, and does harm later. The LLM is simulated.

Each run is right with the stated chance. A wrong run names one of the three labels whose names are most like the right
one, and half the time both runs share their fate. It says "unsure" on 40% of wrong runs and on 10% of right ones.

python -m benchmarks.llm_training DATA_FOLDER [SET] [SEEDS]
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from active_learning.examples import Examples
from active_learning.lanes import Lane, lane_of
from active_learning.llm.opinions import Opinion
from active_learning.pool import Pool
from active_learning.simulation import Replay
from active_learning.weak import weak_examples
from benchmarks.learning_sets import replay_of

MARKS = (0, 50, 100, 300, 1000)
ASKED = 800  # what the default cap leaves beside the audit texts


def simulated_opinion(replay: Replay, label: int, accuracy: float, rng: np.random.Generator) -> Opinion:
    alike = np.argsort(-replay.names.vectors @ replay.names.vectors[label])[1:4]
    runs = [label if rng.random() < accuracy else int(rng.choice(alike)) for _ in range(2)]
    runs = runs[:1] * 2 if rng.random() < 0.5 else runs
    return Opinion(tuple(runs), tuple(bool(rng.random() > (0.1 if run == label else 0.4)) for run in runs))


def curve(replay: Replay, accuracy: float | None, seed: int) -> Iterator[float]:
    rng, size = np.random.default_rng(seed), len(replay.names)
    contents = rng.integers(2**63 // 9, 2**63, len(replay.items))
    drawn = np.array([lane_of(one, audit_share=0, random_share=0.1) is Lane.RANDOM for one in contents.tolist()])
    pool = Pool(replay.names, uncertainty="margin", random_share=0.1, audit_share=0.1)
    pool.items.update(zip(contents.tolist(), replay.items, strict=True))
    asked = rng.permutation(len(contents))[:ASKED] if accuracy else []
    opinions = {int(contents[row]): simulated_opinion(replay, replay.labels[row], accuracy or 0, rng) for row in asked}
    first = {content for content, opinion in opinions.items() if opinion.review(content)}
    done: list[int] = []
    while True:
        known = contents[done].tolist()
        weak = weak_examples(pool, None, opinions, size, range(size), set(known))
        model = pool.train(Examples.of_labels(pool.features(known), replay.labels[done], size), weak)
        if len(done) in MARKS:
            yield float(np.mean(model.probabilities(replay.test).argmax(axis=1) == replay.test_labels))
        if len(done) == MARKS[-1]:
            return
        left, batch = np.setdiff1d(np.arange(len(contents)), done), 50 if len(done) < 300 else 100
        about = contents[left].tolist(), drawn[left].tolist(), known
        done += left[pool.most_useful(model, *about, size=batch, seed=seed + len(done), first=first)].tolist()


def main(data: Path, name: str = "banking77", seeds: str = "2") -> None:
    replay = replay_of(data, name)
    print(f"Test accuracy at {MARKS} labels from people")
    for accuracy in (None, 0.6, 0.85):
        means = np.mean([list(curve(replay, accuracy, seed)) for seed in range(int(seeds))], axis=0)
        print(
            f"{f'LLM {accuracy:.0%} right' if accuracy else 'no LLM':15}", *(f"{one:.3f}" for one in means), flush=True
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
