"""Encoders turn texts into vectors of length one."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

NGRAMS = "ngrams"
_MODEL_FILE = "onnx/model_quantized.onnx"
_TOKENIZER_FILE = "tokenizer.json"
_MAX_TOKENS = 256
MAX_CHARACTERS = 4000
"""Encoders read this much of a text at most."""


class Encoder(Protocol):
    def encode(self, texts: Sequence[str]) -> Vectors: ...


@dataclass(frozen=True, slots=True)
class EncoderSource:
    """Where an encoder's files are. It is cheap to pass to another process, which calls `load`."""

    name: str
    folder: str | None = None
    problem: str | None = None
    """Why this is not the encoder that was asked for."""

    @property
    def key(self) -> str:
        """Vectors are comparable only under one key. A hub folder's name is the model's revision."""
        return self.name if self.folder is None else f"{self.name}@{Path(self.folder).name}"

    def load(self, threads: int = 1) -> Encoder:
        return NgramEncoder() if self.folder is None else OnnxEncoder(Path(self.folder), threads)


def find_encoder(name: str) -> EncoderSource:
    """Find an encoder by folder or hub name, downloading it once. Where that fails, n-grams stand in."""
    if name == NGRAMS:
        return EncoderSource(NGRAMS)
    if (Path(name) / _MODEL_FILE).is_file() and (Path(name) / _TOKENIZER_FILE).is_file():
        return EncoderSource(name, str(Path(name).resolve()))
    try:
        return EncoderSource(name, _download(name))
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        return EncoderSource(
            NGRAMS,
            problem=f"The encoder {name} could not be downloaded ({type(error).__name__}), so weaker n-gram features "
            f"serve. Restart where huggingface.co can be reached, or set LABELPROOF_ENCODER to a folder that holds "
            f"{_MODEL_FILE} and {_TOKENIZER_FILE}.",
        )


class OnnxEncoder:
    """A sentence transformer in ONNX form, with mean pooling."""

    def __init__(self, folder: Path, threads: int) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._map = ThreadPoolExecutor(threads).map if threads > 1 else map
        self._session = onnxruntime.InferenceSession(folder / _MODEL_FILE, options, ["CPUExecutionProvider"])
        self._inputs = [expected.name for expected in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER_FILE)).compile()
        self._truncation = Truncation(_MAX_TOKENS)

    def encode(self, texts: Sequence[str]) -> Vectors:
        # One text at a time: the 8-bit model scales its numbers for each call, so in a batch a text's vector
        # would depend on its neighbours.
        return _unit_length(np.stack(list(self._map(self._encode_one, texts))))

    def _encode_one(self, text: str) -> Vectors:
        tokens = self._tokenizer.encode(text[:MAX_CHARACTERS], padding=None, truncation=self._truncation)
        ids = np.array([tokens.ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states: Vectors = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        pooled: Vectors = states[0].mean(axis=0)
        return pooled


class NgramEncoder:
    """Hashed character n-grams: no download, any language."""

    def __init__(self) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer

        self._hasher = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=2048, dtype=np.float32)

    def encode(self, texts: Sequence[str]) -> Vectors:
        vectors: Vectors = self._hasher.transform([text[:MAX_CHARACTERS] for text in texts]).toarray()
        return vectors


def _download(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # The cache comes first, so that a start needs no network and the vectors stay those of one revision.
    paths = [
        cached if isinstance(cached := try_to_load_from_cache(name, file), str) else hf_hub_download(name, file)
        for file in (_MODEL_FILE, _TOKENIZER_FILE)
    ]
    return str(Path(paths[-1]).parent)


def _unit_length(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return scaled
