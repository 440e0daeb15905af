"""POST embeddings."""

import asyncio
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from inference.dataplane.context import RequestContext
from inference.engine.datatypes import Tensor
from inference.engine.errors import BadRequest
from inference.engine.interfaces import Embeds
from inference.protocols import bodies
from inference.protocols.http import Response, json_response

_INLINE_VALUES = 1 << 13


class _EmbeddingBody(bodies.Body, kw_only=True):
    input: str | Annotated[list[Any], Meta(min_length=1)]
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: Annotated[int, Meta(ge=1)] | None = None
    truncate: bool | None = None


async def answer(model: Embeds, fields: dict[str, Any], context: RequestContext) -> Response:
    body = _EmbeddingBody.of(fields, context.unknown_fields)
    if isinstance(body.input, list) and isinstance(body.input[0], int | list):
        raise BadRequest(
            "'input' holds token numbers, which may be another tokenizer's. Send text. With "
            "LangChain's OpenAIEmbeddings, pass check_embedding_ctx_length=False.",
            "input",
        )
    texts = bodies.texts(body.input, "input")
    vectors, tokens = await model.embed(texts, truncate=body.truncate, dimensions=body.dimensions)
    context.count_tokens(tokens, 0)
    arguments = (model.spec.name, vectors, tokens, body.encoding_format == "base64")
    if vectors.size <= _INLINE_VALUES:
        return _reply(*arguments)
    return await asyncio.to_thread(_reply, *arguments)


def _reply(name: str, vectors: Tensor, tokens: int, base64: bool) -> Response:
    # Encode row by row, so that the GIL is released in between. msgspec writes bytes as base64.
    data = [
        {
            "object": "embedding",
            "index": index,
            "embedding": msgspec.Raw(
                msgspec.json.encode(row.tobytes() if base64 else row.tolist())
            ),
        }
        for index, row in enumerate(vectors.astype("<f4"))
    ]
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return json_response({"object": "list", "data": data, "model": name, "usage": usage})
