"""What every protocol works with, and the one way in for a text request."""

import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from inference.dataplane import quotas
from inference.dataplane.authorizer import Authorizer, check_model
from inference.dataplane.metrics.counters import Metrics
from inference.dataplane.metrics.reading import REST, Reading
from inference.dataplane.metrics.text_request import TextRequest
from inference.dataplane.reply import Reply
from inference.engine.errors import Unauthorized
from inference.engine.lifecycle.catalogue import Loaded, VersionSelector
from inference.engine.lifecycle.pool import Pool
from registry.contract.specs import Grant

# Switches the named model on or off for the holder of a key. It blocks until the registry has done
# its part, and returns the first revision to show that.
Switch = Callable[[str, bool, Grant], int]


@dataclass(frozen=True)
class DataPlane:
    pool: Pool
    authorizer: Authorizer
    metrics: Metrics
    max_request_bytes: int
    text_needs_key: bool = False  # Even where other requests need none, as with OVMS's own key.
    # The readings of all replicas that share the port, where there are several. It blocks.
    read: Callable[[], list[Reading]] | None = None
    switch: Switch | None = None  # Only a server with a registry has one.
    stopping: threading.Event = field(default_factory=threading.Event)

    def admit(self, grant: Grant | None) -> None:
        self.authorizer.spend(grant)
        self.metrics.admitted(grant)

    @asynccontextmanager
    async def borrow(
        self,
        grant: Grant | None,
        api: str,
        stream: bool,
        name: str,
        selector: VersionSelector,
        reply: Reply,
        interface: str = REST,
    ) -> AsyncIterator[Loaded]:
        """The request is counted when `reply` closes, as a failure if that is by an error."""
        if self.text_needs_key and not grant:
            raise Unauthorized("This route needs an API key, as 'authorization: Bearer KEY'.")
        check_model(grant, name)
        request = TextRequest(self.metrics, grant, api, stream, name, interface)
        reply.push(request.end)
        if stream and interface == REST:  # A gRPC stream is counted whole.
            reply.callback(quotas.STREAMS.take(reply))
        async with self.pool.borrow(name, selector) as servable:
            request.accept(servable.spec.version)
            reply.count_tokens, reply.count_events = request.tokens, request.events
            yield servable
