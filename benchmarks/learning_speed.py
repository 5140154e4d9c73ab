"""CPU time to retrain and re-rank, beside the stock recipe; how that grows; and the speed of encoding.

Pools larger than BANKING77 are made of pairs of its texts, with the sum of their vectors.

OMP_NUM_THREADS=1 python -m benchmarks.learning_speed DATA_FOLDER [--encoder NAME]
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import typer

from active_learning.classifier import Classifier, Examples, held_out_probabilities
from active_learning.encoders import find_encoder
from active_learning.features import pack, unit_length, unpack
from active_learning.heads import Head, Heads
from active_learning.heads.one_of import OneOf
from active_learning.pool import Pool
from active_learning.simulation import Replay
from active_learning.text import describe, ngrams
from benchmarks.learning_curves import stock_recipe
from benchmarks.learning_sets import DEFAULT_ENCODER, read_set, replay_of


def timed(work: Callable[[], object], repeats: int = 1) -> float:
    spans = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        spans.append(time.process_time() - started)
    return min(spans)


def retraining(replay: Replay, texts: list[str], tasks: int, labels: int, *, with_stock: bool) -> None:
    rng = np.random.default_rng(0)
    order = rng.permutation(len(texts))
    vectors, pairs = unpack(replay.items).vectors, rng.choice(len(texts), (10_000, 2))
    texts = [texts[row] for row in order] + [f"{texts[first]} {texts[second]}" for first, second in pairs]
    made = zip(unit_length(vectors[pairs].sum(axis=1)), texts[len(order) :], strict=True)
    items = [replay.items[row] for row in order] + [pack(vector, ngrams(text)) for vector, text in made]
    contents, given = rng.integers(2**63, size=tasks).tolist(), replay.labels[order[:labels]]
    pool = Pool(replay.names, uncertainty="margin", random_share=0.1, audit_share=0.1)
    pool.items.update((content, items[place % len(items)]) for place, content in enumerate(contents))
    candidates = contents[labels:], (rng.random(tasks - labels) < 0.1).tolist(), contents[:labels]
    examples = Examples.of_labels(pool.features(contents[:labels]), given, len(replay.names))
    models: list[Classifier] = []

    def retrain_and_rank() -> None:
        models.append(pool.train(examples))
        pool.most_useful(models[-1], *candidates, size=30, seed=0)

    repeats = 3 if with_stock else 1
    print(f"{tasks:,} tasks, {labels:,} labels: retrain and rank {timed(retrain_and_rank, repeats):.2f} s", end="")
    if with_stock:
        stock = timed(lambda: stock_recipe().fit(texts[:labels], given).predict_proba(texts[labels:tasks]), repeats)
        print(f" (stock recipe {stock:.2f} s)", end="")
    again = timed(lambda: pool.most_useful(models[-1], *candidates, size=60, seed=0))
    held_out = timed(lambda: held_out_probabilities(replay.names, examples))
    accuracy = np.mean(models[-1].probabilities(replay.test).argmax(axis=1) == replay.test_labels)
    size = len(Heads({"label": Head(OneOf(models[-1]), [])}).to_bytes()) / 1e6
    print(f"; 60 more {again:.2f} s; held out {held_out:.2f} s; model {size:.1f} MB; accuracy {accuracy:.3f}")


def encoding(name: str, texts: list[str]) -> None:
    encoder = find_encoder(name).load()
    short, long = texts[::25], [" ".join(texts[start::10]) for start in range(5)]
    for some in (short, long):
        length, seconds = np.mean(list(map(len, some))), timed(partial(describe, encoder, some))
        print(f"{name}: {len(some) / seconds:,.1f} texts a second at {length:,.0f} characters")


def main(data: Path, encoder: str | None = None) -> None:
    texts = [text for text, _ in read_set(data, "banking77")[1]]
    encoding(encoder or DEFAULT_ENCODER, texts)
    if encoder is None:
        replay = replay_of(data, "banking77")
        retraining(replay, texts, 20_000, 2000, with_stock=True)
        for tasks, labels in ((20_000, 200), (400_000, 2000), (20_000, 4500), (20_000, 10_000)):
            retraining(replay, texts, tasks, labels, with_stock=False)


if __name__ == "__main__":
    typer.run(main)
