"""The machine labels that the worker last trained on, so that a command can retrain without running rules or an LLM."""

from collections.abc import Collection, Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from active_learning.examples import Examples
from active_learning.pool import Pool
from active_learning.weak import WeakExamples
from backend.store.mirror import Mirror
from backend.store.snapshots import load_snapshot


class KeptLabels(Struct, frozen=True):
    labels: tuple[str, ...] = ()
    contents: tuple[int, ...] = ()
    targets: bytes = b""
    weights: bytes = b""

    @classmethod
    def of(cls, weak: WeakExamples | None, labels: tuple[str, ...]) -> Self:
        if weak is None:
            return cls()
        return cls(labels, weak.contents, *(part.astype(np.float32).tobytes() for part in (weak.targets, weak.weights)))


class KeptTutor:
    """A `Tutor` that repeats them. `labels` are those that the model may give today."""

    edition = 0
    for_people: Collection[int] = ()

    def __init__(self, mirror: Mirror, labels: Sequence[str]) -> None:
        self._mirror, self._labels = mirror, labels

    def examples(self, pool: Pool, answers: dict[int, str]) -> Examples | None:
        saved = load_snapshot(self._mirror.engine, self._mirror.project.id, KeptLabels)
        if saved is None or not (kept := saved.body).contents:
            return None
        targets = np.frombuffer(kept.targets, np.float32).reshape(len(kept.contents), -1)
        encoded = pool.items.among(kept.contents)
        rows = [
            row
            for row, (content, best) in enumerate(zip(kept.contents, targets.argmax(axis=1), strict=True))
            if kept.labels[best] in self._labels
            and content in encoded
            and content not in answers
            and pool.may_teach(content)
        ]
        if not rows:
            return None
        shares = targets[rows] @ np.equal.outer(kept.labels, self._labels).astype(np.float32)
        features = pool.features(kept.contents[row] for row in rows)
        return Examples(
            features, shares / shares.sum(axis=1, keepdims=True), np.frombuffer(kept.weights, np.float32)[rows]
        )
