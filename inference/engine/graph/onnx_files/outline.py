"""An ONNX file's graph, without its weights. The numbers are those of fields in onnx.proto."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from inference.engine.graph.onnx_files.wire import Message
from registry.contract.shapes import ANY, Dimension, Shape

# ONNX's element types, indexed by their numbers. Types that KServe also has use KServe's names.
_ELEMENT_TYPES = (
    *("UNDEFINED", "FP32", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64", "BYTES", "BOOL"),
    *("FP16", "FP64", "UINT32", "UINT64", "COMPLEX64", "COMPLEX128", "BF16", "FLOAT8E4M3FN"),
    *("FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ", "UINT4", "INT4", "FLOAT4E2M1"),
    *("FLOAT8E8M0", "UINT2", "INT2", "FLOAT6E2M3", "FLOAT6E3M2"),
)
_CONTAINERS = {4: "a sequence", 5: "a map", 7: "opaque", 8: "a sparse tensor", 9: "optional"}
_WITH_GRAPHS = ("If", "Loop", "Scan", "SequenceMap")


class Value(NamedTuple):
    name: str
    datatype: str  # Empty if it is no plain tensor.
    shape: Shape | None = None
    container: str = ""  # What it is instead, as in "a sequence".


class Node(NamedTuple):
    operation: str  # With its domain, unless that is the default.
    message: Message

    @property
    def inputs(self) -> list[str]:
        return [each.as_text() for each in self.message.each(1)]

    @property
    def outputs(self) -> list[str]:
        return [each.as_text() for each in self.message.each(2)]

    def attribute(self, name: str) -> Message:
        found = (each for each in self.message.each(5) if each.text(1) == name)
        return next(found, Message(self.message.descriptor))


class Outline:
    def __init__(self, model: Message) -> None:
        self._model, self._graph = model, model.first(7)

    @property
    def producer(self) -> str:
        return self._model.text(2)

    def metadata(self) -> dict[str, str]:
        return {
            each.text(1): each.first(2).as_bytes(1 << 20).decode(errors="replace")
            for each in self._model.each(14)
        }

    def inputs(self) -> list[Value]:
        """Leaves out inputs that have a default value, which OpenVINO turns into constants."""
        weights = {each.name for each in self.weights()}
        return [each for each in map(_value, self._graph.each(11)) if each.name not in weights]

    def outputs(self) -> list[Value]:
        return list(map(_value, self._graph.each(12)))

    def inner_values(self) -> list[Value]:
        return list(map(_value, self._graph.each(13)))

    def weights(self) -> list[Value]:
        return [Value(each.text(8), _datatype(each.number(2))) for each in self._graph.each(5)]

    def nodes(self) -> Iterator[Node]:
        """Includes the nodes inside functions, branches and loops."""
        waiting = [*self._graph.each(1), *(n for f in self._model.each(25) for n in f.each(7))]
        for message in waiting:
            domain, name = message.text(7), message.text(4)
            operation = name if domain in ("", "ai.onnx") else f"{domain}.{name}"
            if operation in _WITH_GRAPHS:
                waiting += (node for each in message.each(5) for node in each.first(6).each(1))
            yield Node(operation, message)


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


@contextmanager
def opened(path: Path) -> Iterator[Outline]:
    with path.open("rb") as file:
        yield Outline(Message(file.fileno(), 0, os.fstat(file.fileno()).st_size))


def _value(info: Message) -> Value:
    name, kind = info.text(1), info.first(2)
    for field, container in _CONTAINERS.items():
        if kind.has(field):
            return Value(name, "", container=container)
    tensor = kind.first(1)
    sizes = [axis.number(1, default=-1) for axis in tensor.first(2).each(1)]
    # Exporters write an open size as a name, or as -1, which is read here without its sign.
    shape = tuple(Dimension(size, size) if 0 <= size < 2**63 else ANY for size in sizes)
    return Value(name, _datatype(tensor.number(1)), shape if tensor.has(2) else None)


def _datatype(number: int) -> str:
    return _ELEMENT_TYPES[number] if number < len(_ELEMENT_TYPES) else f"number {number}"
