"""What a check learned about a classifier. Stored as JSON, so new fields need defaults."""

from typing import Literal

import msgspec

TENSORS_ONLY = "The model serves tensors, but cannot"
CANNOT_CLASSIFY = f"{TENSORS_ONLY} classify."  # A warning adds the reason.

Size = tuple[int, int]  # Height and width.
Activation = Literal["softmax", "sigmoid", "none"]


class ImageRecipe(msgspec.Struct, frozen=True, kw_only=True):
    """How a picture becomes a row of the input: resize, crop the centre, scale and shift."""

    size: Size  # The final size, which the model receives.
    stretch_to: Size | None = None
    shortest_edge: int = 0  # Keeps the proportions. Without this or `stretch_to`, no resizing.
    # If set, nothing is cropped: the size varies with the picture, and neither edge exceeds this.
    longest_edge: int = 0
    letterbox: bool = False  # The whole picture is scaled to fit, and grey fills the rest.
    round_crop: bool = False  # torchvision rounds the crop's offset, and transformers floors it.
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

    @property
    def entailment(self) -> int | None:
        """For a model of natural language inference, the index of that label."""
        found = (n for n, label in enumerate(self.labels) if label.lower().startswith("entail"))
        return next(found, None) if self.takes == "texts" else None
