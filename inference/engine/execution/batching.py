"""The queue of one servable, and the rule for which requests run together."""

import asyncio
from collections.abc import Iterator

import msgspec

from inference.engine.execution.slot import Inputs, Outputs
from inference.engine.execution.zero_copy import OrderedInputs


class Waiter(msgspec.Struct, eq=False):
    inputs: Inputs
    future: asyncio.Future[Outputs]
    arrived: float
    timeout_seconds: float  # Counted from its arrival.
    rows: int = 0
    # Requests with equal keys can share a batch. A request with no key runs alone.
    batch_key: list[tuple[int, ...]] | None = None


class BatchQueue:
    """First in, first out, except that later requests may join the oldest request's batch."""

    def __init__(self, max_rows: int) -> None:
        self._max_rows = max_rows
        # An ordered set, so that a cancelled request is removed in constant time.
        self._waiters: dict[Waiter, None] = {}

    def __len__(self) -> int:
        return len(self._waiters)

    def __iter__(self) -> Iterator[Waiter]:
        return iter(self._waiters)

    def add(self, waiter: Waiter) -> None:
        self._waiters[waiter] = None
        if isinstance(waiter.inputs, OrderedInputs) and waiter.inputs.unbatchable:
            return
        if self._max_rows > 1 and 0 < (rows := len(waiter.inputs[0])) < self._max_rows:
            batch_key = []
            for tensor in waiter.inputs:
                if len(tensor) != rows:
                    return  # Its inputs rely on broadcasting, which batching would break.
                batch_key.append(tensor.shape[1:])
            waiter.rows, waiter.batch_key = rows, batch_key

    def discard(self, waiter: Waiter) -> None:
        self._waiters.pop(waiter, None)

    def peek(self) -> tuple[list[Waiter], bool]:
        """The next batch, and whether more requests could still join it."""
        waiters = iter(self._waiters)
        oldest = next(waiters)
        batch, room = [oldest], self._max_rows - oldest.rows
        if oldest.batch_key is None:
            return batch, False
        for waiter in waiters:
            if waiter.batch_key == oldest.batch_key and waiter.rows <= room:
                batch.append(waiter)
                room -= waiter.rows
                if not room:
                    break
        return batch, room > 0
