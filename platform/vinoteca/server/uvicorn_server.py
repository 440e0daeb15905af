"""uvicorn, with our protocol, our limits on connections, and our way of stopping."""

import asyncio
import logging
import math
import socket
import time

import uvicorn

from inference.protocols.http import Application
from registry.contract.limits import GRACE_SECONDS, IDLE_SECONDS
from vinoteca.server.connection_timeouts import ConnectionTimeouts, abort_idle
from vinoteca.server.fast_path import FastPathProtocol
from vinoteca.server.running import Service, Tls

logger = logging.getLogger(__name__)


class Server(uvicorn.Server):
    def __init__(
        self, application: Application, grace: float = GRACE_SECONDS, tls: Tls | None = None
    ) -> None:
        config = uvicorn.Config(
            application,
            interface="asgi3",
            http=FastPathProtocol,
            lifespan="off",
            ws="wsproto",
            ws_max_size=1 << 12,  # The admin's pages only listen.
            log_config=None,
            access_log=False,
            proxy_headers=False,  # Our access check reads these headers, and trusts none of them.
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS.value,
            timeout_graceful_shutdown=math.ceil(grace) + 2,
            ssl_certfile=tls.certificate if tls else None,
            ssl_keyfile=tls.key if tls else None,
        )
        super().__init__(config)
        self._timeouts, self._grace = ConnectionTimeouts(), grace

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:  # Once a second.
            self._timeouts.enforce(self.server_state.connections)
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.config.is_ssl:
            abort_idle(self.server_state.connections)
        timer = asyncio.get_running_loop().call_later(self._grace, self._abort_connections)
        await super().shutdown(sockets)
        timer.cancel()

    def _abort_connections(self) -> None:
        """Handlers end quietly on a disconnect, but log a traceback if uvicorn cancels them."""
        if connections := list(self.server_state.connections):
            logger.warning("The grace period is over. Requests cut off: %d", len(connections))
        for connection in connections:
            connection.transport.abort()


class _ReplicaServer(Server):
    def __init__(self, service: Service) -> None:
        super().__init__(service.application, service.grace_seconds, service.tls)
        self._service = service

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._stop_grpc = await self._service.start_grpc()
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.on_signal()
        closing_time = time.monotonic() + self._service.drain_seconds
        while time.monotonic() < closing_time and not self.force_exit:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        await asyncio.gather(super().shutdown(sockets), self._stop_grpc())


def serve(service: Service) -> None:
    _ReplicaServer(service).run(service.listeners)
