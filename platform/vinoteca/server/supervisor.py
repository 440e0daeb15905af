"""The processes that `vinoteca serve` starts beside itself: a worker, and perhaps replicas."""

import logging
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import msgspec
from django.conf import settings

from inference.process.children import module_command
from inference.process.sharing.broker import Broker
from vinoteca.server.ports import Ports

logger = logging.getLogger(__name__)

BROKER, METRICS = "broker", "metrics"  # In the folder that a server's replicas share.


class Supervised:
    """Runs one of our commands, and runs it again whenever it exits."""

    def __init__(self, name: str, *arguments: str, stop_seconds: float = 5) -> None:
        self._name = name
        self._command = module_command("vinoteca", *arguments)
        self._stop_seconds = stop_seconds
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name=name, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def close(self) -> None:
        self.stop()
        self._thread.join()

    def _supervise(self) -> None:
        delay = 0.5
        while not self._stopping.is_set():
            started = time.monotonic()
            try:
                ending = f"exited with code {self._run_once()}"
            except OSError as error:  # As when memory or descriptors have run out.
                ending = f"could not start ({error.strerror})"
            if not self._stopping.is_set():
                delay = 1 if time.monotonic() - started > 60 else min(2 * delay, 30)
                logger.error("%s %s; it restarts in %g s", self._name, ending, delay)
                self._stopping.wait(delay)

    def _run_once(self) -> int:
        # In its own session the child does not get our Ctrl-C. It exits when its stdin closes.
        with subprocess.Popen(
            self._command, stdin=subprocess.PIPE, start_new_session=True
        ) as child:
            while not self._stopping.wait(0.2):
                if child.poll() is not None:
                    return child.returncode
            assert child.stdin
            child.stdin.close()
            try:
                child.wait(self._stop_seconds)
            except subprocess.TimeoutExpired:
                child.kill()
        return child.returncode


def run_replicas(ports: Ports, listeners: list[socket.socket], server: str, count: int) -> None:
    """Each replica opens its own socket. Sharing one, the quickest would get most connections."""
    for listener in listeners:
        listener.close()
    encoded = msgspec.json.encode(ports).decode()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="vinoteca-"))
        Path(folder, METRICS).mkdir()
        stack.callback(Broker(Path(folder, BROKER)).close)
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
        for child in children:  # These callbacks run first, so all replicas drain together.
            stack.callback(child.stop)
        # A signal may reach another thread, and Python handles it only when this one wakes.
        while True:
            time.sleep(0.2)
