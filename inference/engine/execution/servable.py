"""A loaded tensor model: a bounded queue in front of a few infer slots.

A slot is one OpenVINO infer request, and runs one batch at a time. The backend says where.
"""

import asyncio
import time
import weakref
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

from inference import request_ids
from inference.engine.datatypes import Tensor
from inference.engine.errors import DeadlineExceeded, InvalidInput, QueueFull, ServingError
from inference.engine.execution import timeline
from inference.engine.execution.backend import Results
from inference.engine.execution.batching import BatchQueue, QueuedRequest
from inference.engine.execution.futures import as_future
from inference.engine.execution.meter import Meter
from inference.engine.execution.slot import Inputs, Outputs
from inference.engine.execution.validation import conform
from inference.engine.execution.zero_copy import ZeroCopyInputList, ZeroCopyInputs, require_on_host
from inference.engine.interfaces import TakesTensors
from inference.engine.isolation.placing import open_backend
from inference.engine.kind import NO_HOST, Host
from inference.engine.media.encoded import adapt, needs_adapting
from registry.contract.isolation import Placement
from registry.contract.specs import Spec

SWEEP_SECONDS = 0.01
_RESTART_SECONDS = 10

_NO_FUTURE: Any = None
_request_id, _timeline = request_ids.current.get, timeline.current.get


