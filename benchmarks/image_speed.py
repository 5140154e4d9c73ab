"""CPU seconds that the image models take for a picture, and the learners for a small and a large project.

python -m benchmarks.image_speed DATA_FOLDER CACHE_FOLDER
"""

import time
from collections.abc import Callable, Hashable, Sequence
from io import BytesIO
from pathlib import Path
from typing import TypeVar

import numpy as np
import typer
from PIL import Image

from active_learning.features import Features, Packed, pack, unit_length, unpack
from active_learning.heads import Heads
from active_learning.heads.boxes import Box
from active_learning.pool import Pool
from active_learning.vision.eyes import Eyes
from active_learning.vision.findings import as_detail
from active_learning.vision.pictures import open_picture
from active_learning.vision.sources import find_model
from backend.kinds.base import Given, Kind, Lesson
from backend.learning.finding import find_question
from backend.means import Means
from benchmarks.image_curves import ENCODER, encoded

DETECTOR = "facebook/detr-resnet-50"
PROJECTS = ((1000, 100), (100_000, 10_000))
_DISTINCT = 1000
T = TypeVar("T")


def timed(what: str, work: Callable[[], T], times: int = 1) -> T:
    began = time.process_time()
    found = [work() for _ in range(times)]
    print(f"  {what}: {(time.process_time() - began) / times:.4f} s", flush=True)
    return found[0]


def time_models(data: Path) -> None:
    photo = open_picture(min((data / "images-bccd" / "images").iterdir()).read_bytes())
    photo.resize((4000, 3000), Image.Resampling.BICUBIC).save(large := BytesIO(), "JPEG", quality=90)
    timed("decode a JPEG of 12 million pixels", lambda: open_picture(large.getvalue()), 5)
    encoder = timed("load the encoder", lambda: Eyes(find_model(ENCODER), None, 1))
    timed("encode a picture", lambda: encoder.describe([photo]), 10)
    detector = timed("load the detector", lambda: Eyes(None, find_model(DETECTOR), 1))
    timed("detect in a picture", lambda: detector.describe([photo]), 2)


def time_learner(kind: Kind, items: Sequence[Packed], answers: Sequence[Hashable]) -> None:
    names = Features.of_vectors(np.zeros((len(kind.names), 0), dtype=np.float32))
    pool = Pool(names, uncertainty="margin", random_share=0.1, audit_share=0.1)
    contents = np.random.default_rng(0).integers(2**63 // 9, 2**63, len(items)).tolist()
    pool.items.update(zip(contents, items, strict=True))
    known, rest = contents[: len(answers)], contents[len(answers) :]
    given = [Given(content, 0, answer, 1) for content, answer in zip(known, answers, strict=True)]
    print(f"{kind.control.tag}: {len(items):,} images, {len(answers):,} answered")
    head = timed("learn", lambda: kind.learn(Lesson(pool, names, given)))
    assert head
    heads, lanes = Heads({"c": head}), [False] * len(rest)
    timed("rank", lambda: pool.most_useful(heads, rest, lanes, known, size=20, seed=0, most_scored=heads.most_scored))
    timed("suggest", lambda: kind.suggest(head, unpack(items[:1])), 20)


def simulated_street(rng: np.random.Generator) -> tuple[Packed, tuple[Box, ...]]:
    """30 findings, of which a person wants the sure ones."""
    start, classes, scores = rng.uniform(0, 0.8, (30, 2)), rng.integers(10, size=30), rng.beta(0.5, 0.7, 30)
    corners = np.hstack([start, start + rng.uniform(0.05, 0.2, (30, 2))])
    boxes = tuple(Box(classes[row], *corners[row]) for row in np.flatnonzero(scores > 0.9))
    return pack(np.zeros(0, dtype=np.float32), detail=as_detail(classes, scores, corners, 0.85)), boxes


def main(data: Path, cache: Path) -> None:
    time_models(data)
    vectors, names = encoded(data, cache, 4000)
    classes, truth = np.unique(names, return_inverse=True)
    choices, labels = ("".join(f'<{tag} value="{name}"/>' for name in classes) for tag in ("Choice", "Label"))
    question, _ = find_question(
        f'<View><Image name="i" value="$image"/><Choices name="c" toName="i">{choices}</Choices>'
        f'<RectangleLabels name="b" toName="i">{labels}</RectangleLabels></View>',
        means=Means(image_encoder=ENCODER, detector=DETECTOR, detector_classes=tuple(classes.tolist())),
    )
    assert question
    rng = np.random.default_rng(0)
    streets = [simulated_street(rng) for _ in range(_DISTINCT)]
    for size, answered in PROJECTS:
        rows = np.arange(size) % len(vectors)  # noise makes each repeat another image
        noisy = unit_length(vectors[rows] + 0.02 * rng.standard_normal((size, vectors.shape[1]), dtype=np.float32))
        time_learner(question.kinds[0], list(map(pack, noisy)), [(label,) for label in truth[rows[:answered]].tolist()])
        items, answers = zip(*streets * (size // _DISTINCT), strict=True)
        time_learner(question.kinds[1], items, answers[:answered])


if __name__ == "__main__":
    typer.run(main)
