"""Finding and running the models that turn texts into vectors of length one."""

import json
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from active_learning.features import Vectors, unit_length
from active_learning.text import Encoder, NgramEncoder, excerpt
from ls_bridge.errors import InputError

__all__ = ["NGRAMS", "Encoder", "EncoderSource", "find_encoder"]

NGRAMS = "ngrams"
_SAFETENSORS = "model.safetensors"
_MODEL_FILES = (
    "onnx/model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model.onnx",
    _SAFETENSORS,
)
"""The fastest first."""
_TOKENIZER_FILE = "tokenizer.json"
_CONFIG_FILE = "config.json"
_POOLING_FILE = "1_Pooling/config.json"
_NEEDED = f"{_TOKENIZER_FILE} and either onnx/model.onnx or a BERT model's {_SAFETENSORS} and {_CONFIG_FILE}"
_WINDOW_TOKENS = 126
_MOST_WINDOWS = 8
_MOST_CHARACTERS = 4800


@dataclass(frozen=True, slots=True)
class EncoderSource:
    """Where an encoder's files are. It is cheap to pass to another process, which calls `load`."""

    name: str
    folder: str | None = None
    problem: str | None = None
    """Why this is not the encoder that was asked for."""
    revision: str = ""

    @property
    def key(self) -> str:
        """Vectors are comparable only under one key."""
        return self.name if self.folder is None else f"{self.name}@{self.revision}"

    def load(self, threads: int = 1) -> Encoder:
        if self.folder is None:
            return NgramEncoder()
        try:
            encoder = TransformerEncoder(Path(self.folder), threads)
            encoder.encode(["A first text shows whether the model runs."])
        except Exception as error:  # each runtime has errors of its own, with no common base
            reason = " ".join(str(error).split())
            raise InputError(f"The encoder {self.name} can't be run: {reason}. It needs {_NEEDED}.") from error
        return encoder


def find_encoder(name: str) -> EncoderSource:
    """Find an encoder by folder or hub name, downloading it once. Where that fails, n-grams stand in."""
    if name == NGRAMS:
        return EncoderSource(NGRAMS)
    if (folder := Path(name).expanduser()).is_dir():
        if (model := _model_in(folder)) is None:
            raise InputError(f"The folder {name} holds no encoder. It needs {_NEEDED}.")
        facts = model.stat()  # a model trained anew is often saved over the old one
        return EncoderSource(name, str(folder.resolve()), revision=f"{facts.st_size}-{facts.st_mtime:.0f}")
    try:
        folder = _download(name)
    except InputError:
        raise
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        return EncoderSource(
            NGRAMS,
            problem=f"The encoder {name} could not be downloaded ({type(error).__name__}), so weaker n-gram features "
            f"serve. Check its name and restart where huggingface.co can be reached, or set LABELPROOF_ENCODER to a "
            f"folder that holds {_NEEDED}.",
        )
    return EncoderSource(name, str(folder), revision=folder.name)


class TransformerEncoder:
    """A sentence transformer. A long text is read in windows, spread from its start to its end."""

    def __init__(self, folder: Path, threads: int) -> None:
        from active_learning.bert import Bert

        model = _model_in(folder)
        self._run = _onnx(model) if model and model.suffix == ".onnx" else Bert(folder)
        self._map = ThreadPoolExecutor(threads).map if threads > 1 else map
        self._tokenize = _tokenizer(folder / _TOKENIZER_FILE)
        pooling = folder / _POOLING_FILE
        uses_first = pooling.is_file() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
        self._pooled = slice(1 if uses_first else None)

    def encode(self, texts: Sequence[str]) -> Vectors:
        # One text at a time: an 8-bit model scales its numbers for each call, so in a batch a text's vector
        # would depend on its neighbours.
        return unit_length(np.stack(list(self._map(self._encode_one, texts))))

    def _encode_one(self, text: str) -> Vectors:
        text = excerpt(text, _MOST_CHARACTERS).encode(errors="replace").decode()  # JSON can hold half a character
        ids = np.array(self._tokenize(text).ids, dtype=np.int64)
        windows = np.array_split(ids[1:-1], max(1, math.ceil((len(ids) - 2) / _WINDOW_TOKENS)))
        read = np.linspace(0, len(windows) - 1, min(len(windows), _MOST_WINDOWS)).round().astype(int)
        states = (self._run(np.concatenate([ids[:1], windows[place], ids[-1:]])) for place in read)
        pooled: Vectors = np.sum([state[self._pooled].mean(axis=0) for state in states], axis=0)
        return pooled


def _tokenizer(file: Path) -> Callable[[str], Any]:
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(str(file))
    if hasattr(tokenizer, "compile"):
        return partial(tokenizer.compile().encode, padding=None, truncation=None)
    # Before 1.0, which is what transformers, in the vision extra, asks for.
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return partial(tokenizer.encode)


def _onnx(model: Path) -> Callable[[NDArray[np.int64]], Vectors]:
    # Otherwise the import itself makes a device id and starts reporting to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    inputs = [expected.name for expected in session.get_inputs()]

    def run(ids: NDArray[np.int64]) -> Vectors:
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states: Vectors = session.run(None, {name: feed[name][np.newaxis] for name in inputs})[0][0]
        return states

    return run


def _model_in(folder: Path) -> Path | None:
    models = (folder / file for file in _MODEL_FILES if (folder / _TOKENIZER_FILE).is_file())
    return next(filter(Path.is_file, models), None)


def _download(name: str) -> Path:
    """The model's folder in the hub's cache, whose name is its revision."""
    from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache

    # The cache comes first, so that a start needs no network and the vectors stay those of one revision.
    cached = try_to_load_from_cache(name, _TOKENIZER_FILE)
    if isinstance(cached, str) and _model_in(Path(cached).parent):
        return Path(cached).parent
    files = list_repo_files(name)
    model = next((file for file in _MODEL_FILES if file in files), None)
    if model is None or _TOKENIZER_FILE not in files:
        raise InputError(f"{name} is not an encoder that labelproof can run. It needs {_NEEDED}.")
    # The tokenizer comes last, so that it marks a whole download.
    wanted = (_CONFIG_FILE, _POOLING_FILE, model, f"{model}_data", _TOKENIZER_FILE)
    return Path([hf_hub_download(name, file) for file in wanted if file in files][-1]).parent
