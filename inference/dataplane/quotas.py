"""What all of a process's requests may hold at once, whichever model they are for."""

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
        """Returns what gives all of the holder's back. One who is alone is never refused."""
        with self._lock:
            own = self._held.get(holder, 0)
            if self._total > own and self._total + amount > self._limit.value:
                raise QueueFull(
                    f"The server is at its limit of {self._limit} {self._what}. Try again shortly."
                )
            self._held[holder] = own + amount
            self._total += amount

    def take_for_task(self, amount: int = 1) -> None:
        """Each request runs in a task of its own, and holds this until that ends."""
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
UNCOUNTED_BYTES = 1 << 14  # The limit on connections bounds bodies as small as this.
# So much of a declared size counts at once. If all did, two slow callers could shut out the rest.
TRUSTED_BYTES = 64 << 20
