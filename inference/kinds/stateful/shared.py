"""A stateful model as one of several replicas sees it. The steps of a sequence may reach any
replica, so the model and its sequences are in one process that all replicas share."""

import asyncio
import itertools
import time
from collections.abc import Mapping
from functools import partial

from inference.engine import quotas
from inference.engine.child_model import ChildModel
from inference.engine.datatypes import Tensor
from inference.engine.execution.batching import QueuedRequest
from inference.engine.execution.meter import Meter
from inference.engine.execution.slot import Outputs
from inference.engine.execution.steps import Step
from inference.engine.interfaces import KeepsSequences
from inference.engine.kind import Host
from inference.kinds.stateful.messages import Cancel, Fault, Packed, Result, Started, Submit
from registry.contract.specs import Spec

_HUNG_SECONDS = 30  # How long after a request's last possible timeout the process counts as hung.


class SharedStateful(ChildModel, KeepsSequences):
    meter: Meter

    def __init__(self, spec: Spec, host: Host) -> None:
        super().__init__(spec, host, f"{__package__}.child")
        self._requests: dict[int, QueuedRequest] = {}
        self._ids = itertools.count()
        self._listener: asyncio.Task[None] | None = None
        started = self._load((spec, host.sequence_scan_seconds), Started)
        self.signature, self.device = started.signature, started.device
        self.from_cache, self.meter = started.from_cache, Meter()

    @property
    def idle(self) -> bool:
        return not self._requests

    def gauges(self) -> dict[str, int]:
        return {"ovms_current_requests": len(self._requests)}

    def submit(
        self,
        tensors: Mapping[str, Tensor],
        max_seconds: float | None = None,
        step: Step | None = None,
    ) -> asyncio.Future[Outputs]:
        if self.fault or (self._listener and self._listener.done()):
            raise self._restarting()
        quotas.refuse_if_full()  # Once the step has run, its answer has to be sent.
        if not self._listener:
            self._listener = self._child.listen(Result | Fault, self._receive)
            self._listener.add_done_callback(self._fail_requests)
        loop, number = asyncio.get_running_loop(), next(self._ids)
        packed = {name: Packed.of(tensor) for name, tensor in tensors.items()}
        self._child.send(Submit(number, packed, max_seconds, step))
        seconds = 3 * self.spec.source.settings.timeout_seconds + _HUNG_SECONDS
        request = QueuedRequest([], loop.create_future(), time.monotonic(), seconds)
        self._requests[number] = request
        timer = loop.call_later(seconds, self._kill_as_hung, seconds)
        request.future.add_done_callback(partial(self._forget, number, timer))
        return request.future

    def _receive(self, message: Result | Fault) -> None:
        if isinstance(message, Fault):
            assert self._host.supervisor
            self._host.supervisor.faults.record(self.spec, message.cause, message.text)
        elif (request := self._requests.get(message.id)) and not request.future.done():
            if message.failure:
                request.future.set_exception(message.failure.error())
            else:
                self.meter.ran([request], request.arrived)
                request.future.set_result([each.tensor() for each in message.outputs])

    def _forget(
        self, number: int, timer: asyncio.TimerHandle, future: asyncio.Future[Outputs]
    ) -> None:
        timer.cancel()
        del self._requests[number]
        if future.cancelled() or future.exception():  # As when its client has hung up.
            self._child.send(Cancel(number))

    def _fail_requests(self, _listener: object) -> None:
        for request in self._requests.values():
            if not request.future.done():
                request.future.set_exception(self._restarting())
