"""How a request says which sequence it belongs to."""

from collections.abc import Mapping
from typing import NamedTuple

from inference.engine.datatypes import Tensor
from inference.engine.errors import InvalidInput

ID, CONTROL = "sequence_id", "sequence_control_input"
SPECIAL_INPUTS = {ID: "UINT64", CONTROL: "UINT32"}
_START, _END = 1, 2

SequenceId = int | bytes  # 0 and b"" mean that no id was given.


class Step(NamedTuple):
    """A request's place in its sequence."""

    id: SequenceId = 0
    start: bool = False
    end: bool = False

    @classmethod
    def of(cls, tensors: Mapping[str, Tensor]) -> "Step":
        """Reads OpenVINO Model Server's special inputs."""
        identity, control = (_single(name, tensors.get(name)) for name in (ID, CONTROL))
        if control not in (0, _START, _END):
            raise InvalidInput(f"Input '{CONTROL}' must be 1 to start, 0 to continue or 2 to end.")
        return cls(identity, control == _START, control == _END)


def _single(name: str, tensor: Tensor | None) -> SequenceId:
    if tensor is None:
        return 0
    value = tensor.item() if tensor.size == 1 else None
    if (type(value) is int and value >= 0) or isinstance(value, bytes):
        return value
    raise InvalidInput(f"Input '{name}' must be one {SPECIAL_INPUTS[name]}, in the shape [1].")
