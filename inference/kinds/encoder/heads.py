"""From a batch of the model's raw output to one vector, or one score, for each text."""

import numpy as np
import safetensors.numpy

from inference.engine.datatypes import Tensor
from inference.engine.errors import LoadError
from inference.engine.scores import sigmoid
from inference.engine.side_files import SideFiles
from registry.contract.specs import EncoderMetadata


class EmbeddingHead:
    def __init__(self, metadata: EncoderMetadata, files: SideFiles) -> None:
        self._pooling = metadata.pooling
        self._layers = [_dense_layer(files, folder) for folder in metadata.dense_layers]

    def __call__(self, output: Tensor, lengths: list[int]) -> Tensor:
        vectors = output[: len(lengths)].astype(np.float32, copy=False)
        if self._pooling == "MEAN":
            vectors = np.stack([row[:n].mean(0) for row, n in zip(vectors, lengths, strict=True)])
        elif self._pooling:
            places = np.array(lengths) - 1 if self._pooling == "LAST" else 0
            vectors = vectors[np.arange(len(lengths)), places]
        for weight, bias, uses_tanh in self._layers:
            vectors = vectors @ weight.T + bias
            vectors = np.tanh(vectors) if uses_tanh else vectors
        return vectors


def relevance(output: Tensor, lengths: list[int]) -> Tensor:
    """From 0 to 1. Of two classes, the second is taken to mean relevant."""
    logits = output[: len(lengths)].astype(np.float64).reshape(len(lengths), -1)
    if logits.shape[1] > 2:
        raise ValueError(f"it gives {logits.shape[1]} numbers for a pair, not one or two")
    margin = logits[:, -1] - (logits[:, 0] if logits.shape[1] == 2 else 0)
    return sigmoid(margin)


def _dense_layer(files: SideFiles, folder: str) -> tuple[Tensor, Tensor, bool]:
    path = files.find(f"{folder}/model.safetensors")
    if not path:
        raise LoadError(
            f"'{folder}/model.safetensors' is missing; the model's last layer is in it."
        )
    function = files.json(f"{folder}/config.json").get("activation_function", "Tanh")
    if not function.endswith(("Tanh", "Identity")):
        raise LoadError(f"The layer '{folder}' uses {function}, which cannot be run.")
    try:
        weights = {k: v.astype(np.float32) for k, v in safetensors.numpy.load_file(path).items()}
    except safetensors.SafetensorError as error:
        raise LoadError(f"'{folder}/model.safetensors' is cut off or damaged: {error}") from None
    bias = weights.get("linear.bias", np.zeros(1, np.float32))
    return weights["linear.weight"], bias, function.endswith("Tanh")
