"""Runs a caller's code away from the event loop, so that it may block or call the server again."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

logger = logging.getLogger(__name__)

T = TypeVar("T")


class Callbacks:
    def __init__(self) -> None:
        self._pending: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._lock, self._open = threading.Lock(), True
        # Not an executor: at exit, Python stops executors before our last requests are answered.
        self._thread = threading.Thread(target=self._work, name="vinoteca-callback", daemon=True)
        self._thread.start()

    def follow(self, work: Future[T], callback: Callable[[Future[T]], object] | None) -> Future[T]:
        future = _CallerFuture(work, self)
        if callback:
            future.add_done_callback(callback)
        return future

    def queue(self, callback: Callable[[Future[T]], object], future: Future[T]) -> None:
        with self._lock:
            if self._open:
                self._pending.put(partial(_call, callback, future))
                return
        _call(callback, future)

    def close(self) -> None:
        with self._lock:
            self._open = False
            self._pending.put(None)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _work(self) -> None:
        while call := self._pending.get():
            call()
            del call  # Otherwise the last result would stay in memory.


class _CallerFuture(Future[T]):
    """Mirrors the work's future, whose own done-callbacks would run on the event loop."""

    def __init__(self, work: Future[T], callbacks: Callbacks) -> None:
        super().__init__()
        self._callbacks = callbacks
        self._work: Future[T] | None = work
        work.add_done_callback(self._end)

    def add_done_callback(self, fn: Callable[[Future[T]], object]) -> None:
        super().add_done_callback(partial(self._callbacks.queue, fn))

    def cancel(self) -> bool:
        work = self._work
        return work.cancel() if work else self.cancelled()

    def _end(self, work: Future[T]) -> None:
        if work.cancelled():
            super().cancel()
            self.set_running_or_notify_cancel()  # Only this wakes `wait` and `as_completed`.
        elif error := work.exception():
            self.set_exception(error)
        else:
            self.set_result(work.result())
        self._work = None  # A cycle would keep the result until a garbage collection.


def _call(callback: Callable[[Future[T]], object], future: Future[T]) -> None:
    try:
        callback(future)
    except BaseException:  # Also the CancelledError of `result`, or a `sys.exit`.
        logger.exception("A request's callback failed")
