"""The parameters of an inference request, shared by REST, gRPC and the library."""

from collections.abc import Mapping
from typing import Annotated

import msgspec

from inference.engine.errors import BadRequest
from inference.engine.execution.steps import Step

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Parameters(msgspec.Struct):
    """Unknown parameters are ignored, since clients add their own, such as `priority`."""

    binary_data_output: bool = False
    timeout: Count = 0  # Microseconds, as Triton has it.
    sequence_id: Annotated[int, msgspec.Meta(ge=0)] | str | None = None
    sequence_start: bool = False
    sequence_end: bool = False

    def step(self) -> Step | None:
        identity = self.sequence_id or 0
        if isinstance(identity, int) and identity >= 2**64:
            raise BadRequest("The parameter sequence_id must fit UINT64, or be a string.")
        flags = self.sequence_start, self.sequence_end
        step = Step(identity.encode() if isinstance(identity, str) else identity, *flags)
        return step if any(step) else None


def read_parameters(given: Mapping[str, object]) -> tuple[float | None, Step | None]:
    """Returns the request's timeout in seconds, and its step in a sequence."""
    try:
        parameters = msgspec.convert(given, Parameters)
        return parameters.timeout / 1e6 or None, parameters.step()
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadRequest(f"A request parameter is not valid: {error}.") from None


def unsupported(parameter: str) -> BadRequest:
    return BadRequest(f"The parameter {parameter} is not supported.")
