"""A loaded spec: a bounded queue in front of a few infer slots."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from inference.engine.batching import BatchQueue, Waiter
from inference.engine.datatypes import Tensor
from inference.engine.errors import DeadlineExceeded, LoadError, QueueFull, ServingError
from inference.engine.runner import Runner
from inference.engine.runtime import explain
from inference.engine.slot import Outputs
from inference.engine.validation import conform
from registry.specs import Spec

logger = logging.getLogger(__name__)

Results = Sequence[Outputs | ServingError]


class Servable:
    """Built on any thread, then used from one event loop, which alone touches its queue.

    There is no close: it works for as long as anything refers to it, and its threads end with it.
    """

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._settings = spec.source.settings
        self._runner = Runner(spec)
        self.signature = self._runner.signature
        self.takes_strings = any(spec.datatype == "BYTES" for spec in self.signature.inputs)
        self._queue = BatchQueue(self._max_rows())
        self._free = list(range(self._runner.slot_count))
        # A thread for each slot, because OpenVINO ties a stream to the thread that calls it.
        self._threads = [ThreadPoolExecutor(1, "vinoteca-slot") for _ in self._free]
        self._dispatching: asyncio.Handle | None = None
        try:
            for slot, thread in enumerate(self._threads):
                thread.submit(self._runner.warm_up, slot).result()
        except RuntimeError as error:
            raise LoadError(f"The warm-up failed: {explain(error)}") from None

    @property
    def idle(self) -> bool:
        return not self._queue and len(self._free) == len(self._threads)

    async def infer(self, tensors: Mapping[str, Tensor], within: float | None = None) -> Outputs:
        """`within` can shorten the model's own deadline. Cancelling the call leaves the queue."""
        inputs = conform(self.signature, tensors)
        # Those about to take a free slot are not waiting.
        if len(self._queue) >= self._settings.max_queue_size + len(self._free):
            raise QueueFull(
                f"Model '{self.spec.name}' has {self._settings.max_queue_size} requests waiting, "
                "which is its limit. Try again shortly."
            )
        loop = asyncio.get_running_loop()
        waiter = Waiter(inputs, loop.create_future(), loop.time())
        self._queue.add(waiter)
        if self._free and not self._dispatching:
            # Not at once: requests that arrived in the same turn of the loop can still join.
            self._dispatching = loop.call_soon(self._dispatch, loop)

        seconds = min(within or self._settings.timeout_seconds, self._settings.timeout_seconds)
        deadline = loop.call_later(seconds, self._expire, waiter, seconds)
        try:
            return await waiter.future
        finally:
            deadline.cancel()
            self._queue.discard(waiter)

    def _max_rows(self) -> int:
        if not (self._settings.dynamic_batching and self.spec.findings.batchable):
            return 1
        wanted = self._settings.max_batch_size
        return min(spec.shape[0].nearest(wanted) for spec in self.signature.inputs if spec.shape)

    def _expire(self, waiter: Waiter, seconds: float) -> None:
        if not waiter.future.done():
            message = f"Model '{self.spec.name}' did not answer within {seconds:g} s."
            waiter.future.set_exception(DeadlineExceeded(message))

    def _dispatch(self, loop: asyncio.AbstractEventLoop) -> None:
        self._dispatching = None
        while self._free and self._queue:
            batch, has_room = self._queue.peek()
            wait = batch[0].arrived + self._settings.batch_wait_ms / 1000 - loop.time()
            if has_room and wait > 0.0005:  # Timers are no finer than a millisecond.
                loop.call_later(wait, self._dispatch, loop)
                return
            for waiter in batch:
                self._queue.discard(waiter)
            slot = self._free.pop()
            self._threads[slot].submit(self._run, loop, slot, batch)

    def _run(self, loop: asyncio.AbstractEventLoop, slot: int, batch: list[Waiter]) -> None:
        """Runs on the slot's thread."""
        try:
            results = self._runner.run(slot, [waiter.inputs for waiter in batch])
        except Exception as error:
            logger.exception("Model '%s' failed", self.spec.name)
            results = [ServingError(f"Inference failed: {explain(error)}") for _ in batch]
        loop.call_soon_threadsafe(self._finish, loop, slot, batch, results)

    def _finish(
        self, loop: asyncio.AbstractEventLoop, slot: int, batch: list[Waiter], results: Results
    ) -> None:
        self._free.append(slot)
        self._dispatch(loop)
        for waiter, result in zip(batch, results, strict=True):
            if waiter.future.done():
                continue
            if isinstance(result, ServingError):
                waiter.future.set_exception(result)
            else:
                waiter.future.set_result(result)
