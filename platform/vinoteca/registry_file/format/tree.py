"""Parses YAML into a tree that keeps lines, and keeps each scalar as it was written.

YAML would make `no` a boolean and `1.10` a number. Here, the expected type decides that later.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import yaml

from registry.errors import Rejected
from vinoteca.registry_file.format.mistakes import BadFile, quoted

MAX_BYTES = 4 << 20
# These count what YAML's aliases expand to, since a few lines can stand for a billion values.
MAX_VALUES, MAX_CHARACTERS, MAX_DEPTH = 300_000, 4 * MAX_BYTES, 30
_TAG = "tag:yaml.org,2002:"
_TAGS = ("str", "int", "float", "bool", "null", "timestamp", "value", "merge", "map", "seq")


class Node(NamedTuple):
    line: int  # In a mapping, the line of its key.
    value: "str | list[Node] | dict[str, Node] | None"
    plain: bool = False  # An unquoted scalar that YAML takes for something other than text.


def parse(path: Path) -> Node:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise Rejected(f"{path} is over {MAX_BYTES >> 20} MiB, the limit for a registry file.")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = len((content[: error.start] + b".").splitlines())
        raise BadFile(path, [(line, "This is not UTF-8 text. Save the file as UTF-8.")]) from None
    loader = None
    try:
        loader = yaml.SafeLoader(text)  # The loader in C would crash on very deep nesting.
        root = loader.get_single_node()
        return _Builder(path).build(root, 0) if root else Node(1, None)
    except yaml.reader.ReaderError as error:
        line, fault = text.count("\n", 0, error.position) + 1, "It holds a control character."
    except yaml.MarkedYAMLError as error:
        line, fault = _syntax_error(error)
        if "\xa0" in text:  # Text that is copied from a web page often has them.
            first = text.count("\n", 0, text.index("\xa0")) + 1
            fault += (
                f" Line {first} has a non-breaking space, which YAML does not take for a space."
            )
    except (RecursionError, ValueError, OverflowError) as error:
        line = loader.get_mark().line + 1 if loader else 1
        deep = isinstance(error, RecursionError)
        fault = "It is nested too deeply." if deep else "An escape stands for no character."
    raise BadFile(path, [(line, f"This is not valid YAML. {fault}")])


def _syntax_error(error: yaml.MarkedYAMLError) -> tuple[int, str]:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    fault = ", ".join(filter(None, (error.context, error.problem)))[:300]
    fault = f"{fault[0].upper()}{fault[1:]}."
    if "'\\t'" in fault:
        fault = "Indent with spaces, not tabs."
    elif error.context_mark and error.context_mark.line + 1 != line:
        fault += f" The cause may be on line {error.context_mark.line + 1}."
    return line, fault


class _Builder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = self._characters = 0

    def build(self, node: yaml.Node, depth: int) -> Node:
        line, tag = node.start_mark.line + 1, node.tag.removeprefix(_TAG)
        self._values += 1
        self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise self._bad(node, "The file holds too much, once its * references are expanded.")
        if depth > MAX_DEPTH:
            raise self._bad(node, "This is nested too deeply, or refers to itself.")
        if tag not in _TAGS:
            raise self._bad(node, f"The YAML tag {quoted(tag)} means nothing here. Remove it.")
        if isinstance(node, yaml.MappingNode):
            return Node(line, self._mapping(node, depth))
        if isinstance(node, yaml.SequenceNode):
            return Node(line, [self.build(each, depth + 1) for each in node.value])
        if re.search("[\0\ud800-\udfff]", node.value):
            raise self._bad(node, "It holds a NUL or half a character, which cannot be stored.")
        return Node(line, None) if tag == "null" else Node(line, node.value, tag != "str")

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._bad(key, "A key must be a name or a number.")
            line, built = self.build(key, depth).line, self.build(value, depth + 1)
            if key.tag == f"{_TAG}merge":
                for other in built.value if isinstance(built.value, list) else [built]:
                    if not isinstance(other.value, dict):
                        raise self._bad(key, "<< takes a mapping, or a list of them.")
                    merged = other.value | merged
            elif key.value in own:
                first = own[key.value].line
                raise self._bad(key, f"{quoted(key.value)} is given on line {first} already.")
            else:
                own[key.value] = built._replace(line=line)
        return merged | own

    def _bad(self, node: yaml.Node, text: str) -> BadFile:
        return BadFile(self._path, [(node.start_mark.line + 1, text)])
