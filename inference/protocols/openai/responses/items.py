"""From the items of a response's input to chat messages."""

from typing import Literal

import msgspec

from inference.engine.errors import BadRequest
from inference.engine.text.types import Json
from inference.protocols import bodies
from inference.protocols.chat_messages import Call, Function, Message, Part


class _Content(msgspec.Struct):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: str | None = None


class _Item(msgspec.Struct):
    type: str = "message"
    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: str | list[_Content] | None = None
    summary: list[_Content] = []
    call_id: str = ""
    name: str = ""
    arguments: str = ""
    output: str | list[_Content] = ""


def as_messages(items: list[Json]) -> list[Message]:
    """An assistant's reasoning, text and calls are separate items, and make one message."""
    messages: list[Message] = []

    def assistant(*, for_call: bool = False) -> Message:
        last = messages[-1] if messages else None
        if not (last and last.role == "assistant") or (last.content and not for_call):
            messages.append(Message("assistant"))
        return messages[-1]

    for index, fields in enumerate(items):
        place = f"input[{index}]"
        item = bodies.convert({k: v for k, v in fields.items() if v is not None}, _Item, place)
        if item.type == "message" and item.content is None:
            raise BadRequest(f"'{place}.content' is required.", f"{place}.content")
        if item.type == "message" and item.role == "assistant":
            assistant().content = _parts(item.content, place)
        elif item.type == "message":
            messages.append(Message(item.role, _parts(item.content, place)))
        elif item.type == "reasoning":
            parts = _parts(item.content or item.summary, place)
            assistant().reasoning_content = "\n".join(p for p in parts if isinstance(p, str))
        elif item.type == "function_call":
            message, call = assistant(for_call=True), Function(item.name, item.arguments)
            message.tool_calls = [*(message.tool_calls or ()), Call(item.call_id, call)]
        elif item.type == "function_call_output":
            messages.append(Message("tool", _parts(item.output, place), tool_call_id=item.call_id))
        else:
            raise BadRequest(
                f"'{place}' has the type '{item.type[:50]}'. Only messages, reasoning, function "
                "calls and their outputs are supported.",
                place,
            )
    return messages


def _parts(content: str | list[_Content], place: str) -> list[Part | str]:
    return [content] if isinstance(content, str) else [_part(each, place) for each in content]


def _part(content: _Content, place: str) -> Part | str:
    if content.image_url:
        return Part("image_url", image_url=content.image_url)
    if (text := content.refusal or content.text) is None:
        raise BadRequest(
            f"'{place}' has a part of type '{content.type[:50]}' with no text or image_url. Files "
            "and audio are not supported.",
            place,
        )
    return text
