"""Keeps bad grammars away from the models, by trying each new one in a process of its own."""

import asyncio
import hashlib
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec

from inference.engine.errors import BadRequest, QueueFull, ServingError
from inference.engine.generation.messages import Json

CPU_SECONDS = 3
MAX_BYTES = 256 << 10
_MAX_WAITING = 256
_MAX_REMEMBERED = 4096


class GrammarCheck:
    """The process starts with the first grammar, and ends with ours, when its input closes."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "vinoteca-grammars")
        self._probe: subprocess.Popen[bytes] | None = None
        self._faults: dict[bytes, str] = {}
        self._waiting = 0

    async def require_sound(self, grammar: Json, param: str) -> None:
        line = msgspec.json.encode(grammar) + b"\n"
        if len(line) > MAX_BYTES:
            raise BadRequest(f"The schemas in {param} may have {MAX_BYTES:,} bytes at most.", param)
        key = hashlib.sha256(line).digest()
        if (fault := self._faults.get(key)) is None:
            if self._waiting >= _MAX_WAITING:
                raise QueueFull(
                    "Too many new schemas are waiting to be checked. Try again shortly."
                )
            self._waiting += 1
            try:
                fault = await asyncio.wrap_future(self._thread.submit(self._find_fault, key, line))
            finally:
                self._waiting -= 1
        if fault:
            raise BadRequest(f"A schema in {param} cannot be used. {fault}", param)

    def _find_fault(self, key: bytes, line: bytes) -> str:
        if key not in self._faults:  # An earlier request in the queue may have had the same one.
            if len(self._faults) >= _MAX_REMEMBERED:
                self._faults.clear()
            self._faults[key] = self._ask(line)
        return self._faults[key]

    def _ask(self, line: bytes) -> str:
        if not self._probe or self._probe.poll() is not None:
            command = [sys.executable, "-P", "-m", f"{__package__}.grammar_probe"]
            pipe = subprocess.PIPE
            self._probe = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
            if self._exchange(b"") is None:
                raise ServingError("The schema could not be checked. The server's log says why.")
        if (fault := self._exchange(line)) is not None:
            return fault
        if self._probe.returncode == -signal.SIGKILL:
            raise ServingError("The process that checks schemas was killed. Try again.")
        if self._probe.returncode == -signal.SIGPROF:
            return "It takes too long to compile. Use fewer or smaller limits on lengths."
        return "It crashes the grammar compiler."

    def _exchange(self, line: bytes) -> str | None:
        assert self._probe and self._probe.stdin and self._probe.stdout
        with suppress(BrokenPipeError):
            self._probe.stdin.write(line)
            self._probe.stdin.flush()
        if answer := self._probe.stdout.readline():
            return msgspec.json.decode(answer, type=str)
        self._probe.communicate()
        return None
