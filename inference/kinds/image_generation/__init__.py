"""Text to image, with the folders that GenAI's pipeline takes, such as Stable Diffusion's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, Kind
from registry.contract.kinds import IMAGE_GENERATION, Example, Panel

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from registry.contract.specs import ModelInfo, Spec

_PROMPT = "A vineyard at dawn"
_EXAMPLE = Example(
    "/v1/images/generations",
    {"prompt": _PROMPT},
    f'reply = client.images.generate(model=MODEL, prompt="{_PROMPT}")\n'
    'with open("image.png", "wb") as file:\n'
    "    file.write(base64.b64decode(reply.data[0].b64_json))",
    openai=True,
    imports=("import base64",),
)


class ImageGenerationKind(Kind):
    names = (IMAGE_GENERATION,)
    always_shared = True
    graphs = ("vae_decoder/openvino_model", "text_encoder/openvino_model")

    def summary(self, info: ModelInfo) -> str:
        return f"Makes images from texts, with a {info.metadata['pipeline']}."

    def example(self, info: ModelInfo) -> Example:
        return _EXAMPLE

    def panels(self, info: ModelInfo) -> list[Panel]:
        return [self.panel("Image", "image.js", "imagePanel", prompt=_PROMPT)]

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.kinds.image_generation.diffusion import check_diffusion

        return check_diffusion(candidate)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.image_generation.generator import ImageGenerator

        return ImageGenerator(spec, host)


KIND = ImageGenerationKind()
