"""Running a BERT model from its safetensors file, for the many encoders that are not published as ONNX."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from active_learning.features import Vectors

_TYPES = {"F32": np.float32, "F16": np.float16}
_HEADER_LENGTH_BYTES = 8


class Bert:
    """The weights are mapped, not read, so processes share them and unused words cost no memory."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("model_type") != "bert" or not config["hidden_act"].startswith("gelu"):
            raise ValueError(f"its {config.get('model_type')} architecture runs only from an ONNX file")
        self._layers: int = config["num_hidden_layers"]
        self._heads: int = config["num_attention_heads"]
        self._epsilon: float = config["layer_norm_eps"]
        self._weights = _tensors(folder / "model.safetensors")

    def __call__(self, ids: NDArray[np.int64]) -> Vectors:
        """The last state of each token of one text."""
        words, places, kinds = (
            self._weights[f"embeddings.{table}_embeddings.weight"] for table in ("word", "position", "token_type")
        )
        states = self._normed(words[ids] + places[: len(ids)] + kinds[0], "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            query, key, value = (
                self._linear(states, f"{layer}.attention.self.{part}").reshape(len(ids), self._heads, -1).swapaxes(0, 1)
                for part in ("query", "key", "value")
            )
            attention = softmax(query @ key.swapaxes(1, 2) * query.shape[2] ** -0.5, axis=2)
            heard = (attention @ value).swapaxes(0, 1).reshape(states.shape)
            output = f"{layer}.attention.output"
            states = self._normed(states + self._linear(heard, f"{output}.dense"), output)
            inner = _gelu(self._linear(states, f"{layer}.intermediate.dense"))
            states = self._normed(states + self._linear(inner, f"{layer}.output.dense"), f"{layer}.output")
        return states

    def _linear(self, states: Vectors, name: str) -> Vectors:
        return (self._weights[f"{name}.weight"] @ states.T).T + self._weights[f"{name}.bias"]

    def _normed(self, states: Vectors, name: str) -> Vectors:
        centred = states - states.mean(axis=1, keepdims=True)
        scaled: Vectors = centred / np.sqrt((centred * centred).mean(axis=1, keepdims=True) + self._epsilon)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(values: Vectors) -> Vectors:
    """The tanh form, which is within 0.001 of the exact one and several times as fast."""
    gated: Vectors = 0.5 * values * (1 + np.tanh(values * (0.7978846 + 0.0356774 * values * values)))
    return gated


def _tensors(path: Path) -> dict[str, Vectors]:
    content = np.asarray(np.memmap(path, mode="r"))
    start = _HEADER_LENGTH_BYTES + int.from_bytes(content[:_HEADER_LENGTH_BYTES].tobytes(), "little")
    return {
        name.removeprefix("bert."): np.require(
            content[start:][slice(*entry["data_offsets"])].view(_TYPES[entry["dtype"]]).reshape(entry["shape"]),
            np.float32,
            "A",
        )
        for name, entry in json.loads(content[_HEADER_LENGTH_BYTES:start].tobytes()).items()
        if entry.get("dtype") in _TYPES
    }
