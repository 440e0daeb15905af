"""Child processes that send no telemetry and do not outlive the run."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from benchmarks import CACHE, ROOT, BenchmarkError

HOST = "127.0.0.1"
START_SECONDS = 180
STOP_SECONDS = 30

Command = Sequence[str | Path]


def environment() -> dict[str, str]:
    # Inherited settings could point the server at a real database, or change what is measured.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("VINOTECA_", "DJANGO_", "DATABASE_URL", "REDIS_URL"))
    }
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # Every start would compile the code anew.
    return inherited | {"CI": "true", "OPENVINO_TELEMETRY_OPTOUT": "1"}


def run(command: Command, *, what: str, timeout: float) -> str:
    """Run a command to its end and return its standard output."""
    try:
        done = subprocess.run(
            command,
            cwd=ROOT,
            env=environment(),
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise BenchmarkError(f"{what} did not finish in {timeout} seconds.") from None
    if done.returncode:
        raise BenchmarkError(f"{what} failed:\n{(done.stdout + done.stderr)[-2000:]}")
    return done.stdout


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


@dataclass
class Server:
    name: str
    process: subprocess.Popen[bytes]
    log: Path
    client: httpx.Client
    grpc_port: int = 0
    ready_seconds: float = 0  # From the start of its process.
    suspendable: bool = True

    def memory(self) -> int:
        """Of all its processes, with a page that several of them share counted once."""
        return sum(process.memory_full_info().pss for process in self._family())

    def listeners(self) -> int:
        """How many sockets accept connections on the HTTP port."""
        port, sockets = self.client.base_url.port, []
        for process in self._family():
            with suppress(psutil.NoSuchProcess):
                sockets += process.net_connections()
        return sum(each.status == "LISTEN" and each.laddr.port == port for each in sockets)

    def suspend(self) -> None:
        """So that even an idle server takes nothing from another's measurement."""
        for process in self._family() if self.suspendable else ():
            with suppress(psutil.NoSuchProcess):
                process.suspend()

    def resume(self) -> None:
        for process in self._family():
            with suppress(psutil.NoSuchProcess):
                process.resume()

    @contextmanager
    def awake(self) -> Iterator[None]:
        """It is left suspended."""
        self.resume()
        try:
            yield
        finally:
            self.suspend()

    def _family(self) -> list[psutil.Process]:
        if self.process.poll() is not None:
            return []
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def answers(self, path: str) -> bool:
        try:
            return self.client.get(path).status_code == 200
        except httpx.TransportError:
            return False

    def wait_until(self, ready: Callable[[], bool], seconds: int = START_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            if self.process.poll() is not None:
                raise self.error(f"exited with status {self.process.returncode}")
            if time.monotonic() > deadline:
                raise self.error(f"was not ready after {seconds} seconds")
            time.sleep(0.05)

    def error(self, problem: str) -> BenchmarkError:
        tail = self.log.read_text(errors="replace")[-2000:]
        return BenchmarkError(f"{self.name} {problem}. The end of {self.log}:\n{tail}")


@contextmanager
def start(
    name: str,
    command: Command,
    *,
    port: int,
    env: Mapping[str, str],
    ready: str = "/v2/health/ready",
) -> Iterator[Server]:
    """Run a server for the length of the block, which begins once the route `ready` answers."""
    log, started = CACHE / "logs" / f"{name.lower()}-{port}.log", time.monotonic()
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=ROOT,
            env=environment() | dict(env),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        # No proxy from the environment may stand between us and loopback.
        with httpx.Client(base_url=f"http://{HOST}:{port}", timeout=60, trust_env=False) as client:
            server = Server(name, process, log, client)
            server.wait_until(lambda: server.answers(ready))
            server.ready_seconds = time.monotonic() - started
            try:
                yield server
            finally:
                server.resume()
    finally:
        _stop(process)
    log.unlink()  # Only a failure's is of use.


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
    finally:
        # A leftover worker would take CPU time from the next measurement.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
