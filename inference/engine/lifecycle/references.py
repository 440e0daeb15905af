"""Counts the requests that hold each servable, and the requests that wait for a load."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from inference.engine.interfaces import Loaded
from inference.engine.lifecycle.catalogue import VersionSelector


class _PendingLoad(NamedTuple):
    name: str
    selector: VersionSelector
    draw: float
    loop: asyncio.AbstractEventLoop


class References:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._borrowed: Counter[Loaded] = Counter()
        self._pending_loads: dict[asyncio.Event, _PendingLoad] = {}  # Oldest first.
        self._waiting: Counter[str] = Counter()

    def acquire(self, find: Callable[[], Loaded]) -> Loaded:
        """Finds and counts under one lock, so that the servable cannot be closed in between."""
        with self._lock:
            servable = find()
            self._borrowed[servable] += 1
        return servable

    def release(self, servable: Loaded) -> None:
        servable.used_at = time.monotonic()
        with self._lock:
            self._borrowed -= Counter([servable])

    def is_busy(self, servable: Loaded) -> bool:
        with self._lock:
            return bool(self._borrowed[servable]) or not servable.idle

    @contextmanager
    def queue(
        self, name: str, selector: VersionSelector, draw: float, on_change: Callable[[], None]
    ) -> Iterator[asyncio.Event]:
        """Registers a request as waiting for a load. The event is set when the model changes."""
        changed = asyncio.Event()
        pending = _PendingLoad(name, selector, draw, asyncio.get_running_loop())
        with self._lock:
            self._pending_loads[changed] = pending
            self._waiting[name] += 1
        on_change()
        try:
            yield changed
        finally:
            with self._lock:
                del self._pending_loads[changed]
                self._waiting -= Counter([name])
            on_change()

    def waiting_for(self, name: str) -> int:
        return self._waiting[name]

    def pending_loads(self) -> list[tuple[str, VersionSelector, float]]:
        with self._lock:
            return [pending[:3] for pending in self._pending_loads.values()]

    def notify_waiters(self, names: Container[str | None]) -> None:
        """Wakes the requests that wait for these models, or all requests if None is among them."""
        with self._lock:
            pending_loads = list(self._pending_loads.items())
        for changed, pending in pending_loads:
            if None in names or pending.name in names:
                with suppress(RuntimeError):  # Its loop has closed.
                    pending.loop.call_soon_threadsafe(changed.set)
