"""From messages and tools in OpenAI's form to the ones that chat templates expect. The other
protocols build this form too."""

from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec

from inference.engine.errors import BadRequest
from inference.engine.text.types import IMAGE_MARK, Json

_ROLES = {"developer": "system", "function": "tool"}

ToolName = Annotated[str, msgspec.Meta(pattern=r"\A[\w.:-]{1,128}\Z")]


class Definition(msgspec.Struct):
    name: ToolName
    parameters: Json | None = None
    strict: bool | None = None


class Tool(msgspec.Struct):
    function: Definition
    type: Literal["function"] = "function"


class _ImageUrl(msgspec.Struct):
    url: str


class Part(msgspec.Struct):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: _ImageUrl | str | None = None


class Function(msgspec.Struct):
    name: str
    arguments: str | Json | None = None


class _Custom(msgspec.Struct):
    name: str
    input: str


class Call(msgspec.Struct):
    id: str | None = None
    function: Function | None = None
    custom: _Custom | None = None


class Message(msgspec.Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part | str] | None = None
    name: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[Call] | None = None
    function_call: Function | None = None
    tool_call_id: str | None = None
    audio: Any = None


def function_tool(
    name: str, description: str | None, parameters: Json | None, strict: bool | None
) -> Json:
    given = {"name": name, "description": description, "parameters": parameters, "strict": strict}
    return {"type": "function", "function": {key: value for key, value in given.items() if value}}


def for_template(messages: list[Message]) -> tuple[list[Json], list[str]]:
    """Also returns the URLs of the images, in the order of their marks."""
    images: list[str] = []
    plain = [_template_message(each, f"messages[{n}]", images) for n, each in enumerate(messages)]
    return plain, images


def _template_message(message: Message, place: str, images: list[str]) -> Json:
    """Templates test whether a key is present, so keys with empty values are left out."""
    if message.audio:
        raise BadRequest(f"'{place}' holds audio, and only text and images are supported.", place)
    if message.content is None and message.role not in ("assistant", "function"):
        raise BadRequest(f"'{place}.content' is required.", f"{place}.content")
    calls = message.tool_calls or []
    if message.function_call:
        calls = [*calls, Call(function=message.function_call)]
    extras = {
        "name": message.name,
        "reasoning_content": message.reasoning_content,
        "tool_call_id": message.tool_call_id,
        "tool_calls": [_call(call, f"{place}.tool_calls") for call in calls],
    }
    return {
        "role": _ROLES.get(message.role, message.role),
        "content": _text(message.content or message.refusal or "", f"{place}.content", images),
        **{key: value for key, value in extras.items() if value},
    }


def _text(content: str | list[Part | str], place: str, images: list[str]) -> str:
    """Adds the content's images to `images`."""
    texts = []
    for part in [content] if isinstance(content, str) else content:
        if isinstance(part, Part) and (image := part.image_url):
            texts.append(IMAGE_MARK.format(len(images)))
            images.append(image if isinstance(image, str) else image.url)
            continue
        text = part if isinstance(part, str) else part.refusal or part.text
        if text is None:
            assert isinstance(part, Part)
            raise BadRequest(
                f"'{place}' has a part of type '{part.type[:50]}' with no text or image_url, and "
                "only those are supported.",
                place,
            )
        texts.append(text.replace("<ov_genai_", "<\u200bov_genai_"))  # A text can hold no mark.
    return "\n".join(texts)


def _call(call: Call, place: str) -> Json:
    arguments: Any
    if call.custom:
        name, arguments = call.custom.name, {"input": call.custom.input}
    elif call.function:
        name, arguments = call.function.name, call.function.arguments or {}
    else:
        raise BadRequest(f"'{place}' has a call with no function.", place)
    if isinstance(arguments, str):
        # Templates encode the arguments as JSON again. Invalid JSON stays a string, so that the
        # model sees its mistake.
        with suppress(msgspec.DecodeError, RecursionError):
            arguments = msgspec.json.decode(arguments)
    function = {"name": name, "arguments": arguments}
    return {"id": call.id or "", "type": "function", "function": function}
