"""Takes a tensor request of any protocol through the data plane: decode, run and encode."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Collection, Coroutine, Mapping
from contextvars import copy_context
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from inference.dataplane import capabilities
from inference.dataplane.plane import DataPlane
from inference.dataplane.records import REST, RequestRecord
from inference.engine import quotas
from inference.engine.datatypes import Tensor
from inference.engine.execution.slot import Outputs
from inference.engine.execution.steps import Step
from inference.engine.execution.validation import not_stateful, select_outputs
from inference.engine.interfaces import KeepsSequences, Loaded, TakesTensors
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.engine.media.encoded import TEXT_SUFFIX, decode_text_output
from registry.contract.specs import Signature, Spec

R = TypeVar("R")

_INLINE_OUTPUT_BYTES = 1 << 15  # Encoding this much takes about a millisecond.
_COUNTED_OUTPUT_BYTES = 1 << 18  # Smaller outputs are not worth wasting a finished inference for.


class InferRequest(msgspec.Struct):
    """What a request asks of a model."""

    tensors: dict[str, Tensor]
    outputs: Collection[str] = ()  # Empty means all outputs.
    timeout: float | None = None
    step: Step | None = None  # The sequence id and flags, if they were sent as parameters.


class Exchange(ABC, Generic[R]):
    """A protocol's adapter for one request: it decodes the request and encodes the reply.

    `decode` and `encode` may run on a thread. The other methods' defaults suit a caller that
    already has the whole request, and that disconnects by cancelling the task.
    """

    __slots__ = ()

    API: ClassVar[str]  # These three are the request's labels in the metrics.
    METHOD: ClassVar[str]
    INTERFACE: ClassVar[str] = REST
    headers: Mapping[bytes, bytes]  # They carry the API key. The names are in lower case.

    async def receive(self, limit: int) -> None:
        """Reads the request's body. This is called only after the access check."""

    def slow_to_decode(self, signature: Signature) -> bool:
        """Whether to decode on a thread, so that the event loop is not blocked."""
        return False

    def slow_to_encode(self) -> bool:
        """Whether to encode on a thread even if the outputs are small."""
        return False

    @abstractmethod
    def decode(self, signature: Signature) -> InferRequest: ...

    @abstractmethod
    def encode(self, spec: Spec, outputs: dict[str, Tensor]) -> R: ...

    async def wait(self, loading: Coroutine[Any, Any, Loaded]) -> Loaded:
        """Waits for a model to load. Raises `HungUp` if the client disconnects first."""
        return await loading

    def watch(self, future: asyncio.Future[Outputs]) -> None:
        """Starts watching for a disconnect, which fails the future with `HungUp`."""

    def unwatch(self, future: asyncio.Future[Outputs]) -> None:
        """Stops watching, once the model has answered."""


async def infer(plane: DataPlane, exchange: Exchange[R], name: str, selector: VersionSelector) -> R:
    grant = plane.admit(exchange, name)
    record = RequestRecord(exchange.API, exchange.METHOD, exchange.INTERFACE, name, selector, grant)
    try:
        await exchange.receive(plane.max_request_bytes)
        servable = plane.find_loaded(record) or await exchange.wait(plane.load(record))
        if not isinstance(servable, TakesTensors):
            raise capabilities.wrong_kind(servable)
        spec, signature = servable.spec, servable.signature
        if exchange.slow_to_decode(signature):
            decoded = await asyncio.to_thread(exchange.decode, signature)
        else:
            decoded = exchange.decode(signature)
        record.request = decoded
        chosen = select_outputs(signature, decoded.outputs)

        if decoded.step is None:
            future = servable.submit(decoded.tensors, decoded.timeout)
        elif isinstance(servable, KeepsSequences):
            future = servable.submit(decoded.tensors, decoded.timeout, decoded.step)
        else:
            raise not_stateful("The parameter sequence_id, sequence_start or sequence_end")
        exchange.watch(future)
        results = await future
        exchange.unwatch(future)

        outputs, size = {}, 0
        for output, position in chosen.items():
            tensor = results[position]
            size += tensor.nbytes
            if output.endswith(TEXT_SUFFIX):
                tensor = await _as_text(output, tensor)
            if tensor.dtype.hasobject and size <= _INLINE_OUTPUT_BYTES:
                size += sum(map(len, tensor.flat))
            outputs[output] = tensor
        if size <= _INLINE_OUTPUT_BYTES and not exchange.slow_to_encode():
            reply = exchange.encode(spec, outputs)
        else:
            # A sequence's step has already changed its state, so its answer cannot be refused.
            if size > _COUNTED_OUTPUT_BYTES and not isinstance(servable, KeepsSequences):
                quotas.count(size)
            reply = await asyncio.to_thread(exchange.encode, spec, outputs)
    except (Exception, asyncio.CancelledError) as error:
        plane.finish(record, error)
        raise
    record.outputs = outputs
    plane.finish(record)
    return reply


def infer_on_caller_thread(
    plane: DataPlane, exchange: Exchange[R], name: str, selector: VersionSelector
) -> R | None:
    """Runs a request on the calling thread, for a caller in this process, who needs no key.

    Returns None if the model is busy or not loaded, or the request has a timeout or belongs to a
    sequence. Call `infer` then.
    """
    if not plane.tracer:
        return _infer_here(plane, exchange, name, selector)
    context = copy_context()  # The request's timeline must not stay behind in the caller's context.
    context.run(plane.tracer.begin, exchange.headers)
    return context.run(_infer_here, plane, exchange, name, selector)


def _infer_here(
    plane: DataPlane, exchange: Exchange[R], name: str, selector: VersionSelector
) -> R | None:
    record = RequestRecord(exchange.API, exchange.METHOD, exchange.INTERFACE, name, selector, None)
    try:
        servable = plane.find_loaded(record)
        if not isinstance(servable, TakesTensors):
            return None
        record.request = decoded = exchange.decode(servable.signature)
        chosen = select_outputs(servable.signature, decoded.outputs)
        if (
            decoded.step
            or decoded.timeout
            or (results := servable.run_on_caller_thread(decoded.tensors)) is None
        ):
            return None
        outputs = {output: decode_text_output(output, results[at]) for output, at in chosen.items()}
        reply = exchange.encode(servable.spec, outputs)
    except Exception as error:
        plane.finish(record, error)
        raise
    record.outputs = outputs
    plane.finish(record)
    return reply


async def _as_text(name: str, tensor: Tensor) -> Tensor:
    if tensor.nbytes <= _INLINE_OUTPUT_BYTES:
        return decode_text_output(name, tensor)
    return await asyncio.to_thread(decode_text_output, name, tensor)
