"""What a replica and a stateful model's shared process say to each other."""

import msgspec
import numpy as np

from inference.engine.datatypes import DTYPES, NAMES, Tensor, strings
from inference.engine.execution.steps import Step
from inference.engine.isolation.messages import Failure
from registry.contract.specs import Signature


class Packed(msgspec.Struct, array_like=True):
    datatype: str
    shape: tuple[int, ...]
    data: bytes | list[bytes]

    @classmethod
    def of(cls, tensor: Tensor) -> "Packed":
        data = list(tensor.flat) if tensor.dtype.hasobject else tensor.tobytes()
        return cls(NAMES[tensor.dtype], tensor.shape, data)

    def tensor(self) -> Tensor:
        if isinstance(self.data, list):
            return strings(self.data).reshape(self.shape)
        return np.frombuffer(self.data, DTYPES[self.datatype]).reshape(self.shape)


class Started(msgspec.Struct, tag=True, array_like=True):
    signature: Signature
    device: str
    from_cache: bool


class Submit(msgspec.Struct, tag=True, array_like=True):
    id: int
    tensors: dict[str, Packed]
    max_seconds: float | None
    step: Step | None


class Cancel(msgspec.Struct, tag=True, array_like=True):
    id: int


class Result(msgspec.Struct, tag=True, array_like=True):
    id: int
    outputs: list[Packed]
    failure: Failure | None = None


class Fault(msgspec.Struct, tag=True, array_like=True):
    """The model process that isolates the graph has ended."""

    cause: str
    text: str
