"""Counts one text request, from its arrival to the end of its reply."""

import asyncio
import time

from inference.dataplane.metrics.counters import Metrics
from inference.dataplane.metrics.reading import Call, TextCounts
from registry.contract.specs import Grant


class TextRequest:
    def __init__(
        self,
        metrics: Metrics,
        grant: Grant | None,
        api: str,
        stream: bool,
        name: str,
        interface: str,
    ) -> None:
        self._metrics, self._grant, self._stream, self._name = metrics, grant, stream, name
        self._call: Call = (api, "Stream" if stream else "Unary", name, 0, interface)
        self._started = time.monotonic()
        self._counts = TextCounts()  # Replaced by the replica's, once a version has accepted it.
        self._accepted = self._generating = False

    def accept(self, version: int) -> None:
        self._call = (*self._call[:3], version, self._call[4])
        self._accepted, self._counts = True, self._metrics.texts[self._call]
        self._counts.accepted += 1
        self._metrics.open_texts[self._name] += 1

    def tokens(self, read: int, generated: int) -> None:
        self._metrics.tokens(self._call, self._grant, read, generated)
        if generated and not self._generating:
            self._generating = True
            self._counts.first_tokens.add(time.monotonic() - self._started)

    def events(self, count: int) -> None:
        self._counts.responses += count
        self._counts.events.add(time.monotonic() - self._started, count)

    def end(self, error: object, *_: object) -> None:
        """Takes the arguments of `__exit__`."""
        hung_up = error is asyncio.CancelledError
        if error:
            self._metrics.failed(self._call, hung_up=hung_up)
        else:
            self._metrics.succeeded(self._call, self._started)
            self._counts.responses += not self._stream
        if self._accepted:
            self._metrics.open_texts[self._name] -= 1
            self._counts.errors += bool(error) and not hung_up
        elif not hung_up:
            self._metrics.rejected(self._call)
