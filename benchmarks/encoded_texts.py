"""A public text set as the product's features."""

import csv
import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from active_learning.features import Packed
from active_learning.lanes import content_of
from active_learning.text import describe, label_as_text
from benchmarks.learning_sets import CachedEncoder


@dataclass(frozen=True)
class TextSet:
    names: list[Packed]
    items: list[Packed]
    labels: NDArray[np.intp]
    is_train: NDArray[np.bool_]


def encoded(data: Path, name: str, cache: Path) -> TextSet:
    """Each text once. The vectors are kept in the folder `cache`."""
    with gzip.open(data / f"text-{name}" / "data.csv.gz", "rt", encoding="utf-8") as file:
        rows = list({content_of(row["text"]): row for row in csv.DictReader(file)}.values())
    names, labels = np.unique([row["label"] for row in rows], return_inverse=True)
    packed = describe(CachedEncoder(folder=cache), [*map(label_as_text, names), *(row["text"] for row in rows)])
    is_train = np.array([row["split"] == "train" for row in rows])
    return TextSet(packed[: len(names)], packed[len(names) :], labels, is_train)
