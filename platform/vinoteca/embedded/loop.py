"""An event loop on a thread of its own, for callers with no loop or a different loop."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

import uvloop

from inference.engine.errors import NotReady
from inference.engine.execution.executors import ExitSafeExecutor

T = TypeVar("T")

CLOSED = "The server has been closed."


class LoopThread:
    def __init__(self) -> None:
        self.loop = uvloop.new_event_loop()
        self.loop.set_default_executor(ExitSafeExecutor(thread_name_prefix="vinoteca-helper"))
        self._lock = threading.Lock()
        self._open = True
        self._work: set[asyncio.Task[Any]] = set()
        self._thread = threading.Thread(target=self._run, name="vinoteca-loop", daemon=True)
        self._thread.start()

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Cancelling the future cancels the work."""
        with self._lock:
            if self._open:
                return asyncio.run_coroutine_threadsafe(self._tracked(work), self.loop)
        work.close()
        raise NotReady(CLOSED)

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        future = self.start(work)
        try:
            return future.result()
        finally:
            future.cancel()  # For Ctrl-C.

    def drain(self, grace: float) -> None:
        """Refuses new work, and cancels whatever has not finished after `grace` seconds."""
        with self._lock:
            self._open = False
        asyncio.run_coroutine_threadsafe(self._drain(grace), self.loop).result()

    def close(self) -> None:
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()

    def _run(self) -> None:
        # Closing the runner also ends the threads of the loop's executor.
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.get_loop().run_forever()

    async def _tracked(self, work: Coroutine[Any, Any, T]) -> T:
        task = asyncio.current_task()
        assert task
        self._work.add(task)
        try:
            return await work
        except asyncio.CancelledError:
            if self._open:
                raise
            raise NotReady(CLOSED) from None
        finally:
            self._work.discard(task)

    async def _drain(self, grace: float) -> None:
        with suppress(ValueError):  # `wait` raises this when given no tasks.
            _, late = await asyncio.wait(self._work, timeout=grace)
            for task in late:
                task.cancel()
            await asyncio.wait(late)
