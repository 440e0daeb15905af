"""The queue of one servable, and the rule for which requests run together."""

import asyncio
from collections.abc import Iterator

import msgspec

from inference.engine.execution.slot import Inputs, Outputs
from inference.engine.execution.timeline import Run
from inference.engine.execution.zero_copy import ZeroCopyInputList


class QueuedRequest(msgspec.Struct, eq=False):
    inputs: Inputs
    future: asyncio.Future[Outputs]
    arrived: float
    timeout_seconds: float  # Counted from its arrival.
    id: bytes = b""  # For the log.
    run: Run | None = None  # Only if the request is traced.
    rows: int = 0
    # Requests with equal keys can share a batch. A request with no key runs alone.
    batch_key: list[tuple[int, ...]] | None = None


class BatchQueue:
    """First in, first out, except that later requests may join the oldest request's batch."""

    def __init__(self, max_rows: int) -> None:
        self.max_rows = max_rows
        # An ordered set, so that a cancelled request is removed in constant time.
        self._requests: dict[QueuedRequest, None] = {}

    def __len__(self) -> int:
        return len(self._requests)

    def __iter__(self) -> Iterator[QueuedRequest]:
        return iter(self._requests)

    def add(self, request: QueuedRequest) -> None:
        self._requests[request] = None
        if isinstance(request.inputs, ZeroCopyInputList) and request.inputs.unbatchable:
            return
        if self.max_rows > 1 and 0 < (rows := len(request.inputs[0])) < self.max_rows:
            batch_key = []
            for tensor in request.inputs:
                if len(tensor) != rows:
                    return  # Its inputs rely on broadcasting, which batching would break.
                batch_key.append(tensor.shape[1:])
            request.rows, request.batch_key = rows, batch_key

    def put_back(self, requests: list[QueuedRequest]) -> None:
        self._requests = dict.fromkeys(requests) | self._requests

    def discard(self, request: QueuedRequest) -> None:
        self._requests.pop(request, None)

    def peek(self) -> tuple[list[QueuedRequest], bool]:
        """The next batch, and whether more requests could still join it."""
        requests = iter(self._requests)
        oldest = next(requests)
        batch, room = [oldest], self.max_rows - oldest.rows
        if oldest.batch_key is None or room <= 0:
            return batch, False
        for request in requests:
            if request.batch_key == oldest.batch_key and request.rows <= room:
                batch.append(request)
                room -= request.rows
                if not room:
                    break
        return batch, room > 0
