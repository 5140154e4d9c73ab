"""A public text set as the product's features."""

import csv
import gzip
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from active_learning.encoders import find_encoder
from active_learning.features import Packed
from active_learning.lanes import content_of
from active_learning.text import describe, label_as_text

ENCODER = "Xenova/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class TextSet:
    names: list[Packed]
    items: list[Packed]
    labels: NDArray[np.intp]
    is_train: NDArray[np.bool_]


def encoded(data: Path, name: str, cache: Path) -> TextSet:
    """Each text once. The features are kept in the folder `cache`."""
    with gzip.open(data / f"text-{name}" / "data.csv.gz", "rt", encoding="utf-8") as file:
        rows = list({content_of(row["text"]): row for row in csv.DictReader(file)}.values())
    names, labels = np.unique([row["label"] for row in rows], return_inverse=True)
    stored = cache / f"{name}.msgpack"
    if not stored.exists():
        source = find_encoder(ENCODER)
        if source.problem:
            raise SystemExit(source.problem)
        packed = describe(source.load(), [*map(label_as_text, names), *(row["text"] for row in rows)])
        cache.mkdir(parents=True, exist_ok=True)
        stored.write_bytes(msgspec.msgpack.encode(packed))
    packed = msgspec.msgpack.decode(stored.read_bytes(), type=list[Packed])
    is_train = np.array([row["split"] == "train" for row in rows])
    return TextSet(packed[: len(names)], packed[len(names) :], labels, is_train)
