"""A loaded text-to-image model, as the server sees it."""

import random
from contextlib import ExitStack

from msgspec.structs import replace

from inference.engine import quotas
from inference.engine.errors import BadRequest
from inference.engine.genai.messages import Message
from inference.engine.genai.model import WorkerModel
from inference.engine.interfaces import GeneratesImages
from inference.engine.kind import Host
from inference.engine.media.image_request import ImageRequest
from registry.contract.resolutions import parse_resolutions
from registry.contract.specs import Spec


class Generate(Message):
    request: ImageRequest


class Generated(Message):
    file: bytes


class ImageGenerator(WorkerModel, GeneratesImages):
    def __init__(self, spec: Spec, host: Host) -> None:
        super().__init__(spec, host, f"{__package__}.diffusion")

    async def generate_images(self, request: ImageRequest, count: int) -> list[bytes]:
        self._check(request, count)
        seed, files = random.getrandbits(32) if request.seed is None else request.seed, []
        with ExitStack() as held:
            self.admit(held)
            for index in range(count):
                one = Generate(replace(request, seed=seed + index))
                files.append((await self.call(one, Generated, first=not index)).file)
                quotas.count(len(files[-1]))
        return files

    def _check(self, request: ImageRequest, count: int) -> None:
        settings = self.spec.source.settings
        for param, value, setting in (
            ("n", count, "max_num_images_per_prompt"),
            ("num_inference_steps", request.steps, "max_num_inference_steps"),
        ):
            if value > (most := getattr(settings, setting)):
                raise BadRequest(
                    f"'{param}' is {value}, and this model's {setting} is {most}.", param
                )
        if not request.size:
            return
        allowed, (largest,) = map(parse_resolutions, (settings.resolution, settings.max_resolution))
        if allowed and request.size not in allowed:
            raise BadRequest(f"This model makes only these sizes: {settings.resolution}.", "size")
        if any(edge > most for edge, most in zip(request.size, largest, strict=True)):
            raise BadRequest(f"This model's max_resolution is {settings.max_resolution}.", "size")
