"""From a model's logits to probabilities, and from its vectors to directions."""

import numpy as np

from inference.engine.datatypes import Tensor


def softmax(logits: Tensor) -> Tensor:
    """Along the last axis."""
    values = logits.astype(np.float64)
    with np.errstate(invalid="ignore"):
        values = np.exp(values - values.max(axis=-1, keepdims=True))
    probabilities: Tensor = values / values.sum(axis=-1, keepdims=True)
    return probabilities


def sigmoid(logits: Tensor) -> Tensor:
    with np.errstate(invalid="ignore"):
        return np.exp(-np.logaddexp(0, -logits.astype(np.float64)))


def unit_length(vectors: Tensor) -> Tensor:
    lengths: Tensor = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.maximum(lengths, 1e-12)  # type: ignore[no-any-return]
