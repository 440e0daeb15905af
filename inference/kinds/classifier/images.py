"""Decodes a request's images on threads, a few at a time, and runs them in batches."""

import asyncio
import math
from typing import TypeVar

import numpy as np

from inference.engine import quotas
from inference.engine.datatypes import DTYPES, Tensor
from inference.engine.errors import DeadlineExceeded
from inference.engine.execution.servable import Servable
from inference.engine.execution.slot import Outputs
from inference.engine.media import pictures
from inference.engine.text.batches import Indices, run_batches
from registry.contract.classifier_metadata import ImageRecipe
from registry.contract.shapes import ANY
from registry.contract.specs import Spec

T = TypeVar("T")

_IMAGES_IN_A_BATCH = 8
_BATCHES_AT_ONCE = 2  # One runs while the next is decoded.


class ImageBatches:
    def __init__(self, spec: Spec, output: str, recipe: ImageRecipe) -> None:
        signature, self._settings = spec.info.signature, spec.source.settings
        (self._input,) = signature.inputs
        self._output = [tensor.name for tensor in signature.outputs].index(output)
        self._name, self._recipe = spec.name, recipe
        self._batch_axis = self._input.shape[0] if self._input.shape else ANY
        most = min(spec.info.max_rows(self._settings), _IMAGES_IN_A_BATCH)
        self._batch_size = self._batch_axis.nearest(most)
        self._decoding = 0  # Requests that are decoding images, and so are not in the queue.

    async def run(self, model: Servable, images: list[str]) -> Tensor:
        """The model's output for each image."""
        if self._decoding > self._settings.max_queue_size:
            raise model.queue_full_error()
        loop, dtype = asyncio.get_running_loop(), DTYPES[self._input.datatype]
        admitting = loop.run_in_executor(pictures.THREADS, pictures.admit, images)
        (admitted,) = await self._wait([admitting])
        held = min(len(images), self._batch_size * _BATCHES_AT_ONCE)
        quotas.count(held * math.prod(self._recipe.size) * len(self._recipe.scale) * dtype.itemsize)

        def decode(picture: pictures.Picture) -> asyncio.Future[Tensor]:
            threads = picture.threads
            return loop.run_in_executor(threads, pictures.prepare, picture, self._recipe, dtype)

        async def feed(indices: Indices) -> dict[str, Tensor]:
            rows = await self._wait([decode(admitted[index]) for index in indices])
            rows += rows[:1] * (self._batch_axis.low - len(rows))  # For a fixed batch size.
            if len(rows) == 1:
                return {self._input.name: rows[0][np.newaxis]}
            return {self._input.name: await asyncio.to_thread(np.stack, rows)}

        async def read(indices: Indices, outputs: Outputs) -> Tensor:
            return outputs[self._output][: len(indices)]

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
