"""POST chat/completions."""

from typing import Annotated

import msgspec
from msgspec import Meta

from inference.dataplane.chat.request import ChatRequest, Conversation
from inference.dataplane.chat.service import start_answer
from inference.dataplane.context import RequestContext
from inference.engine.interfaces import Generates
from inference.engine.text.types import Json
from inference.protocols import bodies
from inference.protocols.chat_messages import Message, Tool, for_template
from inference.protocols.http import Response
from inference.protocols.openai.answers import AnswerBody, respond
from inference.protocols.openai.chat_choice import ChatChoice
from inference.protocols.openai.chat_constraints import (
    GivenChoice,
    ResponseFormat,
    read_choice,
)
from inference.protocols.streams import Stream


class _ChatBody(AnswerBody, kw_only=True):
    SILENTLY_IGNORED = AnswerBody.SILENTLY_IGNORED | {
        *("metadata", "prediction", "prompt_cache_key", "prompt_cache_retention"),
        *("prompt_cache_options", "safety_identifier", "service_tier", "store"),
    }
    UNSUPPORTED = {
        **AnswerBody.UNSUPPORTED,
        "functions": (([],), "Use tools."),
        "function_call": (("none",), "Use tool_choice."),
        "modalities": ((["text"],), "Only text is generated."),
        "audio": ((), "Only text is generated."),
        "echo": ((False,), "It belongs to /v1/completions."),
        "verbosity": (("medium",), "Ask for it in the system message."),
        "web_search_options": ((), ""),
        "chat_template": ((), "Set it on the model."),
        "add_generation_prompt": ((True,), "Send your own prompt to /v1/completions."),
        "continue_final_message": ((False,), "Send your own prompt to /v1/completions."),
    }

    messages: Annotated[list[Message], Meta(min_length=1, max_length=10_000)]
    chat_template_kwargs: Json = {}
    reasoning_effort: str = ""
    response_format: ResponseFormat = msgspec.field(default_factory=ResponseFormat)
    tools: Annotated[list[Json], Meta(max_length=512)] = []
    tool_choice: GivenChoice = "auto"
    parallel_tool_calls: bool = True
    logprobs: bool = False
    top_logprobs: Annotated[int, Meta(ge=0)] = 0


async def answer(model: Generates, fields: Json, context: RequestContext) -> Response | Stream:
    body = _ChatBody.of(fields, context.unknown_fields)
    bodies.convert(body.tools, list[Tool], "tools")  # Only a check: the template gets every field.
    messages, images = for_template(body.messages)
    conversation = Conversation(
        tools=body.tools,
        tool_choice=read_choice(body.tool_choice, parallel=body.parallel_tool_calls),
        schema=body.response_format.required_schema(),
        messages=messages,
        images=images,
        reasoning_effort=body.reasoning_effort,
        template_variables=body.chat_template_kwargs,
        top_logprobs=body.top_logprobs,
    )
    request = ChatRequest(conversation, body.options(logprobs=body.logprobs))
    return await respond(
        body,
        await start_answer(model, request, context),
        lambda index: ChatChoice(index, body.logprobs, bool(body.top_logprobs)),
        prefix="chatcmpl",
        objects=("chat.completion", "chat.completion.chunk"),
    )
