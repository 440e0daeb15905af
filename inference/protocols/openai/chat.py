"""POST chat/completions."""

from typing import Annotated

import msgspec
from msgspec import Meta

from inference.dataplane import capabilities
from inference.dataplane.reply import Reply
from inference.engine.errors import BadRequest
from inference.engine.lifecycle.catalogue import Loaded
from inference.kinds.generation.grammar.compiler import GrammarCompiler
from inference.kinds.generation.messages import Chat, Json, Sampling
from inference.kinds.generation.replies import ReplyParser
from inference.kinds.generation.tools import FORMATS
from inference.protocols import bodies
from inference.protocols.consumer import Stream
from inference.protocols.http import Response
from inference.protocols.openai.answers import AnswerBody, deliver
from inference.protocols.openai.chat_choice import ChatChoice
from inference.protocols.openai.chat_constraints import ResponseFormat, Tool, ToolChoice, ToolUse
from inference.protocols.openai.chat_messages import Message, for_template
from registry.contract.specs import GenerationMetadata


class _ChatBody(AnswerBody, kw_only=True):
    HARMLESS = AnswerBody.HARMLESS | {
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
    tool_choice: ToolChoice = "auto"
    parallel_tool_calls: bool = True
    logprobs: bool = False
    top_logprobs: Annotated[int, Meta(ge=0)] = 0


async def answer(
    compiler: GrammarCompiler, servable: Loaded, fields: Json, reply: Reply
) -> Response | Stream:
    model, body = capabilities.language_model(servable), _ChatBody.of(fields, reply.ignored)
    form, sampling = (
        FORMATS[model.metadata.tool_format],
        body.sampling(model, logprobs=body.logprobs),
    )
    tools = bodies.convert(body.tools, list[Tool], "tools")
    use = ToolUse(tools, body.tool_choice, body.parallel_tool_calls)
    constraint = use.constraint(model.metadata.tool_format, body.response_format.wanted())
    _check_combination(body, sampling, constrained=bool(constraint))
    offered = [tool for tool in body.tools if tool["function"]["name"] in use.functions]
    chat = Chat(for_template(body.messages), offered, _variables(body, model.metadata))
    grammar = (
        await compiler.compile(constraint, model.metadata.vocabulary_size) if constraint else None
    )

    generation = await model.generate([chat], sampling, grammar)
    reply.follow(generation)
    reasoning = model.spec.source.settings.reasoning_parser != "none"

    def new_choice(index: int) -> ChatChoice:
        parser = ReplyParser(
            reasoning=reasoning,
            thinking=generation.thinking,
            form=form if offered else None,
            names=use.functions,
            constrained=bool(constraint),
        )
        return ChatChoice(index, parser, body.logprobs, bool(body.top_logprobs))

    return await deliver(
        body,
        generation,
        new_choice,
        model=model.spec.name,
        prefix="chatcmpl",
        objects=("chat.completion", "chat.completion.chunk"),
    )


def _check_combination(body: _ChatBody, sampling: Sampling, *, constrained: bool) -> None:
    conflicts = {
        "best_of": sampling.best_of > 1,
        "ignore_eos": sampling.ignore_eos,
        "min_tokens": sampling.min_tokens,
    }
    for name, used in conflicts.items():
        if used and constrained:
            raise BadRequest(f"'{name}' cannot be combined with a schema or a forced call.", name)
    penalties = sampling.frequency_penalty, sampling.presence_penalty, sampling.repetition_penalty
    likeliest = not (sampling.temperature or constrained or sampling.best_of > 1)
    if body.top_logprobs > (likeliest and penalties == (0, 0, 1)):
        raise BadRequest(
            "Only the chosen token's probability is known, so 'top_logprobs' can be 1 at most, and "
            "that only at temperature 0, with no penalty or schema.",
            "top_logprobs",
        )
    if body.top_logprobs and not body.logprobs:
        raise BadRequest("'top_logprobs' needs logprobs to be true.", "top_logprobs")


def _variables(body: _ChatBody, metadata: GenerationMetadata) -> Json:
    if taken := body.chat_template_kwargs.keys() & {"messages", "tools"}:
        message = f"'chat_template_kwargs' cannot set {min(taken)}; the request's own is used."
        raise BadRequest(message, "chat_template_kwargs")
    effort, known = body.reasoning_effort, metadata.template_variables
    variables: Json = {}
    if effort and "reasoning_effort" in known:
        variables["reasoning_effort"] = effort
    elif effort == "none" and "enable_thinking" in known:
        variables["enable_thinking"] = False
    elif effort and (effort != "none" or metadata.thinks):
        raise BadRequest(
            f"This model's chat template has no way to ask for reasoning_effort '{effort[:50]}'.",
            "reasoning_effort",
        )
    return variables | body.chat_template_kwargs
