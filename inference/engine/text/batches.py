"""Splits one request's items into batches, and runs them through a servable's queue."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from inference.engine.datatypes import DTYPES, Tensor
from inference.engine.execution.servable import Servable
from inference.engine.execution.slot import Outputs
from inference.engine.execution.validation import select_outputs
from inference.engine.text.texts import Row
from registry.contract.shapes import ANY
from registry.contract.specs import Spec

T = TypeVar("T")
Indices = list[int]  # The positions of a batch's items in their request.
# Post-processes a batch's output, given the length of each text.
Head = Callable[[Tensor, list[int]], Tensor]

_TOKENS_IN_A_BATCH = 8192
# A large request queues only this many batches at a time, so that it cannot starve other requests.
_BATCHES_AT_ONCE = 8


async def run_batches(
    model: Servable,
    batches: Iterable[Indices],
    feed: Callable[[Indices], Awaitable[dict[str, Tensor]]],
    read: Callable[[Indices, Outputs], Awaitable[Iterable[T]]],
    at_once: int = _BATCHES_AT_ONCE,
) -> list[T]:
    """`feed` makes a batch's inputs, and `read` turns its outputs into a result for each item.
    The results are returned in the request's order."""
    results: dict[int, T] = {}
    running: deque[tuple[Indices, asyncio.Future[Outputs]]] = deque()
    at_once = min(at_once, model.spec.source.settings.max_queue_size)

    async def finish_oldest() -> None:
        indices, future = running.popleft()
        results.update(zip(indices, await read(indices, await future), strict=True))

    try:
        for indices in batches:
            if len(running) == at_once:
                await finish_oldest()
            running.append((indices, model.submit(await feed(indices))))
        while running:
            await finish_oldest()
    finally:
        for _, future in running:
            if not future.cancel():
                future.exception()  # Or asyncio would log that it was never retrieved.
    return [results[index] for index in range(len(results))]


class TokenBatches:
    """With no `pad_id`, texts are padded only where the graph's shape demands it. Several
    outputs reach the head stacked along a new last axis."""

    def __init__(
        self, spec: Spec, output: str | tuple[str, ...], context_length: int, pad_id: int | None
    ) -> None:
        signature = spec.info.signature
        self._inputs = signature.inputs
        names = [output] if isinstance(output, str) else output
        self._outputs = [*select_outputs(signature, names).values()]
        self._limit, self._pad_id = context_length, pad_id
        self._max_rows = spec.info.max_rows(spec.source.settings)
        self._batch_axis, self._length_axis = signature.inputs[0].shape or (ANY, ANY)

    async def run(self, model: Servable, rows: list[Row], head: Head) -> Tensor:
        return np.stack(await self.run_each(model, rows, head))

    async def run_each(self, model: Servable, rows: list[Row], head: Head) -> list[Tensor]:
        """For results that differ in length."""

        async def feed(indices: Indices) -> dict[str, Tensor]:
            return self._tensors([rows[index] for index in indices])

        async def read(indices: Indices, outputs: Outputs) -> Tensor:
            chosen, lengths = (
                [outputs[n] for n in self._outputs],
                [len(rows[i].ids) for i in indices],
            )
            output = chosen[0] if len(chosen) == 1 else np.stack(chosen, axis=-1)
            if output.nbytes > 1 << 20:
                return await asyncio.to_thread(head, output, lengths)
            return head(output, lengths)

        return await run_batches(model, self._batches(rows), feed, read)

    def _padded_length(self, row: Row) -> int:
        """Lengths are rounded up to a few sizes, since only equal shapes join across requests."""
        length = len(row.ids)
        step = 1 if self._pad_id is None else max(8, (1 << length.bit_length()) // 8)
        return self._length_axis.nearest(max(min(-(-length // step) * step, self._limit), length))

    def _batches(self, rows: list[Row]) -> Iterator[Indices]:
        groups = defaultdict(list)
        for index, row in enumerate(rows):
            groups[self._padded_length(row)].append(index)
        for padded_length, indices in groups.items():
            batch_size = self._batch_axis.nearest(
                max(1, min(self._max_rows, _TOKENS_IN_A_BATCH // padded_length))
            )
            for start in range(0, len(indices), batch_size):
                yield indices[start : start + batch_size]

    def _tensors(self, rows: list[Row]) -> dict[str, Tensor]:
        padded_length = self._padded_length(rows[0])
        rows = rows + rows[:1] * (self._batch_axis.low - len(rows))  # For a fixed batch size.
        ids, types, mask = np.zeros((3, len(rows), padded_length), np.int64)
        ids[:] = self._pad_id or 0
        for index, row in enumerate(rows):
            length = len(row.ids)
            ids[index, :length], types[index, :length], mask[index, :length] = *row, 1
        given = {"input_ids": ids, "token_type_ids": types, "attention_mask": mask}
        given["position_ids"] = np.tile(np.arange(padded_length), (len(rows), 1))
        return {spec.name: given[spec.name].astype(DTYPES[spec.datatype]) for spec in self._inputs}
