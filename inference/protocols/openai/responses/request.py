"""The body of POST responses."""

from itertools import takewhile
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from inference.dataplane.chat.request import ChatRequest, Conversation, SamplingOptions, ToolChoice
from inference.dataplane.chat.tools import ANY_OBJECT
from inference.engine.errors import BadRequest
from inference.engine.text.types import Json
from inference.protocols import bodies
from inference.protocols.chat_messages import Message, ToolName, for_template, function_tool
from inference.protocols.openai.responses.items import as_messages
from inference.protocols.sampling import Count, Fraction, Penalty

MAX_ITEMS = 10_000


class _Function(msgspec.Struct):
    name: ToolName
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class _Chosen(msgspec.Struct):
    type: Literal["function", "allowed_tools"]
    name: str = ""
    mode: Literal["auto", "required"] = "auto"
    tools: list[_Function] = []


class _Format(msgspec.Struct, omit_defaults=True):
    type: Literal["text", "json_object", "json_schema"]
    name: str | None = None
    schema: Json | None = None


class _Text(msgspec.Struct):
    format: _Format = msgspec.field(default_factory=lambda: _Format("text"))


class _Reasoning(msgspec.Struct):
    effort: str | None = None


class ResponsesBody(bodies.Body, kw_only=True):
    SILENTLY_IGNORED = bodies.Body.SILENTLY_IGNORED | {
        *("include", "max_tool_calls", "prompt_cache_key", "prompt_cache_retention"),
        *("prompt_cache_options", "safety_identifier", "service_tier", "stream_options"),
    }
    UNSUPPORTED = {
        "background": ((False,), "Stream the response instead."),
        "conversation": ((), "Use previous_response_id."),
        "prompt": ((), "Send the prompt's text as instructions."),
        "top_logprobs": ((0,), "Use /v1/chat/completions."),
        "messages": ((), "Use input, or /v1/chat/completions."),
        "max_tokens": ((), "Use max_output_tokens."),
        "response_format": ((), "Use text.format."),
    }

    input: str | Annotated[list[Json], Meta(max_length=MAX_ITEMS)] = []
    instructions: str | None = None
    previous_response_id: str | None = None
    tools: Annotated[list[Json], Meta(max_length=512)] = []
    tool_choice: Literal["none", "auto", "required"] | Json = "auto"
    parallel_tool_calls: bool = True
    text: _Text = msgspec.field(default_factory=_Text)
    reasoning: _Reasoning = msgspec.field(default_factory=_Reasoning)
    max_output_tokens: Count | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Fraction | None = None
    frequency_penalty: Penalty | None = None
    presence_penalty: Penalty | None = None
    metadata: Json = {}
    store: bool = True
    stream: bool = False
    chat_template_kwargs: Json = {}

    def items(self) -> list[Json]:
        return (
            [{"role": "user", "content": self.input}] if isinstance(self.input, str) else self.input
        )

    def repeated(self) -> Json:
        """The fields that a response repeats."""
        own = ("input", "stream", "chat_template_kwargs")
        return {name: getattr(self, name) for name in self.__struct_fields__ if name not in own}

    def request(self, items: list[Json]) -> ChatRequest:
        if not items:
            raise BadRequest("'input' is required.", "input")
        system = [Message("system", self.instructions)] if self.instructions else []
        messages, images = for_template([*system, *as_messages(items)])
        # Instructions often come with a developer's message, and many templates read only one.
        leading = [each["content"] for each in takewhile(lambda m: m["role"] == "system", messages)]
        if leading:
            messages[: len(leading)] = [{"role": "system", "content": "\n\n".join(leading)}]
        conversation = Conversation(
            messages=messages,
            images=images,
            tools=[_tool(tool, f"tools[{index}]") for index, tool in enumerate(self.tools)],
            tool_choice=self._choice(),
            schema=self._schema(),
            reasoning_effort=self.reasoning.effort or "",
            template_variables=self.chat_template_kwargs,
        )
        same = ("temperature", "top_p", "frequency_penalty", "presence_penalty")
        sampling = SamplingOptions.of(
            "max_output_tokens",
            max_tokens=self.max_output_tokens,
            **{name: getattr(self, name) for name in same},
        )
        return ChatRequest(conversation, sampling)

    def _choice(self) -> ToolChoice:
        if isinstance(self.tool_choice, str):
            return ToolChoice(self.tool_choice, None, self.parallel_tool_calls)
        chosen = bodies.convert(self.tool_choice, _Chosen, "tool_choice")
        if chosen.type == "function":
            return ToolChoice("required", [chosen.name], parallel=False)
        return ToolChoice(
            chosen.mode, [each.name for each in chosen.tools], self.parallel_tool_calls
        )

    def _schema(self) -> Json | None:
        wanted = self.text.format
        if wanted.type == "json_schema" and wanted.schema is None:
            raise BadRequest("'text.format.schema' is required.", "text.format.schema")
        return {"text": None, "json_object": ANY_OBJECT}.get(wanted.type, wanted.schema)


def _tool(tool: Json, place: str) -> Json:
    if (kind := tool.get("type")) != "function":
        raise BadRequest(
            f"'{place}' has the type '{str(kind)[:50]}'. Only function tools are supported: this "
            "server runs no hosted tools, so run them in the client.",
            place,
        )
    given = bodies.convert(tool, _Function, place)
    return function_tool(given.name, given.description, given.parameters, given.strict)
