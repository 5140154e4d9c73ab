"""Learning curves on CIFAR-10 through the product's own learner and queue, beside random order.

python -m benchmarks.image_curves DATA_FOLDER CACHE_FOLDER [--images 4000] [--seeds 24] [--labels cat,dog]
"""

import csv
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import typer
from numpy.typing import NDArray

from active_learning.calibration import calibration_error
from active_learning.features import Features, Vectors, pack, unpack
from active_learning.heads import Heads
from active_learning.lanes import Lane, lane_of
from active_learning.pool import Pool, retrain_after
from active_learning.vision.pictures import open_picture
from active_learning.vision.sources import find_model
from backend.kinds.base import Given, Lesson
from backend.learning.finding import find_question
from backend.means import Means

ENCODER = "facebook/dinov2-small"
MARKS = (10, 20, 30, 50, 100, 200, 400)
QUEUE_UNTIL = 200


def encoded(data: Path, cache: Path, size: int) -> tuple[Vectors, list[str]]:
    """The first images' vectors, which are kept in the folder `cache`, and their labels."""
    folder, stored = data / "images-cifar10", cache / f"cifar10-{size}.npy"
    with (folder / "labels.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[:size]
    if not stored.exists():
        from active_learning.vision.eyes import Eyes

        with zipfile.ZipFile(folder / "images.zip") as archive:
            pictures = [open_picture(archive.read(row["file"])) for row in rows]
        cache.mkdir(parents=True, exist_ok=True)
        np.save(stored, unpack(Eyes(find_model(ENCODER), None, 1).describe(pictures)).vectors)
    return np.load(stored), [row["label"] for row in rows]


def curve(vectors: Vectors, truth: NDArray[np.intp], seed: int, *, at_random: bool) -> Iterator[tuple[float, ...]]:
    """At each mark the accuracy, confidence and calibration error; NaN while there are no suggestions.

    Each seed sets another third of the images aside as the test.
    """
    options = "".join(f'<Choice value="{label}"/>' for label in range(truth.max() + 1))
    config = f'<View><Image name="i" value="$image"/><Choices name="c" toName="i">{options}</Choices></View>'
    question, _ = find_question(config, means=Means(image_encoder=ENCODER))
    assert question
    rng = np.random.default_rng(seed)
    test, order = np.split(rng.permutation(len(truth)), [len(truth) // 3])
    contents = rng.integers(2**63 // 9, 2**63, len(truth))  # none in the audit lane
    drawn = np.array([lane_of(one, audit_share=0, random_share=0.1) is Lane.RANDOM for one in contents.tolist()])
    names = Features.of_vectors(np.zeros((truth.max() + 1, 0), dtype=np.float32))
    pool = Pool(names, uncertainty="margin", random_share=0.1, audit_share=0.1)
    pool.items.update({int(contents[row]): pack(vectors[row]) for row in order})

    def train(rows: Sequence[int]) -> Heads:
        given = [Given(int(contents[row]), 0, (int(truth[row]),), 1) for row in rows]
        head = question.kinds[0].learn(Lesson(pool, names, given))
        return Heads({"c": head} if head else {})

    done, heads = list[int](), train([])
    for mark in MARKS:
        if at_random:
            heads = train(order[:mark].tolist())
        while not at_random and len(done) < mark <= QUEUE_UNTIL:
            left = np.setdiff1d(order, done)
            about = contents[left].tolist(), drawn[left].tolist(), contents[done].tolist()
            size = retrain_after(len(done), 10)
            done += left[pool.most_useful(heads, *about, size=size, seed=int(rng.integers(2**32)))].tolist()
            heads = train(done)
        if heads.of and (at_random or mark <= QUEUE_UNTIL):
            shares = question.classifier(heads).probabilities(Features.of_vectors(vectors[test]))
            right = shares.argmax(axis=1) == truth[test]
            yield right.mean(), shares.max(axis=1).mean(), calibration_error(shares, truth[test])
        else:
            yield (np.nan,) * 3


def main(data: Path, cache: Path, images: int = 4000, seeds: int = 24, labels: str = "") -> None:
    vectors, names = encoded(data, cache, images)
    rows = np.flatnonzero(np.isin(names, labels.split(",") if labels else names))
    truth = np.unique(np.array(names)[rows], return_inverse=True)[1]
    ours, random = (
        np.ma.masked_invalid([list(curve(vectors[rows], truth, seed, at_random=flag)) for seed in range(seeds)])
        for flag in (False, True)
    )
    print("labels  seeds that suggest  queue (sd)     random (sd)    confidence  calibration error")
    for place, mark in enumerate(MARKS):
        queue, by_chance = ours[:, place], random[:, place, 0]
        print(
            f"{mark:6}  {queue[:, 0].count():8}, {by_chance.count():<8}  {_mean(queue[:, 0])}  {_mean(by_chance)}"
            f"  {_mean(queue[:, 1])[:5]}       {_mean(queue[:, 2])[:5]}"
        )
    gaps = ours[:, MARKS.index(200), 0] - random[:, MARKS.index(400), 0]
    print(f"The queue at 200 less random order at 400: {gaps.mean():+.4f} ± {gaps.std(ddof=1) / seeds**0.5:.4f} (s.e.)")


def _mean(figures: np.ma.MaskedArray) -> str:
    return f"{figures.mean():.3f} ({figures.std():.3f})" if figures.count() else " " * 13


if __name__ == "__main__":
    typer.run(main)
