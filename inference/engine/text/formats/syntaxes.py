"""Reads and writes arguments that are not JSON. A reader raises ValueError if it finds no call."""

import ast
import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from inference.engine.text.formats.parameters import Parameter
from inference.engine.text.types import Json

Calls = list[tuple[str, Json]]
Schemas = Mapping[str, Json]  # The parameters of each function, by its name.

_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_GEMMA_QUOTE = '<|"|>'
_GEMMA_TOKEN = re.compile(
    r'<\|"\|>(?P<text>.*?)<\|"\|>|"(?:[^"\\]|\\.)*"'
    r'|(?P<word>[^\s,:{}\[\]"<]+(?: +[^\s,:{}\[\]"<]+)*)'
    r"(?P<colon>\s*:)?",
    re.S,
)


class Syntax(NamedTuple):
    read: Callable[[str, Schemas], Calls]  # Takes the text from the opener to the terminator.
    terminator: str
    key: str  # What stands before a value. KEY stands for its name.
    end: str = ""  # What stands after a value.
    separator: str = ""
    quote: str | None = None  # What encloses a text, which then has no escapes. None is JSON's way.

    def write(self, arguments: Json) -> str:
        members = (self.begin(key) + self.value(each) + self.end for key, each in arguments.items())
        return self.separator.join(members)

    def begin(self, key: str) -> str:
        return self.key.replace("KEY", key)

    def value(self, value: object) -> str:
        if isinstance(value, str) and self.quote is not None:
            return self.quote + value + self.quote
        return dump(value)


def dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def xml(function: str, parameter: str, naming: str, padding: str, after: str) -> Syntax:
    """For `<function NAME><parameter KEY>VALUE</parameter></function>`, with the given tags."""
    key, end = f"<{parameter}{naming}{padding}", f"{padding}</{parameter}>{after}"
    read = partial(_read_xml, function, parameter, padding)
    return Syntax(read, f"</{function}>", key, end, quote="")


def _read_xml(function: str, parameter: str, padding: str, text: str, schemas: Schemas) -> Calls:
    named = r"""(?:=|\s+name=)["']?([^"'<>]+)["']?>"""
    if not (head := re.match(rf"(?:<[\w:]+>)?\s*<{function}{named}", text)):
        raise ValueError
    name, arguments, position = head[1].strip(), {}, head.end()
    member = re.compile(rf"\s*<{parameter}{named}(.*?)</{parameter}>", re.S)
    while found := member.match(text, position):
        key, value, position = found[1].strip(), found[2], found.end()
        value = value.removeprefix(padding).removesuffix(padding)
        if escaped := re.fullmatch(r"<!\[CDATA\[(.*)\]\]>", value, re.S):
            value = escaped[1]
        arguments[key] = _typed(value, Parameter(schemas.get(name, {}), key))
    if text[position:].strip():
        raise ValueError
    return [(name, arguments)]


def _typed(text: str, parameter: Parameter) -> Any:
    """XML does not tell the number 1 from the text "1", so the schema decides."""
    if text in parameter.choices:
        return text
    if text.strip() in ("null", "None") and parameter.allows("null"):
        return None
    if parameter.takes_any_text:
        return text
    try:
        value = _value(text.strip())
    except (ValueError, SyntaxError, TypeError):
        return text
    return text if parameter.only_text and not isinstance(value, str) else value


def _value(text: str) -> Any:
    """Templates print earlier arguments as JSON or as Python, and models imitate both."""
    try:
        value = json.loads(text)
    except ValueError:
        value = _literal(ast.parse(text, mode="eval").body)
    dump(value)  # Refuses what JSON cannot hold, such as NaN or a set.
    return value


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Name() if node.id.lower() in _CONSTANTS:
            return _CONSTANTS[node.id.lower()]
        case ast.List() | ast.Tuple():
            return [_literal(each) for each in node.elts]
        case ast.Dict() if all(node.keys):
            pairs = zip(node.keys, node.values, strict=True)
            return {_literal(key): _literal(value) for key, value in pairs if key}
    return ast.literal_eval(node)


def _read_python(text: str, _schemas: Schemas) -> Calls:
    """Python's parser reads only the values, since names such as `from` or `a-b` are not Python."""
    rest = text.partition("|>")[2].strip().removeprefix("[").removesuffix("]")
    calls: Calls = []
    while head := re.match(r"[\s,]*([\w.:-]+)\(", rest):
        rest, arguments = rest[head.end() :], {}
        while key := re.match(r"[\s,]*([^\s=,()]+)\s*=\s*", rest):
            end = _python_value_end(rest, key.end())
            # Models write line breaks inside quotes, which Python does not allow.
            source = re.sub(_PYTHON_STRING, _one_line, rest[key.end() : end])
            arguments[key[1]], rest = _value(source.strip()), rest[end:]
        if not (closing := re.match(r"[\s,]*\)", rest)):
            raise ValueError
        calls.append((head[1], arguments))
        rest = rest[closing.end() :]
    if rest.strip() or not calls:
        raise ValueError
    return calls


_PYTHON_STRING = r"""(?s:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""


def _one_line(string: re.Match[str]) -> str:
    return string[0].replace("\n", "\\n").replace("\r", "\\r")


def _python_value_end(text: str, start: int) -> int:
    depth = 0
    for token in re.compile(rf"{_PYTHON_STRING}|[\[\](){{}},]").finditer(text, start):
        if not depth and token[0] in ",)":
            return token.start()
        depth += (token[0] in "[({") - (token[0] in "])}")
    raise ValueError


def _read_gemma(text: str, _schemas: Schemas) -> Calls:
    """Gemma's arguments become JSON once their keys and texts have JSON's quotes."""
    rest, calls = text.removeprefix("<|tool_call>"), []
    while head := re.match(r"\s*call:([\w.:-]+)(?=\{)", rest):
        end = _gemma_object_end(rest, head.end())
        calls.append((head[1], json.loads(_GEMMA_TOKEN.sub(_quoted, rest[head.end() : end]))))
        rest = rest[end:]
    if rest.strip() or not calls:
        raise ValueError
    return calls


def _gemma_object_end(text: str, start: int) -> int:
    depth = 0
    for token in re.compile(f"{_GEMMA_TOKEN.pattern}|[{{}}]", re.S).finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return token.end()
    raise ValueError


def _quoted(token: re.Match[str]) -> str:
    if token["text"] is not None:
        return dump(token["text"])
    if token["colon"]:
        return f"{dump(token['word'])}:"
    word = (token["word"] or "").lower()
    return dump(_CONSTANTS[word]) if word in _CONSTANTS else token[0]


PYTHON = Syntax(_read_python, "<|tool_call_end|>", "KEY=", separator=", ")
GEMMA = Syntax(_read_gemma, "<tool_call|>", "KEY:", separator=",", quote=_GEMMA_QUOTE)
