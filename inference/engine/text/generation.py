"""One request to a language model, as the server reads its answer."""

import asyncio
import time
from collections.abc import Callable

from inference.engine.errors import ServingError
from inference.engine.text.types import Delta


class Generation:
    """A stream of deltas. Always close it, since that frees its slots in the scheduler."""

    thinking: bool

    def __init__(self, choices: int, close: Callable[[], None]) -> None:
        self.close = close
        self.choices = self.unfinished = choices
        self.prompt_tokens = self.completion_tokens = 0
        self.on_tokens: Callable[[int, int], None] = lambda prompt, generated: None
        self.started_at = self.first_text_at = self.ended_at = 0.0  # By `time.monotonic`.
        self._counted = [0] * choices
        # Unbounded, so that a slow client never blocks the model. At worst it holds a whole answer.
        self._events: list[object] = []
        self._error: ServingError | None = None
        self._wakeup = asyncio.Event()

    def __aiter__(self) -> "Generation":
        return self

    async def __anext__(self) -> list[Delta]:
        """All the deltas that have arrived since the last call."""
        if not self.unfinished and not self._events:
            raise StopAsyncIteration
        await self._wait()
        events, self._events = self._events, []
        return events  # type: ignore[return-value]

    async def first_event(self) -> object:
        """The event that precedes the deltas. Only the servable calls this."""
        await self._wait()
        return self._events.pop(0)

    def deliver(self, event: object) -> None:
        if isinstance(event, Delta):
            self.unfinished -= bool(event.finish_reason)
            new = event.tokens - self._counted[event.choice]
            self._counted[event.choice] = event.tokens
            self.completion_tokens += new
            self.prompt_tokens += event.image_tokens
            self.on_tokens(event.image_tokens, new)
            if not self.first_text_at:
                self.started_at, self.first_text_at = event.started_at, time.monotonic()
            if not self.unfinished:
                self.ended_at = time.monotonic()
        self._events.append(event)
        self._wakeup.set()

    def fail(self, error: ServingError) -> None:
        self._error = error
        self._wakeup.set()

    async def _wait(self) -> None:
        while not self._events:
            if self._error:
                raise self._error
            self._wakeup.clear()
            await self._wakeup.wait()
