"""The steps of every inference request: admit it, find its model, and tell the observers."""

import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from inference.dataplane.authorizer import Authorizer, Caller, check_model
from inference.dataplane.context import RequestContext
from inference.dataplane.metrics.counters import Metrics
from inference.dataplane.metrics.replica import ReplicaMetrics
from inference.dataplane.records import REST, STREAM, Observer, RequestRecord, Tracer
from inference.engine import quotas
from inference.engine.errors import Unauthorized
from inference.engine.interfaces import Loaded
from inference.engine.lifecycle.pool import Pool
from registry.contract import scopes
from registry.contract.specs import Grant

logger = logging.getLogger(__name__)

# Enables or disables the named model on behalf of a key. It blocks until the registry has stored
# the change, and returns the first revision that contains the change.
SetEnabled = Callable[[str, bool, Grant], int]


@dataclass(frozen=True)
class DataPlane:
    pool: Pool
    authorizer: Authorizer
    metrics: Metrics
    max_request_bytes: int
    text_needs_key: bool = False  # OVMS's API key guards the text routes even on an open server.
    # Reads the metrics of all replicas that share the port, where there are several. It blocks.
    read_shared_metrics: Callable[[], list[ReplicaMetrics]] | None = None
    set_enabled: SetEnabled | None = None  # None on a server without a registry.
    stopping: threading.Event = field(default_factory=threading.Event)
    # Append to add an observer. Copies of the data plane for other listeners share this list.
    observers: list[Observer] = field(default_factory=list)
    tracer: Tracer | None = None

    def __post_init__(self) -> None:
        if self.metrics.finished not in self.observers:
            self.observers.insert(0, self.metrics.finished)
        if self.tracer and self.tracer.finished not in self.observers:
            self.observers.append(self.tracer.finished)

    def read_metrics(self) -> list[ReplicaMetrics]:
        """The metrics of each replica on the port, with this replica's first. It blocks."""
        return self.read_shared_metrics() if self.read_shared_metrics else [self.metrics.read()]

    def admit(self, caller: Caller, name: str = "") -> Grant | None:
        """Checks the key and its rate. Leave out `name` if the body, not yet read, holds it."""
        if grant := self.authorizer.check(caller, scopes.CAN_INFER, name):
            self.authorizer.check_rate(grant)
            self.metrics.admitted(grant)
        if self.tracer:
            self.tracer.begin(caller.headers)
        return grant

    def find_loaded(self, record: RequestRecord) -> Loaded | None:
        """Returns None if `load` must be awaited. A tensor servable stays usable for as long as
        the caller refers to it, so it need not be borrowed."""
        if servable := self.pool.find_loaded(record.name, record.selector, record.draw):
            record.version = servable.spec.version
        return servable

    async def load(self, record: RequestRecord) -> Loaded:
        servable = await self.pool.obtain(record.name, record.selector, record.draw)
        record.version = servable.spec.version
        return servable

    @asynccontextmanager
    async def borrow(self, record: RequestRecord, context: RequestContext) -> AsyncIterator[Loaded]:
        """Keeps a text request's model loaded during the block.

        The request is finished when `context` closes, which for a stream is after the block.
        """
        if self.text_needs_key and not record.grant:
            raise Unauthorized("This route needs an API key, as 'authorization: Bearer KEY'.")
        check_model(record.grant, record.name)
        context.push(lambda _, error, __: self.finish(record, error))
        if record.method == STREAM and record.interface == REST:  # gRPC counts its own streams.
            quotas.STREAMS.take(context)
            context.callback(quotas.STREAMS.give_back, context)
        async with self.pool.borrow(record.name, record.selector, record.draw) as servable:
            record.version, context.record = servable.spec.version, record
            self.metrics.accepted(record)
            if (route := self.pool.snapshot.routes.get(record.name)) and route.capture_percent:
                record.reply = bytearray()
            context.count_tokens = partial(self._count_tokens, record)
            context.count_events = partial(self.metrics.events, record)
            yield servable

    def finish(self, record: RequestRecord, error: BaseException | None = None) -> None:
        """Tells the observers. They see only requests that got as far as `infer` or `borrow`,
        and passed the access check."""
        if error is not None:
            record.fail(error)
        for observer in self.observers:
            try:
                observer(record)
            except Exception:
                logger.exception("An observer of requests failed")

    def _count_tokens(self, record: RequestRecord, prompt: int, generated: int) -> None:
        self.metrics.tokens(record, prompt, generated)
        record.prompt_tokens += prompt
        record.generated_tokens += generated
