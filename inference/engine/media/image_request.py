"""What a text-to-image model is asked, in no protocol's terms."""

import msgspec


class ImageRequest(msgspec.Struct, frozen=True, kw_only=True):
    """The model supplies what is left out."""

    prompt: str
    negative_prompt: str = ""
    size: tuple[int, int] | None = None  # Width and height.
    steps: int = 0
    guidance_scale: float | None = None
    seed: int | None = None
    file_format: str = "png"
