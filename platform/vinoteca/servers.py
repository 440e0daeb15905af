"""Runs the application on uvicorn or daphne, and gRPC on the same loop, until SIGINT or SIGTERM."""

import asyncio
import gc
import socket
from collections.abc import Callable, Coroutine
from typing import Any

from inference.engine import memory
from inference.protocols.http import Application

GRACE_SECONDS = 10

Stop = Callable[[], Coroutine[Any, Any, None]]
Start = Callable[[], Coroutine[Any, Any, Stop]]


def listen(address: str, port: int, *, shared: bool = False) -> socket.socket:
    """Linux spreads new connections evenly over the sockets that share a port."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.create_server((address, port), family=family, backlog=2048, reuse_port=shared)
    # Accepted connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setblocking(False)
    return listener


def run(
    server: str, application: Application, listeners: list[socket.socket], beside: Start
) -> None:
    """What runs `beside` starts first, so a server that answers over HTTP has all its ports."""
    # By default the collector runs every few requests, and now and then walks all of Django.
    gc.freeze()
    gc.set_threshold(20_000)
    memory.keep_for_reuse()
    (_run_uvicorn if server == "uvicorn" else _run_daphne)(application, listeners, beside)


def uvicorn_config(application: Application) -> Any:
    import uvicorn

    from vinoteca.express import ExpressProtocol

    return uvicorn.Config(
        application,
        interface="asgi3",
        http=ExpressProtocol,
        lifespan="off",
        ws="wsproto",
        ws_max_size=1 << 12,  # The admin's pages only listen.
        log_config=None,
        access_log=False,
        proxy_headers=False,  # Access looks for these headers itself, and trusts none of them.
        server_header=False,
        # Longer than clients' and load balancers' own, so that they are the ones to close.
        timeout_keep_alive=620,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )


def _run_uvicorn(application: Application, listeners: list[socket.socket], beside: Start) -> None:
    import uvicorn

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            self._stop_beside = await beside()
            await super().startup(sockets)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            await asyncio.gather(super().shutdown(sockets), self._stop_beside())

    Server(uvicorn_config(application)).run(listeners)


def _run_daphne(application: Application, listeners: list[socket.socket], beside: Start) -> None:
    from vinoteca.daphne_server import PatientServer  # First, as it installs Twisted's reactor.

    # isort: split
    from daphne.server import twisted_loop
    from twisted.internet import defer, reactor

    # daphne's own fd: endpoint is for IPv4 only, so adopt the sockets when it is ready.
    def adopt() -> None:
        for listener in listeners:
            reactor.adoptStreamPort(listener.fileno(), listener.family, server.http_factory)

    stop = twisted_loop.run_until_complete(beside())
    reactor.addSystemEventTrigger(
        "before", "shutdown", lambda: defer.Deferred.fromFuture(twisted_loop.create_task(stop()))
    )
    server = PatientServer(
        application, endpoints=["none"], ready_callable=adopt, request_buffer_size=1 << 18
    )
    server.endpoints = []
    server.run()
