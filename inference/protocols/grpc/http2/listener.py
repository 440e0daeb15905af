"""The port: accepts connections, starts each call's method, and enforces the limits on time."""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from inference.engine.errors import NotOffered, QueueFull
from inference.protocols.grpc.calls import Method
from inference.protocols.grpc.http2.call import Http2Call
from inference.protocols.grpc.http2.connection import Connection
from inference.protocols.sockets import BACKLOG, listen
from registry.contract.limits import CONNECTIONS


class Http2Listener:
    def __init__(self, methods: Mapping[bytes, Method], *, shared: bool) -> None:
        self._methods, self._shared = methods, shared
        self._loop = asyncio.get_running_loop()
        self._servers: list[asyncio.Server] = []
        self._connections: set[Connection] = set()
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self, hosts: Sequence[str], port: int, tls: tuple[str, str] | None) -> int:
        accept = partial(Connection, self._connections, self._start_call)
        context = _tls_context(*tls) if tls else None
        for host in hosts:
            listener = self._bind(host, port)
            port = listener.getsockname()[1]
            self._servers.append(
                await self._loop.create_server(accept, sock=listener, ssl=context, backlog=BACKLOG)
            )
        self._check_progress()
        return port

    async def stop(self, grace: float) -> None:
        for server in self._servers:
            server.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                while self._connections:  # One whose handshake was under way may still join.
                    for connection in list(self._connections):
                        connection.go_away()
                    await asyncio.sleep(0.02)
        self._timer.cancel()
        for connection in list(self._connections):
            connection.transport.abort()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=1)

    def _bind(self, host: str, port: int) -> socket.socket:
        """As in grpcio, an address that means every interface covers both IPv4 and IPv6."""
        both = ipaddress.ip_address(host).is_unspecified and socket.has_dualstack_ipv6()
        return listen("::" if both else host, port, shared=self._shared, dual_stack=both)

    def _start_call(self, call: Http2Call) -> None:
        """A call costs what a connection costs over HTTP/1, so the same limit applies. A cancelled
        call counts until its task has ended."""
        path = call.headers.get(b":path", b"")
        if not (method := self._methods.get(path)):
            call.fail(NotOffered(f"There is no method {path[:200].decode(errors='replace')}."))
        elif len(self._tasks) >= CONNECTIONS.value:
            call.fail(QueueFull(f"The server is at its limit of {CONNECTIONS} open calls."))
        else:
            call.task = self._loop.create_task(call.run(method))
            self._tasks.add(call.task)
            call.task.add_done_callback(self._tasks.discard)

    def _check_progress(self) -> None:
        """One scan a second costs less than a timer for each call."""
        self._timer = self._loop.call_later(1, self._check_progress)
        for connection in list(self._connections):
            connection.check_progress()


def _tls_context(certificate: str, key: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.set_alpn_protocols(["h2"])
    return context
