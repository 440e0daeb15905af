"""One ModelStreamInfer call. Its requests run side by side, and each fails alone."""

import asyncio
from collections.abc import Hashable
from functools import partial

from tritonclient.grpc import service_pb2

from inference.dataplane import tensors
from inference.dataplane.plane import DataPlane
from inference.engine import quotas
from inference.engine.errors import NotReady, ServingError
from inference.engine.execution import steps
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols.grpc import requests, text
from inference.protocols.grpc.calls import (
    ERROR_CODE,
    LIMIT_MARGIN,
    Call,
    Received,
    as_serving_error,
    check_size,
    count_stream,
)
from inference.protocols.grpc.exchange import GrpcExchange
from inference.protocols.grpc.unary import language_model, target
from registry.contract import scopes
from registry.contract.limits import STALL_SECONDS
from registry.contract.specs import Spec

# With this much unanswered, we stop reading, and HTTP/2 flow control makes the client wait.
MAX_REQUESTS = 128
MAX_BYTES = 64 << 20

Task = asyncio.Task[None]
_BROKEN = (ConnectionError, TimeoutError)  # From a write.


class _StreamExchange(GrpcExchange):
    __slots__ = ()

    METHOD, FINAL = "ModelInferStream", True


async def infer(plane: DataPlane, stopping: asyncio.Future[None], call: Call) -> None:
    plane.authorizer.check(call, scopes.CAN_INFER)
    count_stream(quotas.STREAMS)
    await _Stream(plane, call).run(stopping)


class _Stream:
    """Tensor replies and errors keep their requests' order, as in Triton. Text is sent at once."""

    def __init__(self, plane: DataPlane, call: Call) -> None:
        self._plane, self._call = plane, call
        self._tasks = asyncio.TaskGroup()
        self._requests = self._bytes = 0
        self._has_room = asyncio.Event()
        self._writing = asyncio.Lock()
        self._last_reply: Task | None = None
        # Each sequence's latest request, while it runs.
        self._last_steps: dict[Hashable, Task] = {}

    async def run(self, stopping: asyncio.Future[None]) -> None:
        try:
            async with self._tasks:
                reading = self._tasks.create_task(self._read())
                await asyncio.wait([reading, stopping], return_when=asyncio.FIRST_COMPLETED)
                reading.cancel()
        except ExceptionGroup as errors:
            if isinstance(errors.exceptions[0], ServingError):  # A message could not be read.
                raise errors.exceptions[0] from None
            if errors.split(_BROKEN)[1]:
                raise
            raise NotReady("The stream is broken, or its client has stopped reading.") from None
        if reading.cancelled():
            raise NotReady("The server is stopping. Send again what has had no answer.")

    async def _read(self) -> None:
        limit = self._plane.max_request_bytes + LIMIT_MARGIN
        while (data := await self._call.read(limit)) is not None:
            task = await self._begin(data, holder := object())
            # The body's charge moves to the task, which is charged for the tensors and the reply.
            quotas.MEMORY.take_for_task(task, quotas.MEMORY.held_by(holder), force=True)
            quotas.MEMORY.give_back(holder)
            self._requests += 1
            self._bytes += len(data)
            task.add_done_callback(partial(self._release, len(data)))
            while self._requests >= MAX_REQUESTS or self._bytes >= MAX_BYTES:
                self._has_room.clear()
                await self._has_room.wait()

    def _release(self, size: int, _: Task) -> None:
        self._requests -= 1
        self._bytes -= size
        self._has_room.set()

    async def _begin(self, data: Received, holder: object) -> Task:
        start, request_id = self._tasks.create_task, ""
        try:
            check_size(len(data), self._plane.max_request_bytes)
            request = await requests.receive(data)
            request_id = request.message.id
            name, selector = target(request.message)
            if len(data) > quotas.UNCOUNTED_BYTES:
                quotas.MEMORY.take(holder, len(data))
        except ServingError as error:
            self._last_reply = start(self._write(_error_reply(request_id, error), self._last_reply))
            return self._last_reply
        if spec := language_model(self._plane, name, selector):
            return start(self._generate(request, spec, selector))
        key = _sequence_key(request)
        task = start(
            self._infer(request, name, selector, self._last_steps.get(key), self._last_reply)
        )
        if key:
            self._last_steps[key] = task
            task.add_done_callback(partial(self._forget_step, key))
        self._last_reply = task
        return task

    def _forget_step(self, key: Hashable, task: Task) -> None:
        if self._last_steps.get(key) is task:
            del self._last_steps[key]

    async def _infer(
        self,
        request: requests.ParsedRequest,
        name: str,
        selector: VersionSelector,
        step_before: Task | None,
        reply_before: Task | None,
    ) -> None:
        if step_before:
            await step_before
        try:
            exchange = _StreamExchange(request, self._call.headers)
            reply = await tensors.infer(self._plane, exchange, name, selector)
        except Exception as error:
            reply = _error_reply(request.message.id, error)
        await self._write(reply, reply_before)

    async def _generate(
        self, request: requests.ParsedRequest, spec: Spec, selector: VersionSelector
    ) -> None:
        try:
            reply = await text.answer(
                self._plane, self._call, request, spec, selector, self._write_partial
            )
        except _BROKEN:
            raise
        except Exception as error:
            reply = _error_reply(request.message.id, error)
        await self._write(reply)

    async def _write_partial(self, reply: bytes) -> None:
        # Otherwise a client that stops reading would keep the model loaded.
        async with asyncio.timeout(STALL_SECONDS.value):
            await self._write(reply)

    async def _write(self, reply: bytes, after: Task | None = None) -> None:
        if after:
            await after
        async with self._writing:
            await self._call.write(reply)


def _sequence_key(request: requests.ParsedRequest) -> Hashable:
    """Requests with the same key run in order. A model's requests that give their sequence id as an
    input, not as a parameter, all share one key."""
    message = request.message
    if message.parameters and (
        identity := requests.parameter_values(message.parameters).get(steps.ID)
    ):
        return message.model_name, identity
    if any(each.name in steps.SPECIAL_INPUTS for each in message.inputs):
        return message.model_name, None
    return None


def _error_reply(request_id: str, cause: Exception) -> bytes:
    error = as_serving_error(cause)
    reply = service_pb2.ModelStreamInferResponse(
        error_message=str(error).encode(errors="replace").decode()
    )
    reply.infer_response.id = request_id
    reply.infer_response.parameters[ERROR_CODE].string_param = error.code
    reply.infer_response.parameters["triton_final_response"].bool_param = True
    return bytes(reply.SerializeToString())
