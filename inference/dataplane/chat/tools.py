"""Which tools the model may call, and the constraint that enforces the tools and a schema."""

from inference.dataplane.chat.request import Conversation
from inference.engine.errors import BadRequest
from inference.engine.text.constraint import Constraint
from inference.engine.text.formats.reasoning import REASONING_FORMATS
from inference.engine.text.types import Json
from registry.contract.specs import GenerationMetadata

ANY_OBJECT: Json = {"type": "object"}
_NO_PARAMETERS: Json = {"type": "object", "properties": {}, "additionalProperties": False}


def callable_functions(conversation: Conversation) -> dict[str, Json]:
    """Each function's definition, by name."""
    choice = conversation.tool_choice
    functions = {tool["function"]["name"]: tool["function"] for tool in conversation.tools}
    if len(functions) < len(conversation.tools):
        raise BadRequest("Two tools have the same name.", "tools")
    if choice.mode == "none":
        return {}
    if choice.names is not None:
        if unknown := [name for name in choice.names if name not in functions]:
            message = f"'tool_choice' names '{unknown[0]}', which is not among the tools."
            raise BadRequest(message, "tool_choice")
        functions = {name: functions[name] for name in choice.names}
    if choice.mode == "required" and not functions:
        raise BadRequest("'tool_choice' asks for a call, but there is no tool.", "tool_choice")
    return functions


def constraint_for(
    conversation: Conversation, functions: dict[str, Json], metadata: GenerationMetadata
) -> Constraint | None:
    """None if the model may write whatever it likes."""
    choice, schema = conversation.tool_choice, conversation.schema
    header = REASONING_FORMATS[metadata.reasoning_format].answer
    if not functions:
        return None if schema is None else Constraint(reply=schema, reply_header=header)
    forced = choice.mode == "required"
    free_text = not forced and schema is None
    strict = {name for name, function in functions.items() if function.get("strict")}
    if free_text and choice.parallel and not strict and choice.names is None:
        return None
    return Constraint(
        reply=None if forced else schema,
        reply_header=header,
        calls={
            name: function.get("parameters") or _NO_PARAMETERS
            if forced or name in strict
            else ANY_OBJECT
            for name, function in functions.items()
        },
        tool_format=metadata.tool_format,
        free_text=free_text,
        several=choice.parallel,
    )
