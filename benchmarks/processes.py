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
    return inherited | {"CI": "true", "OPENVINO_TELEMETRY_OPTOUT": "1"}


def run(command: Command, *, what: str, timeout: float) -> str:
    """Run a command to its end and return its standard output."""
    try:
        done = subprocess.run(
            command,
            cwd=ROOT,
            env=environment(),
            capture_output=True,
            text=True,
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


@dataclass(frozen=True)
class Server:
    name: str
    process: subprocess.Popen[bytes]
    log: Path
    client: httpx.Client

    def answers(self, path: str) -> bool:
        try:
            return self.client.get(path).status_code == 200
        except httpx.TransportError:
            return False

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            if self.process.poll() is not None:
                raise self.error(f"exited with status {self.process.returncode}")
            if time.monotonic() > deadline:
                raise self.error(f"was not ready after {START_SECONDS} seconds")
            time.sleep(0.1)

    def error(self, problem: str) -> BenchmarkError:
        tail = self.log.read_text(errors="replace")[-2000:]
        return BenchmarkError(f"{self.name} {problem}. The end of {self.log}:\n{tail}")


@contextmanager
def start(name: str, command: Command, *, port: int, env: Mapping[str, str]) -> Iterator[Server]:
    """Run a server for the length of the block, which begins once its health route answers."""
    log = CACHE / "logs" / f"{name.lower()}.log"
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
            server.wait_until(lambda: server.answers("/v2/health/ready"))
            yield server
    finally:
        _stop(process)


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
