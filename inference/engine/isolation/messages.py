"""What the server and a model process say to each other. Each message gets one reply."""

import msgspec

from inference.engine import errors
from inference.engine.execution.runner import Description
from registry.contract.specs import Spec


class Packed(msgspec.Struct, array_like=True):
    """A tensor. Its `data` is an offset into the shared memory, or else its strings."""

    datatype: str
    shape: tuple[int, ...]
    data: int | list[bytes]


class Tensors(msgspec.Struct, tag=True, array_like=True):
    """One request's inputs or outputs, with its sequence's state if the model is stateful."""

    values: list[Packed]
    state: dict[str, Packed] | None


class Failure(msgspec.Struct, tag=True, array_like=True):
    name: str  # Of a class in `errors`.
    message: str
    param: str | None = None

    @classmethod
    def of(cls, error: errors.ServingError) -> "Failure":
        return cls(type(error).__name__, str(error), getattr(error, "param", None))

    def error(self) -> errors.ServingError:
        error: errors.ServingError = getattr(errors, self.name, errors.ServingError)(self.message)
        if isinstance(error, errors.BadRequest):
            error.param = self.param
        return error


class Load(msgspec.Struct, tag=True, array_like=True):
    key: int
    spec: Spec


class Loaded(msgspec.Struct, tag=True, array_like=True):
    description: Description
    seconds: float


class Unload(msgspec.Struct, tag=True, array_like=True):
    key: int


class Run(msgspec.Struct, tag=True, array_like=True):
    key: int
    slot: int
    batch: list[Tensors]


Command = Load | Unload | Run
LoadReply = Loaded | Failure | None  # `Unload` gets None.
RunReply = list[Tensors | Failure]
