"""Decodes a request's images on threads, a few at a time, and runs them in batches."""

import asyncio
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from inference.engine import quotas
from inference.engine.datatypes import DTYPES, Tensor
from inference.engine.errors import DeadlineExceeded
from inference.engine.execution.servable import Servable
from inference.engine.execution.slot import Outputs
from inference.engine.execution.validation import select_outputs
from inference.engine.media import pictures
from inference.engine.tasks import Images
from inference.engine.text.batches import Indices, run_batches
from registry.contract.classifier_metadata import ImageRecipe
from registry.contract.shapes import ANY
from registry.contract.specs import Spec, TensorSpec

T = TypeVar("T")

_IMAGES_IN_A_BATCH = 8
_BATCHES_AT_ONCE = 2  # One runs while the next is decoded.


class ImageOutputs(NamedTuple):
    outputs: list[Tensor]  # Without the batch axis.
    size: tuple[int, int]  # The upright image's width and height.


class ImageBatches:
    def __init__(self, spec: Spec, outputs: Sequence[str], recipe: ImageRecipe) -> None:
        signature, self._settings = spec.info.signature, spec.source.settings
        # A detector may also take a mask of its pixels, which has one axis less.
        self._input, *self._masks = sorted(
            signature.inputs, key=lambda spec: -len(spec.shape or ())
        )
        positions = select_outputs(signature, outputs)
        self._outputs = [positions[name] for name in outputs]
        self._name, self._recipe = spec.name, recipe
        self._batch_axis = self._input.shape[0] if self._input.shape else ANY
        # Images whose sizes vary cannot share a batch.
        most = min(
            spec.info.max_rows(self._settings), 1 if recipe.longest_edge else _IMAGES_IN_A_BATCH
        )
        self._batch_size = self._batch_axis.nearest(most)
        self._decoding = 0  # Requests that are decoding images, and so are not in the queue.

    async def run(self, model: Servable, images: Images) -> list[ImageOutputs]:
        if self._decoding > self._settings.max_queue_size:
            raise model.queue_full_error()
        loop, dtype = asyncio.get_running_loop(), DTYPES[self._input.datatype]
        admitting = loop.run_in_executor(pictures.THREADS, pictures.admit, images)
        (admitted,) = await self._wait([admitting])
        held = min(len(images), self._batch_size * _BATCHES_AT_ONCE)
        quotas.count(held * math.prod(self._recipe.size) * len(self._recipe.scale) * dtype.itemsize)

        sizes: dict[int, tuple[int, int]] = {}

        def prepare(picture: pictures.Picture) -> Tensor:
            row, sizes[picture.place] = pictures.prepare(picture, self._recipe, dtype)
            return row

        async def feed(indices: Indices) -> dict[str, Tensor]:
            chosen = [admitted[index] for index in indices]
            rows = await self._wait([loop.run_in_executor(p.threads, prepare, p) for p in chosen])
            rows += rows[:1] * (self._batch_axis.low - len(rows))  # For a fixed batch size.
            pixels = (
                rows[0][np.newaxis] if len(rows) == 1 else await asyncio.to_thread(np.stack, rows)
            )
            return {self._input.name: pixels} | {
                mask.name: _ones(mask, pixels) for mask in self._masks
            }

        async def read(indices: Indices, outputs: Outputs) -> list[ImageOutputs]:
            quotas.count(sum(outputs[position].nbytes for position in self._outputs))
            return [
                ImageOutputs([outputs[position][row] for position in self._outputs], sizes[index])
                for row, index in enumerate(indices)
            ]

        places = list(range(len(images)))
        batches = [
            places[start : start + self._batch_size] for start in places[:: self._batch_size]
        ]
        return await run_batches(model, batches, feed, read, _BATCHES_AT_ONCE)

    async def _wait(self, work: list[asyncio.Future[T]]) -> list[T]:
        seconds = self._settings.timeout_seconds
        self._decoding += 1
        try:
            async with asyncio.timeout(seconds):
                return await asyncio.gather(*work)
        except TimeoutError:
            message = f"The images for model '{self._name}' were not decoded within {seconds:g} s."
            raise DeadlineExceeded(message) from None
        finally:
            self._decoding -= 1
            for future in work:
                future.cancel()  # Skips any decoding that has not started.


def _ones(mask: TensorSpec, pixels: Tensor) -> Tensor:
    sizes = zip(mask.shape or (ANY,) * 3, (len(pixels), *pixels.shape[2:]), strict=True)
    return np.ones([axis.nearest(size) for axis, size in sizes], DTYPES[mask.datatype])
