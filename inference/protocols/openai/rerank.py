"""POST rerank, as OVMS and Cohere have it."""

import uuid
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from inference.dataplane.context import RequestContext
from inference.engine.interfaces import Reranks
from inference.protocols import bodies
from inference.protocols.http import Response, json_response

Positive = Annotated[int, Meta(ge=1)]


class _Document(msgspec.Struct):
    text: str


class _RerankBody(bodies.Body, kw_only=True):
    SILENTLY_IGNORED = bodies.Body.SILENTLY_IGNORED | {"priority"}
    UNSUPPORTED = {
        "rank_fields": ((["text"],), "Put what is to be ranked into each document's text."),
        "max_chunks_per_doc": ((), "Use max_tokens_per_doc."),
    }

    query: str
    documents: Annotated[list[str | _Document], Meta(min_length=1)]
    top_n: Positive | None = None
    return_documents: bool = False
    max_tokens_per_doc: Positive | None = None
    truncate: bool | None = None


async def answer(model: Reranks, fields: dict[str, Any], context: RequestContext) -> Response:
    body = _RerankBody.of(fields, context.unknown_fields)
    model.check_documents(len(body.documents))
    texts = [item if isinstance(item, str) else item.text for item in body.documents]
    scores, tokens = await model.rerank(
        body.query, texts, truncate=body.truncate, max_tokens=body.max_tokens_per_doc
    )
    context.count_tokens(tokens, 0)
    results = [
        {"index": index, "relevance_score": float(scores[index])}
        | ({"document": {"text": texts[index]}} if body.return_documents else {})
        for index in (-scores).argsort(kind="stable")[: body.top_n].tolist()
    ]
    head = {"id": f"rerank-{uuid.uuid4().hex}", "model": model.spec.name}
    return json_response(head | {"results": results, "usage": {"total_tokens": tokens}})
