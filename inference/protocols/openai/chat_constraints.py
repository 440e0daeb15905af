"""`response_format`, `tools` and `tool_choice`, and the constraint that they come to."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from inference.engine.errors import BadRequest
from inference.kinds.generation.grammar.constraint import Constraint
from inference.kinds.generation.messages import Json

_ANY_OBJECT: Json = {"type": "object"}
_NO_PARAMETERS: Json = {"type": "object", "properties": {}, "additionalProperties": False}


class _Function(msgspec.Struct):
    name: Annotated[str, Meta(pattern=r"\A[\w.:-]{1,128}\Z")]
    parameters: Json | None = None
    strict: bool | None = None


class Tool(msgspec.Struct):
    function: _Function
    type: Literal["function"] = "function"


class _Allowed(msgspec.Struct):
    mode: Literal["auto", "required"]
    tools: list[Tool]


class _Chosen(msgspec.Struct):
    type: Literal["function", "allowed_tools"] = "function"
    function: _Function | None = None
    allowed_tools: _Allowed | None = None


ToolChoice = Literal["none", "auto", "required"] | _Chosen


class _NamedSchema(msgspec.Struct):
    schema: Json


class ResponseFormat(msgspec.Struct):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: _NamedSchema | None = None
    schema: Json | None = None  # llama.cpp's clients put it here.

    def wanted(self) -> Json | None:
        schema = self.json_schema.schema if self.json_schema else self.schema
        if self.type == "json_schema" and schema is None:
            place = "response_format.json_schema"
            raise BadRequest(f"'{place}' is required.", place)
        if self.type == "text":
            return None
        return _ANY_OBJECT if schema is None else schema


class ToolUse:
    """Which functions the model may call, and whether it has to."""

    def __init__(self, tools: list[Tool], choice: ToolChoice, parallel: bool) -> None:
        self.functions = {tool.function.name: tool.function for tool in tools}
        if len(self.functions) < len(tools):
            raise BadRequest("Two tools have the same name.", "tools")
        self._forced, self._several = choice == "required", parallel
        self._narrowed = isinstance(choice, _Chosen)
        if choice == "none":
            self.functions = {}
        elif isinstance(choice, _Chosen):
            self._narrow(choice)
        if self._forced and not self.functions:
            raise BadRequest("'tool_choice' asks for a call, but there is no tool.", "tool_choice")

    def constraint(self, tool_format: str, reply: Json | None) -> Constraint | None:
        """`reply` is the schema for an answer that is not a call."""
        if not self.functions:
            return None if reply is None else Constraint(reply=reply)
        free_text = not self._forced and reply is None
        strict = any(function.strict for function in self.functions.values())
        if free_text and self._several and not (strict or self._narrowed):
            return None
        calls = {
            name: function.parameters or _NO_PARAMETERS
            if self._forced or function.strict
            else _ANY_OBJECT
            for name, function in self.functions.items()
        }
        return Constraint(
            reply=None if self._forced else reply,
            calls=calls,
            tool_format=tool_format,
            free_text=free_text,
            several=self._several,
        )

    def _narrow(self, choice: _Chosen) -> None:
        if choice.function:
            names, self._forced, self._several = [choice.function.name], True, False
        elif choice.allowed_tools:
            names = [tool.function.name for tool in choice.allowed_tools.tools]
            self._forced = choice.allowed_tools.mode == "required"
        else:
            raise BadRequest("'tool_choice' names no function.", "tool_choice")
        if unknown := [name for name in names if name not in self.functions]:
            message = f"'tool_choice' names '{unknown[0]}', which is not among the tools."
            raise BadRequest(message, "tool_choice")
        self.functions = {name: self.functions[name] for name in names}
