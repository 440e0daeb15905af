"""The queue of one servable, and the rule for which requests run together."""

import asyncio
from dataclasses import dataclass

from inference.engine.slot import Inputs, Outputs


@dataclass(slots=True, eq=False)
class Waiter:
    inputs: Inputs
    future: asyncio.Future[Outputs]
    arrived: float
    rows: int = 0
    key: list[tuple[int, ...]] | None = None  # Equal keys can be joined; None runs alone.


class BatchQueue:
    """First in, first out, except that later requests may ride along with the oldest."""

    def __init__(self, max_rows: int) -> None:
        self._max_rows = max_rows
        self._waiters: dict[Waiter, None] = {}  # Ordered, and one that gives up leaves at once.

    def __len__(self) -> int:
        return len(self._waiters)

    def add(self, waiter: Waiter) -> None:
        if self._max_rows > 1:
            inputs = waiter.inputs
            rows = len(inputs[0])
            # Strings are padded to the longest, so one long text would inflate a whole batch.
            if 0 < rows < self._max_rows and all(
                len(tensor) == rows and not tensor.dtype.hasobject for tensor in inputs
            ):
                waiter.rows = rows
                waiter.key = [tensor.shape[1:] for tensor in inputs]
        self._waiters[waiter] = None

    def discard(self, waiter: Waiter) -> None:
        self._waiters.pop(waiter, None)

    def peek(self) -> tuple[list[Waiter], bool]:
        """The next batch, and whether more requests could still join it."""
        waiters = iter(self._waiters)
        oldest = next(waiters)
        batch, room = [oldest], self._max_rows - oldest.rows
        if oldest.key is None:
            return batch, False
        for waiter in waiters:
            if waiter.key == oldest.key and waiter.rows <= room:
                batch.append(waiter)
                room -= waiter.rows
                if not room:
                    break
        return batch, room > 0
