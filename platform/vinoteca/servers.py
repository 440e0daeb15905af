"""Runs the application on uvicorn or daphne, until SIGINT or SIGTERM."""

import gc
import socket

from django.conf import settings

from inference.protocols.access import Access
from inference.protocols.http import Application

GRACE_SECONDS = 10


def listen(address: str, port: int, *, shared: bool = False) -> socket.socket:
    """Linux spreads new connections evenly over the sockets that share a port."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.create_server((address, port), family=family, backlog=2048, reuse_port=shared)
    # Accepted connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setblocking(False)
    return listener


def settle_access(bind_address: str | None) -> Access:
    access = Access.of(
        bind_address, allow_anonymous=settings.ALLOW_ANONYMOUS, require_key=settings.REQUIRE_KEY
    )
    settings.KEY_REQUIRED = access is Access.KEY
    return access


def replica_name(address: str, port: int) -> str:
    return f"{socket.gethostname()} {address}:{port}"


def run(server: str, application: Application, listener: socket.socket) -> None:
    # By default the collector runs every few requests, and now and then walks all of Django.
    gc.freeze()
    gc.set_threshold(20_000)
    (_run_uvicorn if server == "uvicorn" else _run_daphne)(application, listener)


def _run_uvicorn(application: Application, listener: socket.socket) -> None:
    import uvicorn

    from vinoteca.express import ExpressProtocol

    config = uvicorn.Config(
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
    uvicorn.Server(config).run([listener])


def _run_daphne(application: Application, listener: socket.socket) -> None:
    from vinoteca.daphne_server import PatientServer  # First, as it installs Twisted's reactor.

    # isort: split
    from twisted.internet import reactor

    # daphne's own fd: endpoint is for IPv4 only, so adopt the socket when it is ready.
    def adopt() -> None:
        reactor.adoptStreamPort(listener.fileno(), listener.family, server.http_factory)

    server = PatientServer(
        application, endpoints=["none"], ready_callable=adopt, request_buffer_size=1 << 18
    )
    server.endpoints = []
    server.run()
