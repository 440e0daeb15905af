"""Limits on what all requests of a process may hold at once, whichever model they are for."""

import asyncio
import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from inference import request_ids
from inference.engine.errors import QueueFull
from registry.contract import limits


class Quota:
    def __init__(self, limit: limits.Limit, what: str) -> None:
        self._limit, self._what = limit, what
        self._lock = threading.Lock()  # Each `Server` of a program has a loop of its own.
        self._held: dict[object, int] = {}
        self._total = 0

    def held_by(self, holder: object) -> int:
        return self._held.get(holder, 0)

    def take(self, holder: object, amount: int = 1, *, force: bool = False) -> bool:
        """Returns whether the holder is new. A sole holder is never refused any amount, and
        with `force` no holder is."""
        with self._lock:
            own, is_new = self._held.get(holder, 0), holder not in self._held
            if not force and self._total > own and self._total + amount > self._limit.value:
                raise QueueFull(
                    f"The server is at its limit of {self._limit} {self._what}. Try again shortly."
                )
            self._held[holder] = own + amount
            self._total += amount
        return is_new

    def take_for_task(
        self, task: asyncio.Task[Any], amount: int = 1, *, force: bool = False
    ) -> None:
        """Holds the amount until the task ends. Any thread may call it."""
        if self.take(task, amount, force=force):
            if asyncio._get_running_loop():
                task.add_done_callback(self.give_back)
            else:
                task.get_loop().call_soon_threadsafe(task.add_done_callback, self.give_back)

    def give_back(self, holder: object) -> None:
        with self._lock:
            self._total -= self._held.pop(holder, 0)


MEMORY = Quota(limits.PENDING_BYTES, "bytes in requests under way")
STREAMS = Quota(limits.STREAMS, "open streams")
# Smaller amounts are not counted; the connection limit bounds their total.
UNCOUNTED_BYTES = 1 << 14
# When a request declares its length, up to this much of it counts before the body arrives. If the
# whole length counted, two slow clients could use up the quota.
MAX_RESERVED_BYTES = 64 << 20

# The task that answers a client's request. The tasks and threads that it starts inherit this. The
# reference is weak, since the task refers to its context.
_request: ContextVar[Callable[[], asyncio.Task[Any] | None]] = ContextVar(
    "request", default=lambda: None
)


def reserve(size: int) -> None:
    """Charges the request for a part of its body, however small. Raises `QueueFull`."""
    if task := _request_task():
        MEMORY.take_for_task(task, size)


def count(size: int) -> None:
    """Call it before allocating memory for a request. Raises `QueueFull`."""
    if size > UNCOUNTED_BYTES and request_ids.current.get():  # A library call has no id.
        reserve(size)


def refuse_if_full() -> None:
    if request_ids.current.get():
        reserve(0)


def hold(size: int) -> None:
    """Raises the request's charge to `size`, for memory that it is too late to refuse."""
    if request_ids.current.get() and (task := _request_task()):
        MEMORY.take_for_task(task, max(0, size - MEMORY.held_by(task)), force=True)


def _request_task() -> asyncio.Task[Any] | None:
    """The first task of a request to be charged takes all of that request's charges."""
    if (task := _request.get()()) and not task.done():
        return task
    if task := asyncio.current_task() if asyncio._get_running_loop() else None:
        _request.set(weakref.ref(task))
    return task
