"""What a check learned about a classifier. Stored as JSON, so new fields need defaults."""

from typing import Literal

import msgspec

CANNOT_CLASSIFY = "The model serves tensors, but cannot classify."  # In a warning, before why.

Size = tuple[int, int]  # Height and width.
Activation = Literal["softmax", "sigmoid", "none"]


class ImageRecipe(msgspec.Struct, frozen=True, kw_only=True):
    """From a picture to a row of the input: resize, cut out the centre, scale and shift."""

    size: Size  # What the model gets.
    stretch_to: Size | None = None
    shortest_edge: int = 0  # Keeps the proportions. With neither of these, nothing is resized.
    resample: int = 2  # Pillow's number for the filter.
    # For each channel, in the order red, green, blue; or one for grey. Pixels are 0 to 255.
    scale: tuple[float, ...] = (1, 1, 1)
    shift: tuple[float, ...] = (0, 0, 0)
    bgr: bool = False
    layout: str = "NCHW"


class ClassifierMetadata(msgspec.Struct, frozen=True, kw_only=True):
    takes: Literal["images", "texts"]
    labels: tuple[str, ...]
    inputs: tuple[str, ...]
    output: str
    activation: Activation = "softmax"
    recipe: ImageRecipe | None = None  # For images.
    context_length: int = 0  # For texts.
