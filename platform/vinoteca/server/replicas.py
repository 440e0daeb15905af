"""Runs several replicas in child processes that share the server's ports."""

import socket
import tempfile
import time
from contextlib import ExitStack

import msgspec
from django.conf import settings

from vinoteca.server.ports import Ports
from vinoteca.server.supervisor import Supervised


def run_several(ports: Ports, listeners: list[socket.socket], server: str, count: int) -> None:
    """Each replica opens its own socket. On a shared one, the quickest takes most connections."""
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
