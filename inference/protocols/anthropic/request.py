"""From the body of a Messages request to a conversation."""

from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from inference.dataplane.chat.request import Conversation, SamplingOptions, ToolChoice
from inference.engine.errors import BadRequest
from inference.engine.text.types import Json
from inference.protocols import bodies
from inference.protocols.chat_messages import (
    Call,
    Function,
    Message,
    Part,
    ToolName,
    for_template,
    function_tool,
)
from inference.protocols.sampling import Count, Fraction, Stop

_MODES: dict[str, Literal["none", "auto", "required"]] = {
    "none": "none",
    "auto": "auto",
    "any": "required",
    "tool": "required",
}


class _Source(msgspec.Struct):
    type: str
    data: str = ""
    url: str = ""


class _Block(msgspec.Struct):
    type: str
    text: str = ""
    thinking: str = ""
    source: _Source | str | None = None
    id: str = ""
    name: str = ""
    input: Json = {}
    tool_use_id: str = ""
    content: "str | list[_Block] | None" = None
    is_error: bool | None = None


class _Message(msgspec.Struct):
    role: Literal["user", "assistant", "system"]
    content: str | list[_Block]


class _Tool(msgspec.Struct):
    name: ToolName = "tool"
    type: str | None = None
    description: str | None = None
    input_schema: Json | None = None
    strict: bool | None = None


class _Choice(msgspec.Struct):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class _Thinking(msgspec.Struct):
    type: Literal["enabled", "adaptive", "disabled"] = "disabled"


class _Format(msgspec.Struct):
    schema: Json


class _Output(msgspec.Struct):
    format: _Format | None = None


class MessagesBody(bodies.Body, kw_only=True):
    SILENTLY_IGNORED = frozenset({"metadata", "service_tier", "cache_control", "inference_geo"})
    UNSUPPORTED: ClassVar[bodies.Unsupported] = {
        "mcp_servers": (([],), "Run the tools in the client."),
        "container": ((), "No code is run here."),
    }

    messages: Annotated[list[_Message], Meta(min_length=1, max_length=10_000)]
    system: str | list[_Block] = ""
    max_tokens: Count | None = None
    temperature: Fraction | None = None
    top_p: Fraction | None = None
    top_k: Count | None = None
    stop_sequences: Annotated[list[Stop], Meta(max_length=32)] = []
    tools: Annotated[list[_Tool], Meta(max_length=512)] = []
    tool_choice: _Choice = msgspec.field(default_factory=_Choice)
    thinking: _Thinking = msgspec.field(default_factory=_Thinking)
    output_config: _Output = msgspec.field(default_factory=_Output)
    output_format: _Format | None = None  # The older place of `output_config.format`.
    stream: bool = False

    @property
    def thinks(self) -> bool:
        return self.thinking.type != "disabled"

    def sampling(self) -> SamplingOptions:
        stop = [each for each in self.stop_sequences if each]
        names = ("max_tokens", "temperature", "top_p", "top_k")
        return SamplingOptions.of(stop=stop, **{name: getattr(self, name) for name in names})

    def conversation(self) -> Conversation:
        chat = [Message("system", _parts(self.system, "system"))] if self.system else []
        for index, message in enumerate(self.messages):
            chat += _messages(message, f"messages[{index}].content")
        messages, images = for_template(chat)
        choice, output = self.tool_choice, self.output_config.format or self.output_format
        one = choice.type == "tool"
        return Conversation(
            messages=messages,
            images=images,
            tools=[_tool(tool) for tool in self.tools],
            tool_choice=ToolChoice(
                _MODES[choice.type],
                [choice.name] if one else None,
                parallel=not (one or choice.disable_parallel_tool_use),
            ),
            schema=output.schema if output else None,
            thinking=self.thinks,
        )


def _tool(tool: _Tool) -> Json:
    if tool.type not in (None, "custom"):
        raise BadRequest(
            f"The tool type '{tool.type[:100]}' is one that Anthropic defines or runs, and is not "
            "supported. Send tools that have an input_schema.",
            "tools",
        )
    return function_tool(tool.name, tool.description, tool.input_schema, tool.strict)


def _messages(message: _Message, place: str) -> list[Message]:
    """Templates want each tool result as a message of its own."""
    if isinstance(message.content, str):
        return [Message(message.role, message.content)]
    results, calls, thoughts, others = [], [], [], []
    for block in message.content:
        if block.type == "tool_result":
            parts = ["The tool failed."] * bool(block.is_error) + _parts(block.content or "", place)
            results.append(Message("tool", parts, tool_call_id=block.tool_use_id))
        elif block.type == "tool_use":
            calls.append(Call(block.id, Function(block.name, block.input)))
        elif block.type in ("thinking", "redacted_thinking"):
            thoughts.append(block.thinking)
        else:
            others.append(block)
    own = Message(
        message.role, _parts(others, place), reasoning_content="".join(thoughts), tool_calls=calls
    )
    return [*results, own] if others or not results else results


def _parts(content: str | list[_Block], place: str) -> list[Part | str]:
    return [content] if isinstance(content, str) else [_part(block, place) for block in content]


def _part(block: _Block, place: str) -> Part | str:
    source = block.source if isinstance(block.source, _Source) else _Source("")
    if block.type == "text":
        return block.text
    if block.type == "image" and (image := source.data or source.url):
        return Part("image_url", image_url=image)
    if (block.type, source.type) == ("document", "text"):
        return source.data
    raise BadRequest(
        f"'{place}' has a block of type '{block.type[:50]}' that cannot be read. Send text, "
        "images as base64 or by URL, and documents as plain text.",
        place,
    )
