"""What a check learned about a detector. Stored as JSON, so new fields need defaults."""

from typing import Literal, NamedTuple

import msgspec
import numpy as np

from inference.engine.datatypes import Tensor
from registry.contract.classifier_metadata import ImageRecipe


class DetectorMetadata(msgspec.Struct, frozen=True, kw_only=True):
    # How its output is read. `detr` and `ultralytics` each describe their own.
    head: Literal["softmax", "sigmoid", "anchors", "finished"]
    labels: tuple[str, ...]
    recipe: ImageRecipe
    threshold: float


class Boxes(NamedTuple):
    corners: Tensor  # Left, top, right and bottom, in pixels of the image as it was sent.
    scores: Tensor
    classes: Tensor


def corners_of(centred: Tensor) -> Tensor:
    """From rows of a centre's x and y, a width and a height."""
    centres, halves = centred[:, :2], centred[:, 2:4] / 2
    return np.concatenate([centres - halves, centres + halves], axis=1)
