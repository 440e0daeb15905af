"""The one way in for a tensor request: access, lookup, threads and counting. It knows no wire."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Coroutine, Mapping
from random import random
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from inference.dataplane import capabilities
from inference.dataplane.metrics.reading import REST, Call
from inference.dataplane.plane import DataPlane
from inference.engine.datatypes import Tensor
from inference.engine.errors import NoResult
from inference.engine.execution.servable import Servable
from inference.engine.execution.slot import Outputs
from inference.engine.execution.validation import not_stateful, select_outputs
from inference.engine.lifecycle.catalogue import Loaded, VersionSelector
from inference.engine.media.encoded import TEXT_SUFFIX, as_given_out
from inference.kinds.generation.generator import Generator
from inference.kinds.stateful.sequences import Step
from inference.kinds.stateful.stateful import Stateful
from inference.protocols.http import HungUp
from registry.contract import scopes
from registry.contract.specs import Signature, Spec

R = TypeVar("R")

_INLINE_OUTPUT_BYTES = 1 << 15  # Encoding so much takes about a millisecond.


class InferRequest(msgspec.Struct):
    """What a request asks of a model."""

    tensors: dict[str, Tensor]
    outputs: Collection[str] = ()  # Empty for all.
    timeout: float | None = None
    step: Step | None = None  # Where it came in parameters, and not in special inputs.


class Exchange(ABC, Generic[R]):
    """One request and its reply, in a protocol's own terms. `decode` and `encode` may run on a
    thread. The defaults suit a caller that has its request whole, and leaves by cancelling."""

    __slots__ = ()

    API: ClassVar[str]  # These three label it in the metrics.
    METHOD: ClassVar[str]
    INTERFACE: ClassVar[str] = REST
    headers: Mapping[bytes, bytes]  # For the key. The names are in lower case.

    async def receive(self, limit: int) -> None:
        """Called only once the caller has been let in."""

    def slow_to_decode(self, signature: Signature) -> bool:
        return False

    def slow_to_encode(self) -> bool:
        """Even where the outputs are small."""
        return False

    @abstractmethod
    def decode(self, signature: Signature) -> InferRequest: ...

    @abstractmethod
    def encode(self, spec: Spec, outputs: dict[str, Tensor]) -> R: ...

    async def wait(self, loading: Coroutine[Any, Any, Loaded]) -> Loaded:
        """May raise `HungUp`."""
        return await loading

    def watch(self, future: asyncio.Future[Outputs]) -> None:
        """May end the future with `HungUp`."""

    def unwatch(self, future: asyncio.Future[Outputs]) -> None:
        """The model has answered."""


async def infer(plane: DataPlane, exchange: Exchange[R], name: str, selector: VersionSelector) -> R:
    if grant := plane.authorizer.check(exchange, scopes.CAN_INFER, name):
        plane.admit(grant)
    started, served, draw, pool = time.monotonic(), 0, random(), plane.pool
    try:
        await exchange.receive(plane.max_request_bytes)
        servable = pool.find_loaded(name, selector, draw) or await exchange.wait(
            pool.obtain(name, selector, draw)
        )
        spec = servable.spec
        served = spec.version
        if isinstance(servable, Generator):
            raise capabilities.wrong_kind(servable)
        signature = servable.signature
        if exchange.slow_to_decode(signature):
            decoded = await asyncio.to_thread(exchange.decode, signature)
        else:
            decoded = exchange.decode(signature)
        chosen = select_outputs(signature, decoded.outputs)

        if decoded.step is None:
            future = servable.submit(decoded.tensors, decoded.timeout)
        elif isinstance(servable, Stateful):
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
            reply = await asyncio.to_thread(exchange.encode, spec, outputs)
    except NoResult:  # Nothing went wrong: there was nothing to find.
        plane.metrics.succeeded(_call(exchange, name, served), started)
        raise
    except (Exception, asyncio.CancelledError) as error:
        left = isinstance(error, HungUp | asyncio.CancelledError)
        plane.metrics.failed(_call(exchange, name, served), hung_up=left)
        raise
    plane.metrics.succeeded(
        (exchange.API, exchange.METHOD, name, served, exchange.INTERFACE), started
    )
    return reply


def infer_here(
    plane: DataPlane, exchange: Exchange[R], name: str, selector: VersionSelector
) -> R | None:
    """For a caller in this process, who needs no key and lends its own thread. It covers a plain
    request that finds a free slot. For any other it returns None, and `infer` has to be called."""
    started, served = time.monotonic(), 0
    try:
        servable = plane.pool.find_loaded(name, selector, random())
        if not isinstance(servable, Servable):
            return None
        signature, served = servable.signature, servable.spec.version
        decoded = exchange.decode(signature)
        chosen = select_outputs(signature, decoded.outputs)
        if (
            decoded.step
            or decoded.timeout
            or (results := servable.run_here(decoded.tensors)) is None
        ):
            return None
        outputs = {output: as_given_out(output, results[at]) for output, at in chosen.items()}
        reply = exchange.encode(servable.spec, outputs)
    except Exception:
        plane.metrics.failed(_call(exchange, name, served))
        raise
    plane.metrics.succeeded(_call(exchange, name, served), started)
    return reply


def _call(exchange: Exchange[R], name: str, version: int) -> Call:
    return exchange.API, exchange.METHOD, name, version, exchange.INTERFACE


async def _as_text(name: str, tensor: Tensor) -> Tensor:
    if tensor.nbytes <= _INLINE_OUTPUT_BYTES:
        return as_given_out(name, tensor)
    return await asyncio.to_thread(as_given_out, name, tensor)
