"""A linear head over vectors, which starts from the names of the labels."""

import io
import re
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from active_learning.encoders import Vectors

Probabilities = NDArray[np.float32]
"""One row for each text, one column for each label."""

_INVERSE_PENALTY = 30.0
_NAME_SHARPNESS = 20.0


@dataclass(frozen=True, slots=True)
class Classifier:
    """Labels are known by their place in the config, so none shifts while it has no example."""

    weights: NDArray[np.float32]
    bias: NDArray[np.float32]

    def probabilities(self, vectors: Vectors) -> Probabilities:
        logits = vectors @ self.weights.T + self.bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        shares: Probabilities = odds / odds.sum(axis=1, keepdims=True)
        return shares

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, weights=self.weights, bias=self.bias)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Classifier":
        with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
            return cls(arrays["weights"], arrays["bias"])


def name_as_text(name: str) -> str:
    """A label's name as words that an encoder knows.

    >>> name_as_text("lost_or-stolenCard")
    'lost or stolen Card'
    """
    return re.sub(r"[_\-/]+|(?<=[a-z])(?=[A-Z])", " ", name)


def from_names(names: Vectors) -> Classifier:
    """The model before any answer: the label whose name is nearest wins."""
    return Classifier(names * np.float32(_NAME_SHARPNESS), np.zeros(len(names), dtype=np.float32))


def fit(names: Vectors, vectors: Vectors, labels: NDArray[np.intp], weights: NDArray[np.float64]) -> Classifier:
    """Learn from answers. Each label's name is one more example, so every label keeps a column."""
    if not len(labels):
        return from_names(names)
    from sklearn.linear_model import LogisticRegression

    head = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=300)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # true of every young project
        head.fit(
            np.concatenate([names, vectors]),
            np.concatenate([np.arange(len(names)), labels]),
            sample_weight=np.concatenate([np.ones(len(names)), weights]),
        )
    coefficients, intercepts = head.coef_, head.intercept_
    if len(names) == 2:  # scikit-learn keeps only the second label's log-odds
        coefficients, intercepts = np.vstack([0 * coefficients, coefficients]), np.append(0, intercepts)
    return Classifier(coefficients.astype(np.float32), intercepts.astype(np.float32))
