"""A stateful model as one of several replicas sees it. The steps of a sequence may reach any
replica, so the model and its sequences are in one process that all replicas share."""

import asyncio
import itertools
import time
from collections.abc import Mapping
from functools import partial

from inference.engine import quotas
from inference.engine.datatypes import Tensor
from inference.engine.errors import LoadError, NotReady
from inference.engine.execution.batching import QueuedRequest
from inference.engine.execution.meter import Meter
from inference.engine.execution.slot import Outputs
from inference.engine.execution.steps import Step
from inference.engine.interfaces import KeepsSequences
from inference.engine.isolation.messages import Failure
from inference.engine.kind import Host
from inference.kinds.stateful.messages import Cancel, Fault, Packed, Result, Started, Submit
from inference.process.children import ChildEnded
from inference.process.sharing.child import start_child
from registry.contract.specs import Spec

_LOAD_SECONDS = 3600
_HUNG_SECONDS = 30  # How long after a request's last possible timeout the process counts as hung.


class SharedStateful(KeepsSequences):
    meter: Meter

    def __init__(self, spec: Spec, host: Host) -> None:
        self.spec, self.meter, self._host = spec, Meter(), host
        self._requests: dict[int, QueuedRequest] = {}
        self._ids = itertools.count()
        self._listener: asyncio.Task[None] | None = None
        self._child = start_child(f"{__package__}.child", spec, host.broker)
        try:
            started = self._load()
        except LoadError:
            self.close()
            raise
        self.signature, self.device = started.signature, started.device
        self.from_cache = started.from_cache
        self._child.watch(self._report_death)

    @property
    def idle(self) -> bool:
        return not self._requests

    def gauges(self) -> dict[str, int]:
        return {"ovms_current_requests": len(self._requests)}

    def close(self) -> None:
        self._child.close()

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
        timer = loop.call_later(seconds, self._kill_as_hung)
        request.future.add_done_callback(partial(self._forget, number, timer))
        return request.future

    def _load(self) -> Started:
        self._child.send((self.spec, self._host.sequence_scan_seconds))
        try:
            replies: list[Started | Failure] = self._child.receive(Started | Failure, _LOAD_SECONDS)
        except ChildEnded as ended:
            raise LoadError(ended.sentence) from None
        if not replies:
            raise LoadError(f"It did not load within {_LOAD_SECONDS} s.")
        if isinstance(reply := replies[0], Failure):
            raise LoadError(reply.message)
        return reply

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

    def _restarting(self) -> NotReady:
        return NotReady(f"Model '{self.spec.name}' is restarting. {self.fault}".strip())

    def _kill_as_hung(self) -> None:
        self.fault = "Its process hung."
        self._child.kill()

    def _report_death(self, ended: ChildEnded) -> None:
        self.fault = self.fault or ended.sentence
        self._host.on_fault()
