"""`response_format`, `tools` and `tool_choice`, as OpenAI's clients send them."""

from typing import Literal

import msgspec

from inference.dataplane.chat.request import ToolChoice
from inference.dataplane.chat.tools import ANY_OBJECT
from inference.engine.errors import BadRequest
from inference.engine.text.types import Json
from inference.protocols.chat_messages import Definition, Tool


class _Allowed(msgspec.Struct):
    mode: Literal["auto", "required"]
    tools: list[Tool]


class _Chosen(msgspec.Struct):
    type: Literal["function", "allowed_tools"] = "function"
    function: Definition | None = None
    allowed_tools: _Allowed | None = None


GivenChoice = Literal["none", "auto", "required"] | _Chosen


class _NamedSchema(msgspec.Struct):
    schema: Json


class ResponseFormat(msgspec.Struct):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: _NamedSchema | None = None
    schema: Json | None = None  # llama.cpp's clients put it here.

    def required_schema(self) -> Json | None:
        schema = self.json_schema.schema if self.json_schema else self.schema
        if self.type == "json_schema" and schema is None:
            place = "response_format.json_schema"
            raise BadRequest(f"'{place}' is required.", place)
        if self.type == "text":
            return None
        return ANY_OBJECT if schema is None else schema


def read_choice(given: GivenChoice, *, parallel: bool) -> ToolChoice:
    if isinstance(given, str):
        return ToolChoice(given, None, parallel)
    if given.function:
        return ToolChoice("required", [given.function.name], parallel=False)
    if allowed := given.allowed_tools:
        return ToolChoice(allowed.mode, [tool.function.name for tool in allowed.tools], parallel)
    raise BadRequest("'tool_choice' names no function.", "tool_choice")
