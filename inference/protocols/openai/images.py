"""POST images/generations."""

import asyncio
import base64
import time
from typing import Annotated, Any, Literal

from msgspec import Meta

from inference.dataplane.context import RequestContext
from inference.engine.errors import BadRequest
from inference.engine.interfaces import GeneratesImages
from inference.engine.media.image_request import ImageRequest
from inference.protocols import bodies
from inference.protocols.http import Response, json_response
from registry.contract.resolutions import parse_resolution

_Prompt = Annotated[str, Meta(max_length=32_000)]
_Seed = Annotated[int, Meta(ge=0, lt=2**32)]


class _ImageBody(bodies.Body, kw_only=True):
    UNSUPPORTED = {
        "stream": ((False,), "An image is sent when it is finished."),
        "background": (("auto", "opaque"), "Images have no transparency."),
    }

    prompt: _Prompt
    n: Annotated[int, Meta(ge=1)] = 1
    size: str = "auto"
    response_format: Literal["b64_json", "url"] = "b64_json"
    output_format: Literal["png", "jpeg", "webp"] = "png"
    negative_prompt: _Prompt = ""
    num_inference_steps: Annotated[int, Meta(ge=1)] | None = None
    guidance_scale: Annotated[float, Meta(ge=0, le=100)] | None = None
    rng_seed: _Seed | None = None  # OVMS's name.
    seed: _Seed | None = None


async def answer(
    model: GeneratesImages, fields: dict[str, Any], context: RequestContext
) -> Response:
    body = _ImageBody.of(fields, context.unknown_fields)
    if not body.prompt.strip():
        raise BadRequest("'prompt' is empty.", "prompt")
    try:
        size = None if body.size == "auto" else parse_resolution(body.size[:50])
    except ValueError as error:
        raise BadRequest(f"'size' is not valid. {error}", "size") from None
    request = ImageRequest(
        prompt=body.prompt,
        negative_prompt=body.negative_prompt,
        size=size,
        steps=body.num_inference_steps or 0,
        guidance_scale=body.guidance_scale,
        seed=body.seed if body.rng_seed is None else body.rng_seed,
        file_format=body.output_format,
    )
    return await asyncio.to_thread(_reply, body, await model.generate_images(request, body.n))


def _reply(body: _ImageBody, files: list[bytes]) -> Response:
    """No image is stored, so its URL holds the image itself."""
    key, start = "b64_json", ""
    if body.response_format == "url":
        key, start = "url", f"data:image/{body.output_format};base64,"
    data = [{key: start + base64.b64encode(file).decode()} for file in files]
    return json_response(
        {"created": int(time.time()), "data": data, "output_format": body.output_format}
    )
