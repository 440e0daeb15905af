"""Checks a `ChatRequest` against its model, and starts the answer."""

from inference.dataplane import capabilities
from inference.dataplane.chat import tools
from inference.dataplane.chat.answer import Answer
from inference.dataplane.chat.images import load_images, refusal
from inference.dataplane.chat.request import ChatRequest, Conversation, SamplingOptions
from inference.dataplane.chat.sampling import MAX_CHOICES, resolve
from inference.dataplane.context import RequestContext
from inference.engine.errors import BadRequest
from inference.engine.interfaces import Generates, Loaded
from inference.engine.text.generation import Generation
from inference.engine.text.replies import ReplyParser
from inference.engine.text.tools import FORMATS
from inference.engine.text.types import Chat, Json, Prompt, Sampling
from registry.contract.specs import GenerationMetadata


async def start_answer(servable: Loaded, request: ChatRequest, context: RequestContext) -> Answer:
    """Call this inside `DataPlane.borrow`. It returns once the model has accepted the prompt.

    The answer may be read after the `borrow` block. Generation stops when `context` closes.
    """
    model = capabilities.require(servable, Generates)
    if context.record:
        context.record.request = request
    if isinstance(request.input, Conversation):
        generation, parsers = await _chat(model, request.input, request.sampling)
    else:
        generation, parsers = await _complete(model, [*request.input], request.sampling), []
    context.callback(generation.close)
    context.count_tokens(generation.prompt_tokens, generation.completion_tokens)
    generation.on_tokens = context.count_tokens
    return Answer(model.spec, generation, parsers)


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
    sampling, tool_format = resolve(options, model), model.metadata.tool_format
    functions = tools.callable_functions(conversation)
    constraint = tools.constraint_for(conversation, functions, tool_format)
    _check_combination(sampling, conversation.top_logprobs, constrained=bool(constraint))
    offered = [tool for tool in conversation.tools if tool["function"]["name"] in functions]
    if conversation.images and not model.metadata.takes_images:
        raise refusal(model.spec.name, conversation.messages)
    variables = _variables(conversation, model.metadata)
    images = await load_images(conversation.images) if conversation.images else []
    chat = Chat(conversation.messages, offered, variables, images)
    grammar = await model.compile_grammar(constraint) if constraint else None
    generation = await model.generate([chat], sampling, grammar)
    return generation, [
        ReplyParser(
            reasoning=model.spec.source.settings.reasoning_parser != "none",
            thinking=generation.thinking,
            form=FORMATS[tool_format] if offered else None,
            names=functions,
            constrained=bool(constraint),
        )
        for _ in range(generation.choices)
    ]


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
    elif effort == "none" and "enable_thinking" in known:
        variables["enable_thinking"] = False
    elif effort and (effort != "none" or metadata.thinks):
        raise BadRequest(
            f"This model's chat template has no way to ask for reasoning_effort '{effort[:50]}'.",
            "reasoning_effort",
        )
    return variables | conversation.template_variables
