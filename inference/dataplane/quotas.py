"""Limits on what all requests of a process may hold at once, whichever model they are for."""

import asyncio
import threading

from inference.engine.errors import QueueFull
from registry.contract import limits


class Quota:
    def __init__(self, limit: limits.Limit, what: str) -> None:
        self._limit, self._what = limit, what
        self._lock = threading.Lock()  # Each `Server` of a program has a loop of its own.
        self._held: dict[object, int] = {}
        self._total = 0

    def take(self, holder: object, amount: int = 1) -> None:
        """A sole holder is never refused, however much it takes."""
        with self._lock:
            own = self._held.get(holder, 0)
            if self._total > own and self._total + amount > self._limit.value:
                raise QueueFull(
                    f"The server is at its limit of {self._limit} {self._what}. Try again shortly."
                )
            self._held[holder] = own + amount
            self._total += amount

    def take_for_task(self, amount: int = 1) -> None:
        """Holds the amount until the current task ends. Each request runs in its own task."""
        task = asyncio.current_task()
        assert task
        is_first = task not in self._held
        self.take(task, amount)
        if is_first:
            task.add_done_callback(self.give_back)

    def give_back(self, holder: object) -> None:
        with self._lock:
            self._total -= self._held.pop(holder, 0)


BODIES = Quota(limits.PENDING_BYTES, "bytes in requests under way")
STREAMS = Quota(limits.STREAMS, "open streams")
# Smaller bodies are not counted; the connection limit bounds their total.
UNCOUNTED_BYTES = 1 << 14
# When a request declares its length, up to this much of it counts before the body arrives. If the
# whole length counted, two slow clients could use up the quota.
MAX_RESERVED_BYTES = 64 << 20
