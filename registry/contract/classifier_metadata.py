"""What a check learned about a classifier. Stored as JSON, so new fields need defaults."""

from typing import Literal

import msgspec

CANNOT_CLASSIFY = "The model serves tensors, but cannot classify."  # A warning adds the reason.

Size = tuple[int, int]  # Height and width.
Activation = Literal["softmax", "sigmoid", "none"]


class ImageRecipe(msgspec.Struct, frozen=True, kw_only=True):
    """How a picture becomes a row of the input: resize, crop the centre, scale and shift."""

    size: Size  # The final size, which the model receives.
    stretch_to: Size | None = None
    shortest_edge: int = 0  # Keeps the proportions. Without this or `stretch_to`, no resizing.
    resample: int = 2  # Pillow's number for the filter.
    # One value for each of red, green and blue, or one for grey. Pixels run from 0 to 255.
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
