"""Keeps a shutdown from cancelling calls.

When gRPC shuts down, it answers CANCELLED to every call that has arrived but has no handler yet,
and clients do not retry that status. So new calls are first held until no more arrive. Then gRPC
tells the clients to go elsewhere, and the held calls get UNAVAILABLE, which clients do retry.
"""

import asyncio

import grpc

from inference.engine.errors import NotReady
from inference.protocols.grpc.calls import Context, fail

_QUIET_SECONDS = 0.1
_MOST_ROUNDS = 10  # A client that never waits for its answers would otherwise keep the port open.


class NewCallHolder(grpc.GenericRpcHandler):
    """gRPC asks this handler first. It takes no calls until `hold` is called."""

    def __init__(self) -> None:
        self._handler: grpc.RpcMethodHandler | None = None
        self._held = 0
        self._released = asyncio.Event()

    def service(self, _: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler | None:
        return self._handler

    async def hold(self) -> None:
        """Returns once every client is waiting, or idle."""
        self._handler = grpc.stream_stream_rpc_method_handler(self._refuse_later)
        for _ in range(_MOST_ROUNDS):
            before = self._held
            await asyncio.sleep(_QUIET_SECONDS)
            if self._held == before:
                return

    async def refuse(self) -> None:
        """Run this during the shutdown. It first waits, so that clients retry on another server."""
        if self._held:
            await asyncio.sleep(_QUIET_SECONDS)
        self._released.set()

    async def _refuse_later(self, _: object, context: Context) -> None:
        self._held += 1
        await self._released.wait()
        fail(context, NotReady("The server is stopping. Send the request again."))
