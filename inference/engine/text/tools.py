"""The formats in which models write tool calls."""

import json
from typing import NamedTuple

from inference.engine.text.types import Json


class ToolFormat(NamedTuple):
    openers: tuple[str, ...]  # What a call begins with.
    before: str  # What stands before and after the call's JSON object.
    after: str
    arguments: str  # The JSON key that holds the arguments.
    parallel: bool

    def head(self, name: str) -> str:
        return f'{self.before}{{"name": {_dump(name)}, "{self.arguments}": '

    def heads(self, name: str) -> list[str]:
        """How a call of `name` may begin: a text for each opener."""
        usual = self.head(name)
        return [usual, *(f"{opener}, {usual[1:]}" for opener in self.openers[1:])]

    @property
    def tail(self) -> str:
        return f"}}{self.after}"


FORMATS = {
    "hermes3": ToolFormat(("<tool_call>",), "<tool_call>\n", "\n</tool_call>", "arguments", True),
    # Llama 3's template refuses a history with two calls in one message.
    "llama3": ToolFormat(('{"name"', '{"type": "function"'), "", "", "parameters", False),
}


def as_plain_chat(messages: list[Json], tools: list[Json], tool_format: str) -> list[Json]:
    """Writes tools, calls and results into ordinary messages, for a template that knows none."""
    form = FORMATS[tool_format]
    plain: list[Json] = []
    for index, message in enumerate(messages):
        role, parts = message["role"], [message["content"]]
        for call in message.get("tool_calls", ()):
            function = call["function"]
            parts.append(f"{form.head(function['name'])}{_dump(function['arguments'])}{form.tail}")
        if role == "tool":
            role, parts = "user", [f"<tool_response>\n{message['content']}\n</tool_response>"]
            if index and messages[index - 1]["role"] == "tool":
                parts.insert(0, plain.pop()["content"])  # Templates want the roles to alternate.
        plain.append({"role": role, "content": "\n".join(filter(None, parts))})
    if tools:
        listing = "\n".join(_dump(tool["function"]) for tool in tools)
        offer = (
            f"You can call these functions:\n{listing}\n\nTo call one, answer in this form:\n"
            f'{form.head("NAME")}{{"PARAMETER": VALUE}}{form.tail}'
        )
        system = [plain.pop(0)["content"]] if plain[0]["role"] == "system" else []
        plain.insert(0, {"role": "system", "content": "\n\n".join([*system, offer])})
    return plain


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
