"""The public text sets of the learning benchmarks, encoded once."""

import csv
import gzip
import json
from collections.abc import Sequence
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from active_learning.encoders import find_encoder
from active_learning.features import Vectors
from active_learning.simulation import LabelledText, Replay
from active_learning.text import label_as_text
from backend.settings import Settings

DEFAULT_ENCODER = Settings().encoder
FOLDERS = {
    "banking77": "text-banking77",
    "trec": "text-trec",
    "hint3": "text-hint3-support",
    "youtube": "weak-youtube",
    "indonesian": "text-nusax-indonesian",
}


class CachedEncoder:
    def __init__(self, name: str = DEFAULT_ENCODER, folder: Path | None = None) -> None:
        self._folder = folder or user_cache_path("labelproof-benchmarks")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._source = find_encoder(name)
        assert self._source.problem is None, self._source.problem
        self._encoder = self._source.load()

    def encode(self, texts: Sequence[str]) -> Vectors:
        key = sha256(
            json.dumps([self._source.key, version("tokenizers"), version("onnxruntime"), texts]).encode()
        ).hexdigest()
        path = self._folder / f"{key}.npy"
        if not path.exists():
            np.save(path, self._encoder.encode(texts))
        vectors: Vectors = np.load(path)
        return vectors


def read_set(data: Path, name: str) -> tuple[list[str], list[LabelledText], list[LabelledText]]:
    """The labels' names, the training split and the test split, less test labels that training lacks."""
    folder = data / FOLDERS[name]
    with gzip.open(next(folder.glob("data.*.gz")), "rt", encoding="utf-8", newline="") as file:
        if (folder / "label.json").exists():
            meaning = json.loads((folder / "label.json").read_bytes())
            rows = [row | {"label": meaning[str(row["label"])]} for row in map(json.loads, file)]
        else:
            rows = list(csv.DictReader(file))
    labels = sorted({row["label"] for row in rows if row["split"] == "train"}, key=str.casefold)
    train, test = (
        [
            (row["text"].strip(), labels.index(row["label"]))
            for row in rows
            if row["split"] == split and row["label"] in labels
        ]
        for split in ("train", "test")
    )
    return [label_as_text(label) for label in labels], train, test


def replay_of(data: Path, name: str, encoder: str = DEFAULT_ENCODER) -> Replay:
    return Replay.of_texts(CachedEncoder(encoder), *read_set(data, name))
