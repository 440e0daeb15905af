"""What the data plane knows about one inference request. Observers get it when the request ends."""

import asyncio
import time
from collections.abc import Callable, Mapping
from random import random
from typing import Protocol

import msgspec

from inference.engine.datatypes import Tensor
from inference.engine.errors import ServingError
from inference.engine.execution import timeline as timelines
from inference.engine.lifecycle.catalogue import VersionSelector
from registry.contract.specs import Grant

REST, GRPC, PYTHON = "REST", "gRPC", "Python"  # Values of the `interface` label.

TEXT_METHODS = UNARY, STREAM = "Unary", "Stream"
INFERENCE_METHODS = frozenset({"ModelInfer", "ModelInferStream", "Predict", *TEXT_METHODS})
UNVERSIONED_METHODS = frozenset({"ModelReady", "GetModelStatus"})

MAX_CAPTURED_BYTES = 4 << 20  # Of a request or a reply.
HUNG_UP = 499  # nginx's status for a request whose client left before the answer.


class HungUp(Exception):
    """The client has gone, so there is nobody to answer."""


class RequestRecord(msgspec.Struct, gc=False):
    api: str  # The first three are labels in the metrics.
    method: str
    interface: str
    name: str
    selector: VersionSelector
    grant: Grant | None  # None if the request needed no key.
    started: float = msgspec.field(default_factory=time.monotonic)
    draw: float = msgspec.field(default_factory=random)  # Picks a version from a traffic split.
    # None unless tracing is on. `DataPlane.admit` has begun it.
    timeline: timelines.Timeline | None = msgspec.field(default_factory=timelines.current.get)

    version: int = 0  # It stays 0 if the request does not reach a model.
    status: int = 200  # An HTTP status, whatever the protocol.
    error: str = ""
    error_code: str = ""
    prompt_tokens: int = 0
    generated_tokens: int = 0
    # Tensors may be views of the caller's memory, so an observer must copy those that it keeps.
    request: object = None  # The `InferRequest` or `ChatRequest`, once it is decoded.
    outputs: dict[str, Tensor] | None = None
    # For the other HTTP routes. A stream's reply is gathered only where bodies are captured.
    path: str = ""
    fields: dict[str, object] | None = None
    body_bytes: int = 0
    reply: bytes | bytearray | None = None

    def fail(self, error: BaseException) -> None:
        """The exception itself is not kept, since its traceback would keep the model in memory."""
        if isinstance(error, HungUp | asyncio.CancelledError):
            self.status = HUNG_UP
        else:
            known = error if isinstance(error, ServingError) else ServingError
            self.status, self.error_code, self.error = known.status, known.code, str(error)


# An observer must not block. It runs on the event loop, or in the caller of `Server.infer`.
Observer = Callable[[RequestRecord], None]


class Tracer(Protocol):
    def begin(self, headers: Mapping[bytes, bytes]) -> None:
        """Starts a timeline in the current task. Call it before making the request's record."""

    def finished(self, record: RequestRecord) -> None:
        """An observer."""
