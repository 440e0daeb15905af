"""POST completions: prompts as they are, with no template."""

from typing import Annotated, Any

from msgspec import Meta

from inference.dataplane import capabilities
from inference.dataplane.reply import Reply
from inference.engine.errors import BadRequest
from inference.engine.lifecycle.catalogue import Loaded
from inference.kinds.generation.messages import Delta, Json, Prompt
from inference.protocols import bodies
from inference.protocols.consumer import Stream
from inference.protocols.http import Response
from inference.protocols.openai.answers import AnswerBody, deliver
from inference.protocols.sampling import MAX_CHOICES


class _CompletionBody(AnswerBody, kw_only=True):
    UNSUPPORTED = {**AnswerBody.UNSUPPORTED, "suffix": (("",), "")}

    prompt: str | Annotated[list[Any], Meta(min_length=1)]
    echo: bool = False
    logprobs: Annotated[int, Meta(ge=0)] | bool = False


class _TextChoice:
    def __init__(self, index: int, logprobs: bool) -> None:
        self._index = index
        self._logprobs = logprobs

    def opening(self) -> list[Json]:
        return []

    def chunks(self, piece: Delta) -> list[Json]:
        chunk = {"index": self._index, "text": piece.text, "finish_reason": piece.finish_reason}
        return [chunk | {"logprobs": _logprobs(piece) if self._logprobs else None}]

    def whole(self, chunks: list[Json]) -> Json:
        lists = {
            key: [value for chunk in chunks for value in chunk["logprobs"][key]]
            for key in chunks[0]["logprobs"] or ()
        }
        return chunks[-1] | {"text": "".join(c["text"] for c in chunks), "logprobs": lists or None}


async def answer(servable: Loaded, fields: Json, reply: Reply) -> Response | Stream:
    model, body = capabilities.language_model(servable), _CompletionBody.of(fields, reply.ignored)
    logprobs = body.logprobs is not False
    if body.logprobs > 1:
        raise BadRequest(
            "'logprobs' can be 1 at most: only the chosen token's probability is known.", "logprobs"
        )
    if body.echo and logprobs and model.spec.source.settings.enable_prefix_caching:
        raise BadRequest(
            "A cached prompt has no log probabilities, so 'echo' with 'logprobs' needs the "
            "model's enable_prefix_caching switched off.",
            "echo",
        )
    prompts, sampling = _prompts(body), body.sampling(model, logprobs=logprobs, echo=body.echo)
    if len(prompts) * sampling.n > MAX_CHOICES:
        raise BadRequest(f"Prompts times n may be {MAX_CHOICES} at most.", "prompt")
    generation = await model.generate(prompts, sampling)
    reply.follow(generation)
    return await deliver(
        body,
        generation,
        lambda index: _TextChoice(index, logprobs),
        model=model.spec.name,
        prefix="cmpl",
        objects=("text_completion", "text_completion"),
    )


def _prompts(body: _CompletionBody) -> list[Prompt]:
    single = isinstance(body.prompt, str) or isinstance(body.prompt[0], int)
    prompts = [body.prompt] if single else body.prompt
    return list(bodies.convert(prompts, list[str | list[int]], "prompt"))


def _logprobs(piece: Delta) -> Json:
    tokens = [entry.token.decode(errors="replace") for entry in piece.logprobs]
    values = [entry.logprob for entry in piece.logprobs]
    return {
        "tokens": tokens,
        "token_logprobs": values,
        "top_logprobs": [
            None if value is None else {token: value}
            for token, value in zip(tokens, values, strict=True)
        ],
        "text_offset": [entry.offset for entry in piece.logprobs],
    }
