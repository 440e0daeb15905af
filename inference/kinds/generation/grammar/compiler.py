"""Keeps bad grammars away from the models, by making and trying each in a process of its own."""

import asyncio
import signal
import subprocess
from contextlib import suppress

import msgspec

from inference.engine.errors import BadRequest, QueueFull, ServingError
from inference.engine.execution.executors import ExitSafeExecutor
from inference.kinds.generation.grammar.constraint import Compiled, Constraint
from inference.kinds.generation.messages import Json
from inference.process.children import module_command

MAX_BYTES = 256 << 10
# How long compiling may hold up a model's other requests, by the trial's estimate.
MAX_SECONDS = 10
_TOO_SLOW = "It would take too long to compile. Make it smaller, or use fewer patterns."
_MAX_WAITING = 256
_MAX_REMEMBERED = 256


class GrammarCompiler:
    """The process starts with the first grammar, and ends with ours, when its input closes."""

    def __init__(self) -> None:
        self._thread = ExitSafeExecutor(1, "vinoteca-grammars")
        self._child: subprocess.Popen[bytes] | None = None
        self._known: dict[bytes, Compiled] = {}
        self._waiting = 0

    async def compile(self, constraint: Constraint, vocabulary_size: int) -> Json:
        param = "tools" if constraint.calls else "response_format"
        line = msgspec.json.encode(constraint) + b"\n"
        if len(line) > MAX_BYTES:
            raise BadRequest(f"The schemas in {param} may have {MAX_BYTES:,} bytes at most.", param)
        if (compiled := self._known.get(line)) is None:
            if self._waiting >= _MAX_WAITING:
                raise QueueFull("Too many new schemas are waiting their turn. Try again shortly.")
            self._waiting += 1
            try:
                compiled = await asyncio.wrap_future(self._thread.submit(self._learn, line))
            finally:
                self._waiting -= 1
        if compiled.seconds_per_token * vocabulary_size > MAX_SECONDS:
            compiled = Compiled(fault=_TOO_SLOW)
        if compiled.fault:
            param = compiled.param or param
            raise BadRequest(f"A schema in {param} cannot be used. {compiled.fault}", param)
        return compiled.grammar

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        if self._child and self._child.returncode is None:
            self._child.communicate()

    def _learn(self, line: bytes) -> Compiled:
        if line not in self._known:  # An earlier request in the queue may have had the same one.
            if len(self._known) >= _MAX_REMEMBERED:
                del self._known[next(iter(self._known))]
            self._known[line] = self._ask(line)
        return self._known[line]

    def _ask(self, line: bytes) -> Compiled:
        if not self._child or self._child.poll() is not None:
            command = module_command(f"{__package__}.child")
            pipe = subprocess.PIPE
            self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
            if not self._exchange(b""):
                raise ServingError("The schema could not be compiled. The server's log says why.")
        if compiled := self._exchange(line):
            return compiled
        if self._child.returncode == -signal.SIGKILL:
            raise ServingError("The process that compiles schemas was killed. Try again.")
        if self._child.returncode == -signal.SIGPROF:
            return Compiled(fault=_TOO_SLOW)
        return Compiled(fault="It crashes the grammar compiler.")

    def _exchange(self, line: bytes) -> Compiled | None:
        assert self._child and self._child.stdin and self._child.stdout
        with suppress(BrokenPipeError):
            self._child.stdin.write(line)
            self._child.stdin.flush()
        if answer := self._child.stdout.readline():
            return msgspec.json.decode(answer, type=Compiled)
        self._child.communicate()
        return None
