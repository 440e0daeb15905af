"""POST classify."""

import asyncio
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from inference.dataplane.context import RequestContext
from inference.engine.datatypes import Tensor
from inference.engine.errors import BadRequest
from inference.engine.interfaces import Classifies
from inference.protocols import bodies
from inference.protocols.http import Response, json_response

MAX_IMAGES = 256
MAX_LABELS = 500_000  # In one reply.
_INLINE_VALUES = 1 << 11


class _ClassifyBody(bodies.Body, kw_only=True):
    images: str | Annotated[list[str], Meta(min_length=1, max_length=MAX_IMAGES)] | None = None
    texts: str | Annotated[list[str], Meta(min_length=1)] | None = None
    top_k: Annotated[int, Meta(ge=1)] = 5
    truncate: bool | None = None


async def answer(model: Classifies, fields: dict[str, Any], context: RequestContext) -> Response:
    takes = model.metadata.takes
    # Check this first, since clients of other servers call the field 'input' or 'inputs'.
    other = "texts" if takes == "images" else "images"
    if fields.get(takes) is None or fields.get(other) is not None:
        raise BadRequest(
            f"Model '{model.spec.name}' classifies {takes}. Send '{takes}', and no other input.",
            takes,
        )
    body = _ClassifyBody.of(fields, context.unknown_fields)
    given = getattr(body, takes)
    items = [given] if isinstance(given, str) else given
    top_k = min(body.top_k, len(model.metadata.labels))
    if top_k * len(items) > MAX_LABELS:
        raise BadRequest(
            f"A reply may hold {MAX_LABELS:,} labels. Lower top_k, or send fewer {takes}.", "top_k"
        )
    if takes == "texts":
        texts = bodies.texts(items, takes)
        probabilities, _, tokens = await model.classify_texts(texts, truncate=body.truncate)
        context.count_tokens(tokens, 0)
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    elif body.truncate:
        raise BadRequest("'truncate' applies only to texts. Leave it out.", "truncate")
    else:
        probabilities = (await model.classify_images(items)).probabilities
        usage = {"images": len(items)}
    if probabilities.size <= _INLINE_VALUES:
        return _reply(model, probabilities, top_k, usage)
    return await asyncio.to_thread(_reply, model, probabilities, top_k, usage)


def _reply(model: Classifies, probabilities: Tensor, top_k: int, usage: dict[str, int]) -> Response:
    # Encode row by row, so that the GIL is released in between.
    data = []
    for index, row in enumerate(probabilities):
        best = [
            {"label": model.metadata.labels[place], "probability": float(row[place])}
            for place in (-row).argsort(kind="stable")[:top_k].tolist()
        ]
        data.append({"index": index, "labels": msgspec.Raw(msgspec.json.encode(best))})
    return json_response({"object": "list", "model": model.spec.name, "data": data, "usage": usage})
