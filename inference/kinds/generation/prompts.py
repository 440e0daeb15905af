"""From what a client sent to the tokens that the model reads."""

from contextlib import suppress
from typing import NamedTuple

from inference.engine.errors import BadRequest, TooLong
from inference.engine.text.formats.tools import FORMATS
from inference.engine.text.types import Chat, Json, Prompt
from inference.kinds.generation import adapting, templates, vision
from inference.kinds.generation.vocabulary import Vocabulary
from registry.contract.specs import GenerationMetadata

# Of a longer prompt, we tokenize this much first, and refuse it if that is too long already.
# Tokenizing megabytes only to refuse them would hold up the running streams.
_COUNTED_CHARACTERS = 200_000


class Prepared(NamedTuple):
    tokens: list[int]
    text: str


def prepare(prompt: Prompt, metadata: GenerationMetadata, vocabulary: Vocabulary) -> Prepared:
    chat, limit = isinstance(prompt, Chat), metadata.context_length
    param = "messages" if chat else "prompt"
    if isinstance(prompt, list):
        tokens = prompt
    else:
        text = render(prompt, metadata) if isinstance(prompt, Chat) else prompt
        counted = vision.without_marks(text) if isinstance(prompt, Chat) and prompt.images else text
        size = max(_COUNTED_CHARACTERS, 6 * limit)
        # A template writes the special tokens itself.
        while size < len(counted):
            if (count := len(vocabulary.encode(counted[:size], not chat))) > limit + 100:
                raise _too_long(f"at least {count}", limit, param)
            size *= 4
        tokens = vocabulary.encode(counted, not chat)
    if len(tokens) >= limit:
        raise _too_long(str(len(tokens)), limit, param)
    if 0 < metadata.prompt_length < len(tokens):
        raise TooLong(
            f"The prompt has {len(tokens)} tokens, and on its NPU this model takes prompts of up "
            f"to {metadata.prompt_length}. Shorten the prompt, or raise the model's "
            "max_prompt_len.",
            param,
        )
    if not tokens and not (isinstance(prompt, Chat) and prompt.images):
        raise BadRequest("The prompt is empty.", param)
    if isinstance(prompt, list):
        if unknown := [token for token in tokens if token not in vocabulary.pieces]:
            raise BadRequest(f"The model's vocabulary has no token {unknown[0]}.", param)
        text = b"".join(vocabulary.pieces[token] for token in tokens).decode(errors="replace")
    return Prepared(tokens, text)


def render(chat: Chat, metadata: GenerationMetadata) -> str:
    if not metadata.chat_template:
        raise BadRequest(
            "This model has no chat template. Call /v1/completions, or give the model a "
            "chat_template in the admin.",
            "messages",
        )
    messages, offered, template = chat.messages, chat.tools, metadata.chat_template
    if offered or any(m["role"] == "tool" or "tool_calls" in m for m in messages):
        if metadata.tool_template:
            template, offered = metadata.tool_template, adapting.described(offered)
            messages = adapting.with_native_tools(messages, FORMATS[metadata.tool_format])
        else:
            messages, offered = adapting.as_plain_chat(messages, offered, metadata.tool_format), []
    values = {"add_generation_prompt": True, **metadata.special_tokens, **chat.variables}

    def rendered(each: list[Json]) -> str:
        each = vision.as_parts(each) if metadata.content_parts else each
        return templates.render(template, values | {"messages": each, "tools": offered or None})

    try:
        return rendered(messages)
    except templates.Refused:
        for simpler in adapting.simpler_chats(messages):
            with suppress(templates.Refused):
                return rendered(simpler)
        raise


def _too_long(count: str, limit: int, param: str) -> TooLong:
    return TooLong(
        f"The prompt has {count} tokens, and this model's maximum context length is {limit} "
        "tokens, the answer included. Shorten the prompt.",
        param,
    )
