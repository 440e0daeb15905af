"""POST tokenize, as OVMS has it."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from inference.dataplane.context import RequestContext
from inference.engine.errors import BadRequest
from inference.engine.interfaces import Tokenizes
from inference.engine.text.types import MAX_TOKENIZED
from inference.protocols import bodies
from inference.protocols.http import Response, json_response

# Limits the characters in and the tokens out, since tokenizing pauses a language model's streams.


class _TokenizeBody(bodies.Body, kw_only=True):
    text: str | Annotated[list[str], Meta(min_length=1)]
    max_length: Annotated[int, Meta(ge=1)] | None = None
    pad_to_max_length: bool = False
    padding_side: Literal["left", "right"] = "right"
    add_special_tokens: bool = True


async def answer(model: Tokenizes, fields: dict[str, Any], context: RequestContext) -> Response:
    body = _TokenizeBody.of(fields, context.unknown_fields)
    texts = bodies.texts(body.text, "text")
    if sum(map(len, texts)) > MAX_TOKENIZED:
        raise BadRequest(f"'text' may have {MAX_TOKENIZED:,} characters in all.", "text")
    rows, pad = await model.tokenize(texts, body.add_special_tokens)
    rows = [row[: body.max_length] for row in rows]
    if body.pad_to_max_length:
        width = body.max_length or max(map(len, rows))
        if width * len(rows) > MAX_TOKENIZED:
            raise BadRequest(f"Padding may make {MAX_TOKENIZED:,} tokens in all.", "max_length")
        for row in rows:
            place = 0 if body.padding_side == "left" else len(row)
            row[place:place] = [pad] * (width - len(row))
    return json_response({"tokens": rows[0] if isinstance(body.text, str) else rows})
