import asyncio

import msgspec
from msgspec.structs import replace

from inference.engine import memory
from inference.engine.execution.servable import Servable
from inference.engine.graph_check import check_graph
from inference.engine.interfaces import TakesTensors
from inference.engine.kind import NO_HOST
from inference.engine.side_files import graph_source
from registry.contract.specs import ModelInfo


def check(candidate):
    first, second = check_graph(candidate), check_graph(candidate.other_graph("second"))
    metadata = {"second": msgspec.to_builtins(second), "width": first.example_shapes[0][1]}
    info = replace(first, kind="toy", metadata=metadata)
    before = memory.resident()
    chain = Chain(candidate.spec(info))
    return replace(info, memory=memory.taken_since(before, candidate.source, chain.device))


class Chain(TakesTensors):
    def __init__(self, spec, host=NO_HOST):
        info = msgspec.convert(spec.info.metadata["second"], ModelInfo)
        self._first = Servable(spec, host)
        self._second = Servable(
            replace(spec, source=graph_source(spec.source, "second"), info=info), host
        )
        self.spec, self.signature, self.device = spec, spec.info.signature, self._first.device
        self.from_cache = self._first.from_cache and self._second.from_cache

    @property
    def idle(self):
        return self._first.idle and self._second.idle

    def submit(self, tensors, max_seconds=None):
        async def run():
            (between,) = await self._first.submit(tensors, max_seconds)
            return await self._second.submit({"x": between}, max_seconds)

        return asyncio.ensure_future(run())
