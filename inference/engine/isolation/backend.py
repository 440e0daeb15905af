"""Runs a servable's batches in a model process, and finds the request that ends such a process.

After a model has ended a process, it is in quarantine for a minute. Its requests then run one at
a time, in two processes of its own. So a bad request is identified for certain, and while it hangs
or crashes in one process, the other process answers everyone else.
"""

import asyncio
import contextvars
import hashlib
import logging
import math
import time
import weakref
from collections.abc import Callable

import msgspec

from inference.engine.errors import DeadlineExceeded, ModelCrashed, OutOfMemory, ServingError
from inference.engine.execution.backend import Backend, Done, Results
from inference.engine.execution.batching import QueuedRequest
from inference.engine.execution.slot import Inputs
from inference.engine.isolation.instance import LEAST_RUN_SECONDS, Instance, ModelAtFault
from inference.engine.isolation.process import CRASH, MEMORY, REPLICAS, TIMEOUT, Death
from inference.engine.isolation.shared_memory import cost_to_pack, tensors_of
from inference.engine.isolation.supervisor import Supervisor
from registry.contract.isolation import AFTER_FAULT, FOR_REPLICAS, SHARED, Placement
from registry.contract.specs import Spec

logger = logging.getLogger(__name__)

QUARANTINE_SECONDS = 60.0
_ATTEMPTS = 3  # Of a request whose process someone else keeps killing, such as the kernel.

_ERRORS = {CRASH: ModelCrashed, TIMEOUT: DeadlineExceeded, MEMORY: OutOfMemory}


