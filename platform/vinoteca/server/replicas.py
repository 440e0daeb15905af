"""Runs one replica in this process, or several in child processes that share its ports."""

import os
import signal
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from django.conf import settings

from inference.process.parent_watch import watch_parent
from inference.protocols.http import Application
from vinoteca.server import grpc_port, running
from vinoteca.server.ports import Ports, replica_name, tls
from vinoteca.server.supervisor import Supervised

if TYPE_CHECKING:
    from inference.dataplane.plane import DataPlane


def run_alone(
    ports: Ports, listeners: list[socket.socket], server: str, on_start: Callable[[], None]
) -> None:
    from inference.replica.follower import Follower
    from vinoteca.server.application import build_application, build_plane

    with closing(Follower(_name(ports))) as follower:
        plane = build_plane(follower, ports.main.most_public)
        application = build_application(plane)
        on_start()
        running.run(server, _service(application, plane, ports, listeners, shared=False))


def run_several(ports: Ports, listeners: list[socket.socket], server: str, count: int) -> None:
    """Each gets a socket of its own. From a single one, the quickest would take nearly all."""
    for listener in listeners:
        listener.close()
    encoded = msgspec.json.encode(ports).decode()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="vinoteca-metrics-"))
        children = [
            Supervised(
                f"Replica {number}",
                *map(str, ("replica", encoded, server, number, count, folder)),
                stop_seconds=settings.DRAIN_SECONDS + settings.GRACE_SECONDS + 5,
            )
            for number in range(1, count + 1)
        ]
        for child in children:
            stack.callback(child.close)
        for child in children:  # These run first, so that all drain at once.
            stack.callback(child.stop)
        while True:
            time.sleep(3600)


def run_sibling(encoded: str, server: str, number: int, count: int, metrics_folder: Path) -> None:
    from inference.replica.follower import Follower
    from vinoteca.server.application import build_application, build_plane

    ports = msgspec.json.decode(encoded, type=Ports)
    watch_parent(lambda: os.kill(os.getpid(), signal.SIGTERM))
    with closing(Follower(f"{_name(ports)} #{number}", count)) as follower:
        plane = build_plane(follower, ports.main.most_public, metrics_folder / str(number))
        application = build_application(plane)
        while not follower.pool.ready:  # Until then, connections go to those that are.
            time.sleep(0.05)
        listeners = ports.rest.listen(shared=True) if ports.rest else []
        running.run(server, _service(application, plane, ports, listeners, shared=True))


def _service(
    application: Application,
    plane: "DataPlane",
    ports: Ports,
    listeners: list[socket.socket],
    shared: bool,
) -> running.Service:
    return running.Service(
        application,
        listeners,
        beside=partial(grpc_port.start, plane, ports.grpc, shared=shared),
        on_signal=plane.stopping.set,
        drain_seconds=settings.DRAIN_SECONDS,
        grace_seconds=settings.GRACE_SECONDS,
        tls=tls(),
    )


def _name(ports: Ports) -> str:
    return replica_name(ports.main.hosts[0], ports.main.number)
