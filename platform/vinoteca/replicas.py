"""Runs one replica in this process, or several in child processes that share its port."""

import gc
import os
import signal
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from inference.lifeline import watch_parent
from vinoteca import servers
from vinoteca.supervisor import Supervised


class Siblings(NamedTuple):
    number: int
    replicas: int
    folder: Path  # For their metrics.


def run_one(
    listener: socket.socket,
    server: str,
    siblings: Siblings | None = None,
    on_start: Callable[[], None] = lambda: None,
) -> None:
    from inference.follower import Follower
    from vinoteca.application import build_application

    address, port = listener.getsockname()[:2]
    name = servers.replica_name(address, port) + (f" #{siblings.number}" if siblings else "")
    with closing(Follower(name, siblings.replicas if siblings else 1)) as follower:
        application = build_application(follower.pool, address, siblings and siblings.folder)
        if siblings:
            watch_parent(lambda: os.kill(os.getpid(), signal.SIGTERM))
            while not follower.pool.ready:  # Until then, connections go to those that are.
                time.sleep(0.05)
        on_start()
        # By default the collector runs every few requests, and now and then walks all of Django.
        gc.freeze()
        gc.set_threshold(20_000)
        (servers.run_uvicorn if server == "uvicorn" else servers.run_daphne)(application, listener)


def run_several(listener: socket.socket, server: str, count: int) -> None:
    """All accept from one socket, so one that dies takes only its own connections with it."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="vinoteca-metrics-"))
        children = [
            Supervised(
                f"Replica {number}",
                *("replica", str(listener.fileno()), server, str(number), str(count), folder),
                stop_seconds=servers.GRACE_SECONDS + 5,
                descriptors=[listener.fileno()],
            )
            for number in range(1, count + 1)
        ]
        for child in children:
            stack.callback(child.close)
        # These run first, so that all drain at once and new connections are refused.
        stack.callback(listener.close)
        for child in children:
            stack.callback(child.stop)
        while True:
            time.sleep(3600)
