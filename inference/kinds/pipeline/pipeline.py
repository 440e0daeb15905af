"""A loaded pipeline. Its nodes borrow their models from the pool, request by request."""

import asyncio
from collections.abc import Mapping
from contextlib import nullcontext
from random import random
from weakref import WeakKeyDictionary

from inference.engine.datatypes import Tensor
from inference.engine.errors import DeadlineExceeded, NotReady, QueueFull, ServingError
from inference.engine.execution.futures import as_future
from inference.engine.execution.slot import Outputs
from inference.engine.execution.validation import conform, select_outputs
from inference.engine.interfaces import TakesTensors
from inference.engine.kind import Obtain
from inference.engine.media.encoded import adapt, needs_adapting
from inference.kinds.pipeline.custom_nodes import CustomNode
from inference.kinds.pipeline.slices import Slices, Tensors, gather, split
from registry.contract.specs import Spec
from registry.pipelines.definition import REQUEST, Link
from registry.pipelines.wiring import Step, wire

SLICES_AT_ONCE = 32  # For one request at one node. This is enough to fill a batch.

Sources = Mapping[str, asyncio.Future[Slices]]

_queue_shares: WeakKeyDictionary[TakesTensors, asyncio.Semaphore] = WeakKeyDictionary()


class Pipeline(TakesTensors):
    device = "its models"

    def __init__(self, spec: Spec, obtain: Obtain) -> None:
        blueprint = spec.info.pipeline
        assert blueprint
        self.spec, self.signature = spec, spec.info.signature
        self.members = sorted(blueprint.definition.members)
        self._obtain = obtain
        self._wiring, self._answer = wire(blueprint.definition), blueprint.definition.links
        self._custom = {name: CustomNode(each) for name, each in blueprint.libraries.items()}
        self._running = 0

    @property
    def idle(self) -> bool:
        return not self._running

    def submit(
        self, tensors: Mapping[str, Tensor], max_seconds: float | None = None
    ) -> asyncio.Future[Outputs]:
        settings = self.spec.source.settings
        if self._running >= settings.max_queue_size:
            raise QueueFull(
                f"Pipeline '{self.spec.name}' has {self._running} requests under way, which is "
                "its limit. Try again shortly."
            )
        seconds = min(max_seconds or settings.timeout_seconds, settings.timeout_seconds)
        future = as_future(self._run(tensors, seconds))
        self._running += 1
        future.add_done_callback(self._on_request_done)
        return future

    def _on_request_done(self, _: object) -> None:
        self._running -= 1

    async def _run(self, tensors: Mapping[str, Tensor], seconds: float) -> Outputs:
        draw = random()  # Drawn once, so that all slices go to the same version of a split alias.
        tasks = {REQUEST: asyncio.ensure_future(self._request_inputs(tensors))}
        for step in self._wiring.steps:
            tasks[step.node.name] = asyncio.ensure_future(self._step(step, tasks, draw))
        try:
            async with asyncio.timeout(seconds):
                await asyncio.gather(*tasks.values())
                return [await self._output(link, tasks) for link in self._answer.values()]
        except TimeoutError:
            raise DeadlineExceeded(
                f"Pipeline '{self.spec.name}' did not answer within {seconds:g} s."
            ) from None
        finally:
            for task in tasks.values():
                task.cancel()

    async def _request_inputs(self, tensors: Mapping[str, Tensor]) -> Slices:
        if needs_adapting(self.signature, tensors):
            tensors = await adapt(self.signature, tensors)
        names = (spec.name for spec in self.signature.inputs)
        inputs = conform(self.signature, tensors, any_bytes=True)
        whole: Slices = {(): dict(zip(names, inputs, strict=True))}
        count = self._wiring.counts.get(REQUEST)
        return whole if count is None else split(whole, count, "The request")

    async def _step(self, step: Step, sources: Sources, draw: float) -> Slices:
        node, subject = step.node, f"Node '{step.node.name}'"
        inputs = await self._read(node.links, sources, len(step.runs), subject)
        outputs: Slices = {place: {} for place in inputs}
        waiting = iter(inputs.items())

        async def work() -> None:
            for place, tensors in waiting:
                given = await self._call(step, tensors, draw)
                outputs[place] = {each.alias: given[each.data_item] for each in node.outputs}

        workers = [asyncio.create_task(work()) for _ in range(min(len(inputs), SLICES_AT_ONCE))]
        try:
            await asyncio.gather(*workers)
        except ServingError as error:
            raise type(error)(f"{subject} of '{self.spec.name}': {error}") from None
        finally:
            for worker in workers:
                worker.cancel()
        count = self._wiring.counts.get(node.name)
        return outputs if count is None else split(outputs, count, subject)

    async def _call(self, step: Step, tensors: Tensors, draw: float) -> Tensors:
        node = step.node
        if node.library_name:
            return await self._custom[node.library_name].call(tensors, node.params)
        model = await self._obtain(node.model_name, node.version or None, draw)
        wanted = [output.data_item for output in node.outputs]
        if (
            not isinstance(model, TakesTensors)
            or model.spec.info.pipeline
            or not all(map(model.signature.output, wanted))
        ):
            raise NotReady(f"'{node.model_name}' has just changed, and no longer fits.")
        positions = select_outputs(model.signature, wanted)
        async with _queue_share_of(model) if step.runs else nullcontext():
            results = await model.submit(tensors)
        return {name: results[position] for name, position in positions.items()}

    async def _output(self, link: Link, sources: Sources) -> Tensor:
        name = link.data_item
        return (await self._read({name: link}, sources, 0, "The response"))[()][name]

    async def _read(
        self, links: Mapping[str, Link], sources: Sources, depth: int, subject: str
    ) -> Slices:
        """Gathers what is split more than `depth` times, and repeats what is split less."""
        columns = []
        for name, link in links.items():
            given = await asyncio.shield(sources[link.node_name])
            column = {place: {name: tensors[link.data_item]} for place, tensors in given.items()}
            levels = len(self._wiring.levels[link.node_name])
            for _ in range(levels - depth):
                column = await asyncio.to_thread(gather, column, subject)
            columns.append((min(levels, depth), column))
        places = max(columns, key=lambda each: each[0])[1]
        return {
            place: {n: t for own, column in columns for n, t in column[place[:own]].items()}
            for place in places
        }


def _queue_share_of(model: TakesTensors) -> asyncio.Semaphore:
    """Limits the slices of all pipelines to half of a model's queue. Otherwise a few requests would
    fill the queue, and the model would refuse both the pipelines and its direct clients."""
    if model not in _queue_shares:
        _queue_shares[model] = asyncio.Semaphore(
            max(1, model.spec.source.settings.max_queue_size // 2)
        )
    return _queue_shares[model]
