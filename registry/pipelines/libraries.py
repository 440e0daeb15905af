"""What a custom node's entry in the config file means."""

import re
from collections.abc import Mapping

from registry.contract.shapes import parse_shape
from registry.contract.specs import Signature, TensorSpec
from registry.errors import Rejected
from registry.pipelines.definition import Declared, Library

_DATATYPE = r"BOOL|U?INT(?:8|16|32|64)|FP(?:16|32|64)|BF16|BYTES"


def target_of(library: Library) -> tuple[str, str]:
    """A file or a module, and the callable's name in it."""
    home, _, attribute = library.base_path.rpartition(":")
    if not (attribute.isidentifier() and re.fullmatch(r".+\.py|\w+(?:\.\w+)*", home)):
        raise Rejected(
            f"The library '{library.name}' is {library.base_path}, and C++ node libraries are not "
            "loaded. Write the node as a Python function, and name it as nodes.py:function; "
            "docs/pipelines.md shows how."
        )
    return home, attribute


def declared_signature(library: Library) -> Signature:
    target_of(library)
    if not (library.inputs and library.outputs):
        raise Rejected(
            f"The library '{library.name}' must declare its inputs and its outputs, each as in "
            '{"text": {"datatype": "BYTES", "shape": "(-1)"}}.'
        )
    try:
        return Signature(_specs(library.inputs), _specs(library.outputs))
    except ValueError as error:
        raise Rejected(f"In the library '{library.name}', {error}") from None


def _specs(tensors: Mapping[str, Declared]) -> tuple[TensorSpec, ...]:
    specs = []
    for name, tensor in tensors.items():
        if not re.fullmatch(_DATATYPE, tensor.datatype):
            raise ValueError(f"'{tensor.datatype}' is not a datatype such as FP32, INT64 or BYTES.")
        if (shape := parse_shape(tensor.shape)) is None:
            raise ValueError(f"'{name}' needs a shape such as (-1,128), not auto.")
        specs.append(TensorSpec(name, tensor.datatype, shape))
    return tuple(specs)
