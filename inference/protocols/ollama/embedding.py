"""POST /api/embed, and the older /api/embeddings."""

import asyncio
import time
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from inference.dataplane.context import RequestContext
from inference.engine.datatypes import Tensor
from inference.engine.interfaces import Embeds
from inference.engine.text.types import Json
from inference.protocols import bodies
from inference.protocols.http import Response, json_response
from inference.protocols.ollama.models import tagged


class _Body(bodies.Body, kw_only=True):
    SILENTLY_IGNORED = frozenset({"keep_alive", "options"})


class _EmbedBody(_Body, kw_only=True):
    input: str | list[str] = []
    truncate: bool = True
    dimensions: Annotated[int, Meta(ge=0)] = 0


class _PromptBody(_Body, kw_only=True):
    prompt: str = ""


async def embed(model: Embeds, fields: Json, context: RequestContext) -> Response:
    body, started = _EmbedBody.of(fields, context.unknown_fields), time.monotonic_ns()
    rows, tokens = [], 0
    if body.input:
        texts, dimensions = bodies.texts(body.input, "input"), body.dimensions or None
        vectors, tokens = await model.embed(texts, truncate=body.truncate, dimensions=dimensions)
        context.count_tokens(tokens, 0)
        rows = await asyncio.to_thread(_unit_rows, vectors)
    spent = {"total_duration": time.monotonic_ns() - started, "prompt_eval_count": tokens}
    return json_response({"model": tagged(model.spec.name), "embeddings": rows, **spent})


async def embed_prompt(model: Embeds, fields: Json, context: RequestContext) -> Response:
    if not (prompt := _PromptBody.of(fields, context.unknown_fields).prompt):
        return json_response({"embedding": []})
    vectors, tokens = await model.embed([prompt], truncate=True)
    context.count_tokens(tokens, 0)
    return json_response({"embedding": vectors[0].tolist()})


def _unit_rows(vectors: Tensor) -> list[msgspec.Raw]:
    """Ollama promises unit length. Encoding row by row releases the GIL in between."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return [msgspec.Raw(msgspec.json.encode(row.tolist())) for row in vectors / lengths]
