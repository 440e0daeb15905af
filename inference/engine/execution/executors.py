"""Thread pools that can be stopped even while something still refers to their models."""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

_all: "weakref.WeakSet[RestartableExecutor]" = weakref.WeakSet()
_listing = threading.Lock()


class ExitSafeExecutor(ThreadPoolExecutor):
    """Python shuts all executors down when the main thread ends, though other threads and running
    requests go on. After that, this executor runs work on the caller's thread."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        try:
            return super().submit(fn, *args, **kwargs)
        except RuntimeError as error:
            if "cannot schedule" not in str(error):
                raise
        future: Future[T] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class RestartableExecutor(Executor):
    """Its threads stop when it is freed or `end_all` is called, and start again for new work."""

    def __init__(self, count: int, name: str) -> None:
        self._arguments, self._lock = (count, f"vinoteca-{name}"), threading.Lock()
        self._executor = ExitSafeExecutor(*self._arguments)
        with _listing:
            _all.add(self)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        with self._lock:
            return self._executor.submit(fn, *args, **kwargs)

    def end(self, *, wait: bool = True) -> None:
        with self._lock:
            old, self._executor = self._executor, ExitSafeExecutor(*self._arguments)
        old.shutdown(wait)


class DaemonExecutor(Executor):
    """For work that may never return. Nothing waits for its threads, not even the program's exit,
    and each ends once it has had no work for `idle_seconds`."""

    def __init__(self, count: int, name: str, idle_seconds: float = 0) -> None:
        self._name, self._idle_seconds = f"vinoteca-{name}", idle_seconds
        self._spare, self._idle = count, 0
        self._queue: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._wakeup = threading.Condition()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        with self._wakeup:
            # Calls that hang keep their threads, so cancelled calls would pile up in the queue.
            while self._queue and self._queue[0][0].cancelled():
                self._queue.popleft()
            if self._spare and len(self._queue) >= self._idle:
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
                self._spare -= 1
            self._queue.append((future, partial(fn, *args, **kwargs)))
            self._wakeup.notify()
        return future

    def _work(self) -> None:
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        with self._wakeup:
            self._idle += 1
            self._wakeup.wait_for(lambda: self._queue, self._idle_seconds)
            self._idle -= 1
            if not self._queue:
                self._spare += 1
                return False
            future, work = self._queue.popleft()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
        return True


def end_all() -> None:
    with _listing:
        living = list(_all)
    for threads in living:
        threads.end()
