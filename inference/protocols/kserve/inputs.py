"""What an input's name, datatype and shape must satisfy before its values are read."""

import math
from collections.abc import Container

from inference.engine.datatypes import DTYPES
from inference.engine.errors import InvalidInput, TooLarge
from inference.engine.execution import steps
from inference.engine.media.encoded import takes_bytes
from registry.contract.limits import JSON_VALUES, TENSOR_ELEMENTS, Limit
from registry.contract.specs import Signature

# An empty tensor has no bytes, however large its other dimensions are, but a model may allocate
# memory by those dimensions.
MAX_EMPTY_EXTENT = 1 << 20


def check_input(
    name: str, datatype: str, shape: list[int], earlier: Container[str], signature: Signature
) -> None:
    if name in earlier:
        raise InvalidInput(f"Input '{name}' is given twice.")
    if datatype not in DTYPES:
        raise InvalidInput(
            f"Input '{name}' has datatype '{datatype}'; expected one of {', '.join(DTYPES)}."
        )
    # Each string is a Python object, like a value of JSON.
    check_elements(name, shape, JSON_VALUES if datatype == "BYTES" else TENSOR_ELEMENTS)
    if datatype == "BYTES":
        _check_strings(name, math.prod(shape), signature)
    if 0 in shape and math.prod(filter(None, shape)) > MAX_EMPTY_EXTENT:
        raise InvalidInput(f"Input '{name}' is empty, but its shape {shape} is too large.")


def check_elements(name: str, shape: list[int], limit: Limit = TENSOR_ELEMENTS) -> None:
    if math.prod(shape) > limit.value:
        raise TooLarge(
            f"Input '{name}' has shape {shape}: more elements than the limit of {limit}."
        )


def _check_strings(name: str, count: int, signature: Signature) -> None:
    """Strings are slow to decode, so a model that has no use for them refuses them beforehand."""
    specs = signature.inputs + signature.optional_inputs
    if not (any(map(takes_bytes, specs)) or (name, count) == (steps.ID, 1)):
        takes = ", ".join(f"'{spec.name}' {spec.datatype}" for spec in signature.inputs)
        raise InvalidInput(f"Input '{name}' has datatype BYTES; the model takes {takes}.")


def check_count(name: str, shape: list[int], count: int) -> None:
    if count != math.prod(shape):
        raise InvalidInput(
            f"Input '{name}' has {count} values, but its shape {shape} needs {math.prod(shape)}."
        )
