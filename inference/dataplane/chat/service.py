"""Checks a `ChatRequest` against its model, and starts the answer."""

import time

from inference.dataplane import capabilities
from inference.dataplane.chat import tools
from inference.dataplane.chat.answer import Answer
from inference.dataplane.chat.images import load_images, refusal
from inference.dataplane.chat.request import ChatRequest, Conversation, SamplingOptions
from inference.dataplane.chat.sampling import MAX_CHOICES, resolve
from inference.dataplane.context import RequestContext
from inference.engine.errors import BadRequest
from inference.engine.execution.timeline import Run
from inference.engine.interfaces import Generates, Loaded
from inference.engine.text.formats.parser import ReplyParser
from inference.engine.text.formats.reasoning import REASONING_FORMATS
from inference.engine.text.formats.tools import FORMATS
from inference.engine.text.generation import Generation
from inference.engine.text.types import Chat, Json, Pixels, Prompt, Sampling
from registry.contract.specs import GenerationMetadata


async def start_answer(servable: Loaded, request: ChatRequest, context: RequestContext) -> Answer:
    """Call this inside `DataPlane.borrow`. It returns once the model has accepted the prompt.

    The answer may be read after the `borrow` block. Generation stops when `context` closes.
    """
    model = capabilities.require(servable, Generates)
    if record := context.record:
        record.request = request
    arrived = time.monotonic()
    if isinstance(request.input, Conversation):
        generation, parsers = await _chat(model, request.input, request.sampling)
    else:
        generation, parsers = await _complete(model, [*request.input], request.sampling), []
    context.callback(generation.close)
    if record and record.timeline and (run := record.timeline.add(model.spec, arrived)):
        context.callback(_note_times, run, generation)
    context.count_tokens(generation.prompt_tokens, generation.completion_tokens)
    generation.on_tokens = context.count_tokens
    return Answer(model.spec, generation, parsers)


async def count_tokens(model: Generates, conversation: Conversation) -> int:
    """The length of the prompt, without its images."""
    return await model.count_tokens(_as_chat(model, conversation, []))


def _note_times(run: Run, generation: Generation) -> None:
    run.started, run.ended = generation.started_at, generation.ended_at
    run.first_text = generation.first_text_at


async def _complete(
    model: Generates, prompts: list[Prompt], options: SamplingOptions
) -> Generation:
    scores_prompt = options.given.get("echo") and options.given.get("logprobs")
    if scores_prompt and model.spec.source.settings.enable_prefix_caching:
        raise BadRequest(
            "A cached prompt has no log probabilities, so 'echo' with 'logprobs' needs the "
            "model's enable_prefix_caching switched off.",
            "echo",
        )
    sampling = resolve(options, model)
    if len(prompts) * sampling.n > MAX_CHOICES:
        raise BadRequest(f"Prompts times n may be {MAX_CHOICES} at most.", "prompt")
    return await model.generate(prompts, sampling)


async def _chat(
    model: Generates, conversation: Conversation, options: SamplingOptions
) -> tuple[Generation, list[ReplyParser]]:
    sampling, metadata = resolve(options, model), model.metadata
    functions = tools.callable_functions(conversation)
    constraint = tools.constraint_for(conversation, functions, metadata)
    _check_combination(sampling, conversation.top_logprobs, constrained=bool(constraint))
    if conversation.images and not metadata.takes_images:
        raise refusal(model.spec.name, conversation.messages)
    images = await load_images(conversation.images) if conversation.images else []
    chat = _as_chat(model, conversation, images)
    grammar = await model.compile_grammar(constraint) if constraint else None
    generation = await model.generate([chat], sampling, grammar)
    settings = model.spec.source.settings
    parses_calls = functions and settings.tool_parser != "none"
    parses_reasoning = settings.reasoning_parser != "none"
    return generation, [
        ReplyParser(
            reasoning=REASONING_FORMATS[metadata.reasoning_format] if parses_reasoning else None,
            thinking=generation.thinking,
            form=FORMATS[metadata.tool_format] if parses_calls else None,
            schemas={name: each.get("parameters") or {} for name, each in functions.items()},
            constrained=bool(constraint),
        )
        for _ in range(generation.choices)
    ]


def _as_chat(model: Generates, conversation: Conversation, images: list[Pixels]) -> Chat:
    functions = tools.callable_functions(conversation)
    offered = [tool for tool in conversation.tools if tool["function"]["name"] in functions]
    return Chat(conversation.messages, offered, _variables(conversation, model.metadata), images)


def _check_combination(sampling: Sampling, top_logprobs: int, *, constrained: bool) -> None:
    conflicts = {
        "best_of": sampling.best_of > 1,
        "ignore_eos": sampling.ignore_eos,
        "min_tokens": sampling.min_tokens,
    }
    for name, used in conflicts.items():
        if used and constrained:
            raise BadRequest(f"'{name}' cannot be combined with a schema or a forced call.", name)
    penalties = sampling.frequency_penalty, sampling.presence_penalty, sampling.repetition_penalty
    greedy = not (sampling.temperature or constrained or sampling.best_of > 1)
    allowed = 1 if greedy and penalties == (0, 0, 1) else 0
    if top_logprobs > allowed:
        raise BadRequest(
            "Only the chosen token's probability is known, so 'top_logprobs' can be 1 at most, and "
            "that only at temperature 0, with no penalty or schema.",
            "top_logprobs",
        )
    if top_logprobs and not sampling.logprobs:
        raise BadRequest("'top_logprobs' needs logprobs to be true.", "top_logprobs")


def _variables(conversation: Conversation, metadata: GenerationMetadata) -> Json:
    if taken := conversation.template_variables.keys() & {"messages", "tools"}:
        message = f"'chat_template_kwargs' cannot set {min(taken)}; use the top-level field."
        raise BadRequest(message, "chat_template_kwargs")
    effort, known = conversation.reasoning_effort, metadata.template_variables
    variables: Json = {}
    if effort and "reasoning_effort" in known:
        variables["reasoning_effort"] = effort
    elif (effort or conversation.thinking is not None) and "enable_thinking" in known:
        variables["enable_thinking"] = effort != "none" and conversation.thinking is not False
    elif effort and (effort != "none" or metadata.thinks):
        raise BadRequest(
            f"This model's chat template has no way to ask for reasoning_effort '{effort[:50]}'.",
            "reasoning_effort",
        )
    return variables | conversation.template_variables
