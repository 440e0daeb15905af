"""Runs one replica in this process, or several in child processes that share its port."""

import os
import signal
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from inference.lifeline import watch_parent
from vinoteca import servers
from vinoteca.supervisor import Supervised


def run_alone(listener: socket.socket, server: str, on_start: Callable[[], None]) -> None:
    from inference.follower import Follower
    from vinoteca.application import build_application

    address, port = listener.getsockname()[:2]
    with closing(Follower(servers.replica_name(address, port))) as follower:
        application = build_application(follower, address)
        on_start()
        servers.run(server, application, listener)


def run_several(listener: socket.socket, server: str, count: int) -> None:
    """Each gets a socket of its own. From a single one, the quickest would take nearly all."""
    address, port = listener.getsockname()[:2]
    listener.close()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="vinoteca-metrics-"))
        children = [
            Supervised(
                f"Replica {number}",
                *map(str, ("replica", address, port, server, number, count, folder)),
                stop_seconds=servers.GRACE_SECONDS + 5,
            )
            for number in range(1, count + 1)
        ]
        for child in children:
            stack.callback(child.close)
        for child in children:  # These run first, so that all drain at once.
            stack.callback(child.stop)
        while True:
            time.sleep(3600)


def run_sibling(
    address: str, port: int, server: str, number: int, count: int, metrics_folder: Path
) -> None:
    from inference.follower import Follower
    from vinoteca.application import build_application

    watch_parent(lambda: os.kill(os.getpid(), signal.SIGTERM))
    with closing(Follower(f"{servers.replica_name(address, port)} #{number}", count)) as follower:
        application = build_application(follower, address, metrics_folder / str(number))
        while not follower.pool.ready:  # Until then, connections go to those that are.
            time.sleep(0.05)
        servers.run(server, application, servers.listen(address, port, shared=True))
