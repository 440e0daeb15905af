"""Adapts a chat's messages and tools to what the model's template can take."""

import hashlib
from collections.abc import Iterator

from inference.engine.text.formats.syntaxes import dump
from inference.engine.text.formats.tools import FORMATS, ToolFormat
from inference.engine.text.types import Json

_EXAMPLE = [("NAME", {"PARAMETER": "VALUE"})]
_OFFER = "You can call these functions:\n{listing}\n\nTo call one, answer in this form:\n{example}"
# SmolLM2 calls tools only after a prompt with the tags and the list that it was trained on.
_OFFERS = {
    "smollm2": "You are an expert in calling functions. You have access to the following tools:\n"
    "<tools>[{listing}]</tools>\n\nTo call functions, write nothing but this format:\n{example}"
}
_RESULT = "<tool_response>\n{}\n</tool_response>"
# SmolLM2 was not trained on results. It would answer tags with tags.
_RESULTS = {
    "smollm2": "The result is: {}\nNow answer my question with this result, in a plain sentence."
}
_MAX_PAIRED = 128


class _Arguments(dict[str, object]):
    """Templates loop over arguments, print them, or add them to a text. This suits all three."""

    def __str__(self) -> str:
        return dump(self)

    def __radd__(self, text: str) -> str:
        return text + str(self)


def with_native_tools(messages: list[Json], form: ToolFormat) -> list[Json]:
    """For a template that shows tools by itself."""

    def call_id(given: str) -> str:
        fits = not form.id_length or (len(given) == form.id_length and given.isalnum())
        return given if fits else hashlib.sha256(given.encode()).hexdigest()[: form.id_length]

    def adapted(call: Json) -> Json:
        if isinstance(arguments := call["function"]["arguments"], dict):
            call = call | {"function": call["function"] | {"arguments": _Arguments(arguments)}}
        return call | {"id": call_id(call["id"])}

    result = []
    for message in _with_ids(messages):
        if calls := message.get("tool_calls"):
            message = message | {"tool_calls": [adapted(call) for call in calls]}
            # gpt-oss's template has another name for reasoning, and refuses it beside content.
            if "reasoning_content" in message and not message["content"]:
                message["thinking"] = message["reasoning_content"]
        elif message["role"] == "tool":
            message = message | {"tool_call_id": call_id(message["tool_call_id"])}
        result.append(message)
    return result


def _with_ids(messages: list[Json]) -> Iterator[Json]:
    """Ollama's clients send no ids, by which templates pair a result with its call."""
    unanswered: list[Json] = []
    for index, message in enumerate(messages):
        if calls := message.get("tool_calls"):
            calls = [c | {"id": c["id"] or f"call_{index}_{n}"} for n, c in enumerate(calls)]
            message, unanswered = message | {"tool_calls": calls}, calls[:_MAX_PAIRED]
        elif message["role"] == "tool" and "tool_call_id" not in message:
            named = (each for each in unanswered if each["function"]["name"] == message.get("name"))
            call = next(named, unanswered[0] if unanswered else {"id": ""})
            unanswered = [each for each in unanswered if each is not call]
            message = message | {"tool_call_id": call["id"]}
        yield message


def described(tools: list[Json]) -> list[Json]:
    """Several templates fail on a function with no description or no parameters."""
    blanks: Json = {"description": "", "parameters": {"type": "object", "properties": {}}}
    functions = (tool["function"] for tool in tools)
    return [
        tool | {"function": function | {k: function.get(k) or blank for k, blank in blanks.items()}}
        for tool, function in zip(tools, functions, strict=True)
    ]


def as_plain_chat(messages: list[Json], tools: list[Json], tool_format: str) -> list[Json]:
    """Writes tools, calls and results into ordinary messages, for a template that knows none."""
    form = FORMATS[tool_format]
    plain: list[Json] = []
    for index, message in enumerate(messages):
        role, parts = message["role"], [message["content"]]
        if calls := [call["function"] for call in message.get("tool_calls", ())]:
            parts.append(form.write([(call["name"], _as_object(call)) for call in calls]))
        if role == "tool":
            role, parts = "user", [_RESULTS.get(tool_format, _RESULT).format(message["content"])]
            if index and messages[index - 1]["role"] == "tool":
                parts.insert(0, plain.pop()["content"])  # Templates want the roles to alternate.
        plain.append({"role": role, "content": "\n".join(filter(None, parts))})
    if tools:
        listing = ("\n" if tool_format not in _OFFERS else ", ").join(
            dump(tool["function"]) for tool in tools
        )
        offer = _OFFERS.get(tool_format, _OFFER).format(
            listing=listing, example=form.write(_EXAMPLE)
        )
        system = [plain.pop(0)["content"]] if plain[0]["role"] == "system" else []
        plain.insert(0, {"role": "system", "content": "\n\n".join([*system, offer])})
    return plain


def _as_object(call: Json) -> Json:
    arguments = call["arguments"]
    return arguments if isinstance(arguments, dict) else {"arguments": arguments}


def simpler_chats(messages: list[Json]) -> Iterator[list[Json]]:
    """For a template that refuses the chat: first with one system message, and then with none."""
    if not (system := [each["content"] for each in messages if each["role"] == "system"]):
        return
    text, others = "\n\n".join(system), [each for each in messages if each["role"] != "system"]
    if len(system) > 1 or messages[0]["role"] != "system":
        yield [{"role": "system", "content": text}, *others]
    if others and others[0]["role"] == "user":
        yield [others[0] | {"content": f"{text}\n\n{others[0]['content']}"}, *others[1:]]
