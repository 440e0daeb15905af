"""Who has borrowed a servable, and who waits for one. Requests and the keeper meet here."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from inference.engine.lifecycle.catalogue import Choice, Loaded


class _Wish(NamedTuple):
    name: str
    choice: Choice
    dice: float
    loop: asyncio.AbstractEventLoop


class Lending:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._borrowed: Counter[Loaded] = Counter()
        self._wishes: dict[asyncio.Event, _Wish] = {}  # Oldest first.
        self._waiting: Counter[str] = Counter()

    def lend(self, find: Callable[[], Loaded]) -> Loaded:
        """Finding and counting are one act, so that nothing is closed between the two."""
        with self._lock:
            servable = find()
            self._borrowed[servable] += 1
        return servable

    def take_back(self, servable: Loaded) -> None:
        servable.used_at = time.monotonic()
        with self._lock:
            self._borrowed -= Counter([servable])

    def is_busy(self, servable: Loaded) -> bool:
        with self._lock:
            return bool(self._borrowed[servable]) or not servable.idle

    @contextmanager
    def queue(
        self, name: str, choice: Choice, dice: float, on_change: Callable[[], None]
    ) -> Iterator[asyncio.Event]:
        """The event is set whenever there is news of the model."""
        news = asyncio.Event()
        with self._lock:
            self._wishes[news] = _Wish(name, choice, dice, asyncio.get_running_loop())
            self._waiting[name] += 1
        on_change()
        try:
            yield news
        finally:
            with self._lock:
                del self._wishes[news]
                self._waiting -= Counter([name])
            on_change()

    def waiting_for(self, name: str) -> int:
        return self._waiting[name]

    def wishes(self) -> list[tuple[str, Choice, float]]:
        with self._lock:
            return [wish[:3] for wish in self._wishes.values()]

    def announce(self, name: str | None = None) -> None:
        """Wakes those who wait for a model, or for any."""
        with self._lock:
            wishes = list(self._wishes.items())
        for news, wish in wishes:
            if name in (None, wish.name):
                with suppress(RuntimeError):  # Its loop has closed.
                    wish.loop.call_soon_threadsafe(news.set)
