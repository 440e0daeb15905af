"""The process that runs GenAI's text-to-image pipeline."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from inference.engine.check import Candidate
from inference.engine.errors import BadRequest, LoadError
from inference.engine.genai.child import Worker, check_worker, serve_worker
from inference.engine.genai.opening import open_on_best_device, require_files
from inference.engine.media import pictures
from inference.engine.media.image_request import ImageRequest
from inference.engine.runtime import explain, genai
from inference.engine.side_files import SideFiles
from inference.kinds.image_generation.generator import Generate, Generated
from registry.contract.kinds import IMAGE_GENERATION
from registry.contract.resolutions import parse_resolutions
from registry.contract.specs import ModelInfo, Source

_INDEX = "model_index.json"


def check_diffusion(candidate: Candidate) -> ModelInfo:
    require_files(_folder(candidate.source), [_INDEX], "A text-to-image model")
    pipeline = str(SideFiles(candidate.source).json(_INDEX).get("_class_name"))[:100]
    return check_worker(IMAGE_GENERATION, Diffusion, candidate, pipeline=pipeline)


def _folder(source: Source) -> Path:
    return Path(source.path).parents[1]


class Diffusion(Worker):
    REQUESTS = Generate

    def __init__(self, source: Source) -> None:
        self._settings = settings = source.settings
        allowed = parse_resolutions(settings.resolution)
        self._size = next(iter(parse_resolutions(settings.default_resolution) or allowed), None)

        def open_on(device: str, properties: dict[str, Any]) -> Any:
            if device != "NPU":
                return genai().Text2ImagePipeline(_folder(source), device, **properties)
            if len(allowed) != 1:
                raise LoadError("An NPU needs static shapes. Set resolution to one size.")
            pipeline, (width, height) = genai().Text2ImagePipeline(_folder(source)), allowed[0]
            pipeline.reshape(1, height, width, pipeline.get_generation_config().guidance_scale)
            pipeline.compile(device, **properties)
            return pipeline

        self._pipeline, self.device = open_on_best_device(source, open_on)

    def warm_up(self) -> None:
        try:
            self.answer(Generate(ImageRequest(prompt="A grape", steps=2, seed=0)), lambda: True)
        except BadRequest as error:
            raise LoadError(f"The model does not run at its default size. {error}") from None

    def answer(self, generate: Generate, is_wanted: Callable[[], bool]) -> Generated:
        request, settings = generate.request, self._settings
        usual = (
            settings.default_num_inference_steps
            or self._pipeline.get_generation_config().num_inference_steps
        )
        width, height = request.size or self._size or (None, None)
        options = {
            "width": width,
            "height": height,
            "num_inference_steps": request.steps or min(usual, settings.max_num_inference_steps),
            "negative_prompt": request.negative_prompt or None,
            "guidance_scale": request.guidance_scale,
            "rng_seed": request.seed,
        }
        steps, stopped = 0, False

        def should_stop(*_: object) -> bool:
            nonlocal steps, stopped
            steps, stopped = steps + 1, stopped or not is_wanted()
            return stopped

        given = {name: value for name, value in options.items() if value is not None}
        try:
            images = self._pipeline.generate(request.prompt, callback=should_stop, **given)
        except RuntimeError as error:
            if steps or "infer_request" in str(error):
                raise
            # Each family of models has rules of its own, which GenAI checks before it runs any.
            raise BadRequest(f"This model refuses the request: {explain(error)}") from None
        return Generated(b"" if stopped else pictures.to_file(images.data[0], request.file_format))


if __name__ == "__main__":
    serve_worker(Diffusion)