class IsolatedBackend(Backend):
    """Built on any thread, then used from one event loop."""

    def __init__(
        self,
        spec: Spec,
        placement: Placement,
        supervisor: Supervisor,
        on_failure: Callable[[str], None],
    ) -> None:
        self._spec, self._supervisor, self._on_failure = spec, supervisor, on_failure
        self._first_placement = placement
        self.placement = self._place()
        group = SHARED if self.placement.isolation == SHARED else None
        self._instances = [self._instance(REPLICAS if placement == FOR_REPLICAS else group)]
        self.description = self._instances[0].load()
        self.slot_count, self.max_rows = self._usual = (
            self.description.slot_count,
            spec.info.max_rows(spec.source.settings),
        )
        self._tasks: set[asyncio.Task[None]] = set()
        self._occupied: list[Instance] = []
        self._quarantined, self._quarantine_ends, self._fault_at = False, 0.0, -math.inf
        # For the inputs that have ended a process: how, and until when they are refused.
        self._refused: dict[bytes, tuple[Death, float]] = {}

    def start(
        self, loop: asyncio.AbstractEventLoop, slot: int, batch: list[QueuedRequest], done: Done
    ) -> None:
        # A new context, or the log would name whichever request started the batch.
        task = loop.create_task(self._report(slot, batch, done), context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def excuses_delay(self, now: float) -> bool:
        timeout = self._spec.source.settings.timeout_seconds
        starts = [since for each in self._instances for since in each.running_since.values()]
        may_hang = now - min(starts, default=now) > timeout / 2
        recovered = max(self._fault_at, *(each.waited_until for each in self._instances))
        return timeout >= LEAST_RUN_SECONDS and (may_hang or now < recovered + timeout)

    def _instance(self, group: str | None) -> Instance:
        return Instance(self._spec, self._supervisor, self._on_failure, group)

    def _place(self) -> Placement:
        was_at_fault = self._spec.version_id in self._supervisor.offenders
        first = self._first_placement
        return AFTER_FAULT if first.isolation == SHARED and was_at_fault else first

    async def _report(self, slot: int, batch: list[QueuedRequest], done: Done) -> None:
        try:
            run = self._run_in_quarantine if self._quarantined else self._run
            results = await run(slot, batch)
        except Exception as error:
            if not isinstance(error, ServingError):
                logger.exception("Model '%s' failed", self._spec.name)
            kind = type(error) if isinstance(error, ServingError) else ServingError
            results = [kind(str(error)) for _ in batch]
        done(results)

    async def _run(self, slot: int, batch: list[QueuedRequest]) -> Results:
        instance = self._instances[0]
        if len(instance.running_since) >= self.slot_count:
            # It was started with the slots of a quarantine that is over.
            return [None] * len(batch)
        try:
            return await instance.run(slot, [request.inputs for request in batch])
        except ModelAtFault as fault:
            self._quarantine()
            # A crash or a lack of memory may be the late effect of an earlier request.
            if fault.overdue and len(batch) == 1:
                return [await self._blame(batch[0], fault.death)]
            return [None] * len(batch)

    async def _run_in_quarantine(self, slot: int, batch: list[QueuedRequest]) -> Results:
        free = [each for each in self._instances if each not in self._occupied]
        if len(batch) > 1 or not free:
            return [None] * len(batch)  # It was started just before the quarantine.
        self._occupied.append(instance := max(free, key=lambda each: each.ready))
        try:
            (request,) = batch
            digest = await _digest(request.inputs) if self._refused else b""
            if refusal := self._refusal(digest):
                return [refusal]
            return await self._run_until_certain(instance, request, digest)
        finally:
            self._occupied.remove(instance)

    async def _run_until_certain(
        self, instance: Instance, request: QueuedRequest, digest: bytes
    ) -> Results:
        """An earlier request may have corrupted a process, so only a death in a new one counts."""
        for _ in range(_ATTEMPTS):
            try:
                results = await instance.run(0, [request.inputs])
            except ModelAtFault as fault:
                death = fault.death
                self._quarantine()
                instance.load_soon()
                if fault.overdue or (fault.first and not death.from_outside):
                    break
            else:
                self._refused.pop(digest, None)
                return results
        return [await self._blame(request, death)]

    def _refusal(self, digest: bytes) -> ServingError | None:
        """Once its time is up, one such request is tried again, in case it was blamed wrongly."""
        if not (known := self._refused.get(digest)):
            return None
        death, until = known
        self._quarantine_ends = time.monotonic() + QUARANTINE_SECONDS
        if time.monotonic() >= until:
            self._refuse(digest, death)
            return None
        return _ERRORS[death.cause](
            f"Model '{self._spec.name}' did not run this request. On the same inputs, its process "
            f"{death.how} a moment ago."
        )

    def _refuse(self, digest: bytes, death: Death) -> None:
        seconds = QUARANTINE_SECONDS + self._spec.source.settings.timeout_seconds
        self._refused[digest] = death, time.monotonic() + seconds

    async def _blame(self, request: QueuedRequest, death: Death) -> ServingError:
        spec = self._spec
        logger.error(
            "The process of '%s' version %d %s, on request %s",
            *(spec.name, spec.version, death.how, request.id.decode() or "without an id"),
        )
        self._refuse(await _digest(request.inputs), death)
        return _ERRORS[death.cause](
            f"The process of model '{spec.name}' {death.how}, while it ran this request. Check "
            "the request's values and sizes. Other requests are not affected."
        )

    def _quarantine(self) -> None:
        spec, supervisor, now = self._spec, self._supervisor, time.monotonic()
        self._fault_at, self._quarantine_ends = now, now + QUARANTINE_SECONDS
        if self._quarantined:
            return
        self._quarantined = True
        supervisor.offenders.add(spec.version_id)
        self.placement = self._place()
        spare, size = supervisor.spare_bytes(), spec.info.memory
        if self.placement != FOR_REPLICAS:
            groups: list[str | None] = [None] * (2 if size <= spare else 1)
        else:  # The budget holds only a part of one copy, so without room it stays shared.
            groups = [None for _ in range(min(2, spare // size))] if size <= spare else [REPLICAS]
        self._instances = [self._instance(group) for group in groups]
        for instance in self._instances:
            instance.load_soon()
        self.slot_count, self.max_rows = len(groups), 1
        self._end_quarantine_when_due(weakref.ref(self))

    @staticmethod
    def _end_quarantine_when_due(reference: "weakref.ref[IsolatedBackend]") -> None:
        if not (self := reference()):
            return
        if (left := self._quarantine_ends - time.monotonic()) > 0:
            asyncio.get_running_loop().call_later(left, self._end_quarantine_when_due, reference)
            return
        self._quarantined, self._refused = False, {}
        self._instances = [min(self._instances, key=lambda each: each in self._occupied)]
        if self.placement == FOR_REPLICAS:
            self._instances = [self._instance(REPLICAS)]
            self._instances[0].load_soon()
        self.slot_count, self.max_rows = self._usual


async def _digest(inputs: Inputs) -> bytes:
    def compute() -> bytes:
        digest = hashlib.sha256()
        for tensor in tensors_of([inputs]):
            digest.update(repr(tensor.shape).encode())
            is_text = tensor.dtype.hasobject
            digest.update(msgspec.msgpack.encode(tensor.tolist()) if is_text else tensor.tobytes())
        return digest.digest()

    return compute() if cost_to_pack([inputs]) < 1 << 18 else await asyncio.to_thread(compute)
