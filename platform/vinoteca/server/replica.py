"""Runs a replica in this process: HTTP and gRPC on one event loop, until SIGINT or SIGTERM."""

import gc
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import msgspec
from django.conf import settings

from inference.dataplane.plane import DataPlane
from inference.engine import memory
from inference.process.parent_watch import watch_parent
from inference.protocols.http import Application
from inference.replica.follower import Follower
from vinoteca.server import uvicorn_server
from vinoteca.server.application import build_application, build_plane
from vinoteca.server.ports import Port, Ports, access_on, replica_name, tls
from vinoteca.server.running import Service, Stop
from vinoteca.server.supervisor import BROKER, METRICS

logger = logging.getLogger(__name__)

_TIDY_SECONDS = 5  # After the grace period, to stop the worker and report to the registry.


def run_alone(
    ports: Ports, listeners: list[socket.socket], server: str, on_start: Callable[[], None]
) -> None:
    with closing(Follower(_name(ports))) as follower:
        plane = build_plane(follower, ports.main.most_public)
        application = build_application(plane)
        on_start()
        _run(server, application, plane, ports, listeners, shared=False)


def run_sibling(encoded: str, server: str, number: int, count: int, folder: Path) -> None:
    ports = msgspec.json.decode(encoded, type=Ports)
    watch_parent(lambda: os.kill(os.getpid(), signal.SIGTERM))
    with closing(Follower(f"{_name(ports)} #{number}", count, folder / BROKER)) as follower:
        plane = build_plane(follower, ports.main.most_public, folder / METRICS / str(number))
        application = build_application(plane)
        while not follower.pool.ready:  # Meanwhile, the ready replicas get the connections.
            time.sleep(0.05)
        listeners = ports.rest.listen(shared=True) if ports.rest else []
        _run(server, application, plane, ports, listeners, shared=True)


def _run(
    server: str,
    application: Application,
    plane: DataPlane,
    ports: Ports,
    listeners: list[socket.socket],
    shared: bool,
) -> None:
    service = Service(
        application,
        listeners,
        start_grpc=partial(_start_grpc, plane, ports.grpc, shared=shared),
        on_signal=partial(_begin_stopping, plane),
        drain_seconds=settings.DRAIN_SECONDS,
        grace_seconds=settings.GRACE_SECONDS,
        tls=tls(),
    )
    # By default the garbage collector runs every few requests, and sometimes walks all Django.
    gc.freeze()
    gc.set_threshold(20_000)
    memory.keep_for_reuse()
    if server == "uvicorn":
        uvicorn_server.serve(service)
    else:
        from vinoteca.server import daphne_server  # Importing it installs Twisted's reactor.

        daphne_server.serve(service)


def _begin_stopping(plane: DataPlane) -> None:
    """Nothing can interrupt an inference or a compilation in this process, so a timer ends it."""

    def exit_now() -> None:
        logger.error("Work is still running after the grace period, so the server exits now")
        os._exit(1)

    plane.stopping.set()
    timer = threading.Timer(
        settings.DRAIN_SECONDS + settings.GRACE_SECONDS + _TIDY_SECONDS, exit_now
    )
    timer.daemon = True
    timer.start()


async def _start_grpc(plane: DataPlane, port: Port | None, *, shared: bool) -> Stop:
    if not port:
        return _no_grpc_to_stop
    from inference.protocols.grpc import server

    try:
        running = await server.start(
            replace(plane, authorizer=plane.authorizer.with_access(access_on(port.most_public))),
            port.hosts,
            port.number,
            shared=shared,
            strict_readiness=settings.STRICT_READINESS,
            options=settings.GRPC_CHANNEL_ARGUMENTS,
            tls=tls(),
        )
    except OSError as error:  # Another process has taken the port since `serve` tried it.
        message = f"Cannot listen on --port {port.number}: {error.strerror}."
        raise click.ClickException(message) from None
    return partial(running.stop, settings.GRACE_SECONDS)


async def _no_grpc_to_stop() -> None:
    pass


def _name(ports: Ports) -> str:
    return replica_name(ports.main.hosts[0], ports.main.number)
