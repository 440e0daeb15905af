"""Parses graph.pbtxt with protobuf, against just as much of MediaPipe's schema as we read."""

import re
from functools import cache
from typing import Any

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory, text_format

from registry.errors import Rejected
from registry.ovms.graph.options import CALCULATORS, Calculator

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    str: _Field.TYPE_STRING,
    int: _Field.TYPE_UINT64,
    bool: _Field.TYPE_BOOL,
    float: _Field.TYPE_FLOAT,
}
_ALLOW_UNKNOWN_FIELDS = {"Outline", "OutlineNode", "Graph", "Node", "Unread"}
_UNKNOWN = re.compile(r'Message type "mediapipe\.\w+" has no field named "(.*)"\.')


def calculators(text: str) -> list[str]:
    """The name of each node's calculator."""
    return [node.calculator for node in _parse(text, "Outline").node]


def options(text: str, calculator: Calculator) -> dict[str, Any]:
    """The options that the graph's only node sets. An enum's value is given by name."""
    (node,) = _parse(text, "Graph").node
    found = _message(calculator.message)
    extension = _pool().FindExtensionByName(f"mediapipe.{calculator.message}.ext")
    found.MergeFrom(node.options.Extensions[extension])
    for packed in node.node_options:
        if packed.Is(found.DESCRIPTOR):
            found.MergeFromString(packed.value)
    return {
        field.name: field.enum_type.values_by_number[value].name if field.enum_type else value
        for field, value in found.ListFields()
    }


class _Parser(text_format._Parser):
    """Skips unknown fields only in some messages. The library skips them in all or in none."""

    def _MergeField(self, tokenizer: Any, message: Any) -> None:
        self.allow_unknown_field = message.DESCRIPTOR.name in _ALLOW_UNKNOWN_FIELDS
        if message.DESCRIPTOR.name == "Any" and not tokenizer.LookingAt("["):
            # Binary options would be read with our field numbers, which differ from MediaPipe's.
            raise tokenizer.ParseError("Expected options as text, in [type.googleapis.com/…] { }.")
        try:
            super()._MergeField(tokenizer, message)
        except text_format.ParseError as error:
            if error.GetLine() is None:
                raise tokenizer.ParseError(str(error)) from None
            raise


def _parse(text: str, name: str) -> Any:
    lines = text.removeprefix("\ufeff").split("\n")
    try:
        return _Parser(descriptor_pool=_pool()).ParseLines(lines, _message(name))
    except RecursionError:
        raise Rejected("The graph is nested too deeply to be read.") from None
    except text_format.ParseError as error:
        line, column = error.GetLine(), error.GetColumn()
        # The message starts with the position, and often quotes the whole line.
        reason = str(error).partition(" : ")[2].removeprefix(f"'{lines[line - 1]}': ").strip()
        if unknown := _UNKNOWN.fullmatch(reason):
            reason = f"'{unknown[1]}' is not a known option. Correct its spelling, or remove it."
        raise Rejected(f"Line {line}, column {column} of the graph: {reason[:300]}") from None


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"mediapipe.{name}"))()


@cache
def _pool() -> Any:
    """Field numbers are arbitrary, since only text is ever read."""
    file = descriptor_pb2.FileDescriptorProto(
        name="graph.proto", package="mediapipe", dependency=[any_pb2.DESCRIPTOR.name]
    )
    _declare(file, "Unread", {})
    _declare(file, "OutlineNode", {"calculator": str})
    _declare(file, "Outline", {"node": ["OutlineNode"]})
    _declare(file, "CalculatorOptions", {}).extension_range.add(start=1, end=100)
    _declare(
        file, "Node", {"options": "CalculatorOptions", "node_options": [".google.protobuf.Any"]}
    )
    _declare(file, "Graph", {"node": ["Node"]})
    for number, calculator in enumerate(CALCULATORS.values(), 1):
        _declare(file, calculator.message, calculator.options).extension.add(
            name="ext", number=number, extendee="CalculatorOptions", type_name=calculator.message
        )
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(any_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    return pool


def _declare(file: Any, name: str, fields: dict[str, Any]) -> Any:
    """A field is a Python type, an enum's values, a message's name, or that name in a list."""
    message = file.message_type.add(name=name)
    for number, (key, kind) in enumerate(fields.items(), 1):
        field = message.field.add(name=key, number=number, label=_Field.LABEL_OPTIONAL)
        if isinstance(kind, tuple):
            enum = message.enum_type.add(name=key.upper())
            for index, value in enumerate(kind):
                enum.value.add(name=value, number=index)
            field.type, field.type_name = _Field.TYPE_ENUM, enum.name
        elif isinstance(kind, list):
            field.label, field.type_name = _Field.LABEL_REPEATED, kind[0]
        elif kind in _SCALARS:
            field.type = _SCALARS[kind]
        else:
            field.type_name = "Unread" if kind is dict else kind
    return message
