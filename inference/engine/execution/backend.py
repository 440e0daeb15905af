"""Where a servable's batches run: on threads of this process, or in a model process."""

import asyncio
import logging
import time
import weakref
from collections.abc import Callable, Sequence

from inference.engine.errors import ServingError
from inference.engine.execution.batching import QueuedRequest
from inference.engine.execution.executors import RestartableExecutor
from inference.engine.execution.runner import Description, Runner, warm_up
from inference.engine.execution.slot import Inputs, Outputs
from inference.engine.runtime import explain
from registry.contract.isolation import Placement
from registry.contract.specs import Spec

logger = logging.getLogger(__name__)

IDLE_SECONDS = 2.0

# One for each request of a batch. None puts the request back at the head of the queue.
Results = Sequence[Outputs | ServingError | None]
Done = Callable[[Results], None]


class Backend:
    """`slot_count` and `max_rows` may change while a batch runs."""

    description: Description
    placement: Placement
    slot_count: int
    max_rows: int
    runner: Runner | None = None  # Set if the graph is in this process, and can be run directly.

    def start(
        self, loop: asyncio.AbstractEventLoop, slot: int, batch: list[QueuedRequest], done: Done
    ) -> None:
        """Returns at once, and later calls `done` on the loop."""
        raise NotImplementedError

    def excuses_delay(self, now: float) -> bool:
        """Whether requests are held up by another request's fault, and so should not time out."""
        return False


class ThreadBackend(Backend):
    runner: Runner

    def __init__(self, spec: Spec, placement: Placement, spare_bytes: Callable[[], int]) -> None:
        self._name, self.placement = spec.name, placement
        warm_up(runner := Runner(spec, spare_bytes))
        self.runner, self.description = runner, runner.description
        self.slot_count, self.max_rows = runner.slot_count, runner.max_rows
        # A thread for each slot, because OpenVINO ties a stream to the thread that calls it.
        self._threads = [RestartableExecutor(1, "slot") for _ in range(self.slot_count)]
        self._used_at = 0.0  # 0 while there are no threads.

    def start(
        self, loop: asyncio.AbstractEventLoop, slot: int, batch: list[QueuedRequest], done: Done
    ) -> None:
        if not self._used_at:
            loop.call_later(IDLE_SECONDS, self._end_idle_threads, loop, weakref.ref(self))
        self._used_at = time.monotonic()
        self._threads[slot].submit(self._run, loop, slot, batch, done)

    def _run(
        self, loop: asyncio.AbstractEventLoop, slot: int, batch: list[QueuedRequest], done: Done
    ) -> None:
        inputs: list[Inputs] = [request.inputs for request in batch]
        try:
            results = self.runner.run(slot, inputs, lambda index: not batch[index].future.done())
        except Exception as error:
            logger.exception("Model '%s' failed", self._name)
            results = [ServingError(f"Inference failed: {explain(error)}") for _ in batch]
        loop.call_soon_threadsafe(done, results)

    @staticmethod
    def _end_idle_threads(
        loop: asyncio.AbstractEventLoop, reference: "weakref.ref[ThreadBackend]"
    ) -> None:
        if not (self := reference()):
            return
        if time.monotonic() - self._used_at < IDLE_SECONDS:
            loop.call_later(IDLE_SECONDS, self._end_idle_threads, loop, reference)
            return
        self._used_at = 0.0
        for thread in self._threads:
            thread.end(wait=False)