class Servable(TakesTensors):
    """Built on any thread, then used from one event loop. Only that loop touches the queue.

    `run_on_caller_thread` is the one method for other threads. It needs no lock, because a thread
    owns a slot once it has popped the slot's number from `_free_slots`.

    A servable works for as long as anything refers to it, and frees its backend when it is freed.
    """

    meter: Meter

    def __init__(self, spec: Spec, host: Host = NO_HOST) -> None:
        self.spec = spec
        self.meter = Meter()
        self._settings = spec.source.settings
        self._backend = backend = open_backend(spec, host, partial(_fail, weakref.ref(self), host))
        self._runner, description = backend.runner, backend.description
        self.signature = description.signature
        self.device, self.from_cache = description.device, description.from_cache
        self._queue = BatchQueue(backend.max_rows)
        self._free_slots = list(range(backend.slot_count))
        self._running: dict[int, list[QueuedRequest]] = {}
        # Unfinished requests that also wait outside the queue, for example to decode images.
        self._preparing_count = 0
        # These are flags and not the loop's timer handles. A handle refers back to this servable,
        # and that cycle would delay freeing it.
        self._dispatching = self._sweeping = False
        # When the oldest request stops waiting for its batch to fill, by `time.monotonic`.
        self._timer_set_for = self._timer_fired_for = 0.0
        # The last batch was one request, run on the event loop, so batching is unlikely to help.
        self._dispatch_at_once = False
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def placement(self) -> Placement:
        return self._backend.placement

    @property
    def idle(self) -> bool:
        return not (self._queue or self._running or self._preparing_count)

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def gauges(self) -> dict[str, int]:
        batches = self._running.copy().values()
        return {
            "ovms_current_requests": sum(map(len, batches)) + self.waiting,
            "ovms_streams": self._backend.description.streams,
            "ovms_infer_req_queue_size": self._backend.slot_count,
            "ovms_infer_req_active": len(batches),
        }

    def submit(
        self, tensors: Mapping[str, Tensor], max_seconds: float | None = None
    ) -> asyncio.Future[Outputs]:
        try:
            inputs = conform(self.signature, tensors)
        except InvalidInput:
            # Encoded images and texts are looked for only now, so plain tensors pay nothing.
            if not needs_adapting(self.signature, tensors):
                raise
            self._check_preparing_limit()
            return self._prepare_and_run(self._adapt_and_run(tensors, max_seconds), max_seconds)
        if isinstance(tensors, ZeroCopyInputs):
            if self._runner:
                inputs = ZeroCopyInputList(inputs, tensors, caller_waits=False)
            else:
                require_on_host(tensors, "a model that runs in a model process")
        return self._enqueue(inputs, max_seconds)

    def run_on_caller_thread(self, tensors: Mapping[str, Tensor]) -> Outputs | None:
        if self._queue or self._settings.batch_wait_ms or not self._runner:
            return None
        try:
            inputs = conform(self.signature, tensors)
            slot = self._free_slots.pop()
        except (InvalidInput, IndexError):
            return None
        try:
            if isinstance(tensors, ZeroCopyInputs):
                inputs = ZeroCopyInputList(inputs, tensors, caller_waits=True)
            started = time.monotonic()
            request = QueuedRequest(inputs, _NO_FUTURE, started, 0)
            if (line := _timeline()) and (run := line.add(self.spec, started)):
                request.run, run.started, run.batch_size = run, started, 1
            result = self._runner.run_alone(slot, inputs)
            self.meter.ran([request], started)
        finally:
            self._free_slots.append(slot)
            if self._queue and self._loop:
                with suppress(RuntimeError):  # The loop has closed.
                    self._loop.call_soon_threadsafe(self._dispatch, self._loop)
        if isinstance(result, ServingError):
            raise result
        return result

    async def _adapt_and_run(
        self, tensors: Mapping[str, Tensor], max_seconds: float | None
    ) -> Outputs:
        adapted = await adapt(self.signature, tensors)
        return await self._enqueue(conform(self.signature, adapted), max_seconds)

    def _check_preparing_limit(self) -> None:
        """Applies the queue's limit to requests that wait outside the queue at first."""
        running = self._backend.slot_count * self._backend.max_rows
        if self._preparing_count >= self._settings.max_queue_size + running:
            raise self.queue_full_error()

    def _prepare_and_run(
        self, work: Coroutine[Any, Any, Outputs], max_seconds: float | None
    ) -> asyncio.Future[Outputs]:
        """Runs `work`, which prepares a request and then queues it, under a single deadline."""
        future, limit = as_future(work), self._settings.timeout_seconds
        arrived, seconds = time.monotonic(), min(max_seconds or limit, limit)

        timer: asyncio.TimerHandle

        def expire() -> None:
            nonlocal timer
            if self._is_excused(arrived, seconds, time.monotonic()):
                timer = future.get_loop().call_later(SWEEP_SECONDS, expire)
            elif not future.done():
                future.set_exception(self._deadline_error(seconds))

        def end(_: object) -> None:
            self._preparing_count -= 1
            timer.cancel()

        self._preparing_count += 1
        timer = future.get_loop().call_later(seconds, expire)
        future.add_done_callback(end)
        return future

    def queue_full_error(self) -> QueueFull:
        return QueueFull(
            f"Model '{self.spec.name}' has {self._settings.max_queue_size} requests waiting, which "
            "is its limit. Try again shortly."
        )

    def _deadline_error(self, seconds: float) -> DeadlineExceeded:
        return DeadlineExceeded(f"Model '{self.spec.name}' did not answer within {seconds:g} s.")

    def _enqueue(self, inputs: Inputs, max_seconds: float | None) -> asyncio.Future[Outputs]:
        settings = self._settings
        # Requests that are about to take a free slot do not count as waiting.
        if len(self._queue) >= settings.max_queue_size + len(self._free_slots):
            raise self.queue_full_error()
        loop = self._loop = asyncio.get_running_loop()
        seconds = (
            min(max_seconds, settings.timeout_seconds) if max_seconds else settings.timeout_seconds
        )
        request = QueuedRequest(
            inputs, loop.create_future(), time.monotonic(), seconds, _request_id()
        )
        if line := _timeline():
            request.run = line.add(self.spec, request.arrived)
        self._queue.add(request)
        if self._free_slots and not self._dispatching:
            if self._dispatch_at_once:
                self._dispatch(loop)
            # Dispatching in the next turn of the loop lets this turn's requests share a batch.
            self._dispatching = True
            loop.call_soon(self._dispatch, loop)
        if not self._sweeping:
            self._sweeping = True
            loop.call_later(SWEEP_SECONDS, self._sweep, loop)
        return request.future

    def _sweep(self, loop: asyncio.AbstractEventLoop) -> None:
        """Expires late requests and drops cancelled ones. A single timer for all requests is
        cheaper than a timer for each."""
        now = time.monotonic()
        for request in [*self._queue, *chain.from_iterable(self._running.values())]:
            if not self._still_wanted(request, now):
                self._queue.discard(request)
        self._sweeping = not self.idle
        if self._sweeping:
            loop.call_later(SWEEP_SECONDS, self._sweep, loop)

    def _still_wanted(self, request: QueuedRequest, now: float) -> bool:
        if request.future.done():
            return False
        seconds = request.timeout_seconds
        if now - request.arrived < seconds or self._is_excused(request.arrived, seconds, now):
            return True
        request.future.set_exception(self._deadline_error(seconds))
        return False

    def _is_excused(self, arrived: float, seconds: float, now: float) -> bool:
        """Whether a request may outlast its timeout. A caller's own, shorter one always holds."""
        if (
            seconds < self._settings.timeout_seconds
            or now - arrived > 3 * seconds + _RESTART_SECONDS
        ):
            return False
        return self._backend.excuses_delay(now)

    def _dispatch(self, loop: asyncio.AbstractEventLoop) -> None:
        self._dispatching = False
        while self._free_slots and self._queue:
            batch, has_room = self._queue.peek()
            now = time.monotonic()
            due = batch[0].arrived + self._settings.batch_wait_ms / 1000
            if has_room and due > now and due != self._timer_fired_for:
                if due != self._timer_set_for:
                    self._timer_set_for = due
                    loop.call_later(due - now, self._end_batch_wait, loop, due)
                return
            try:
                slot = self._free_slots.pop()
            except IndexError:
                return  # `run_on_caller_thread` took the slot, and dispatches when it is done.
            for request in batch:
                self._queue.discard(request)
            if batch := [request for request in batch if self._still_wanted(request, now)]:
                self._start(loop, slot, batch, now)
            else:
                self._free_slots.append(slot)

    def _end_batch_wait(self, loop: asyncio.AbstractEventLoop, due: float) -> None:
        self._timer_fired_for = due  # A timer can fire a little early by the clock.
        self._dispatch(loop)

    def _start(
        self, loop: asyncio.AbstractEventLoop, slot: int, batch: list[QueuedRequest], now: float
    ) -> None:
        inputs = []
        for request in batch:
            inputs.append(request.inputs)
            if run := request.run:  # After a fault, a request may start a second time.
                run.started, run.ended, run.batch_size = now, 0.0, len(batch)
        results = self._runner.run_inline(slot, inputs) if self._runner else None
        self._dispatch_at_once = results is not None and len(batch) == 1
        if results:
            self._free_slots.append(slot)
            self.meter.ran(batch, now)
            _deliver(batch, results)
        else:
            self._running[slot] = batch
            self._backend.start(loop, slot, batch, partial(self._finish, loop, slot, now))

    def _finish(
        self, loop: asyncio.AbstractEventLoop, slot: int, started: float, results: Results
    ) -> None:
        batch = self._running.pop(slot)
        self.meter.ran(batch, started)
        self._free_slots.append(slot)
        if not self._runner:  # After a fault, a model process's backend changes its limits.
            backend = self._backend
            free = [n for n in range(backend.slot_count) if n not in self._running]
            self._free_slots = free[: max(0, backend.slot_count - len(self._running))]
            self._queue.max_rows = backend.max_rows
            if again := [each for each, got in zip(batch, results, strict=True) if got is None]:
                self._queue.put_back(again)
        self._dispatch(loop)
        _deliver(batch, results)


def _fail(reference: "weakref.ref[Servable]", host: Host, reason: str) -> None:
    if servable := reference():
        servable.fault = reason
        host.on_fault()


def _deliver(batch: list[QueuedRequest], results: Results) -> None:
    for request, result in zip(batch, results, strict=True):
        if result is None or request.future.done():
            continue
        if isinstance(result, ServingError):
            request.future.set_exception(result)
        else:
            request.future.set_result(result)
