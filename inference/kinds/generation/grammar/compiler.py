"""Builds and tries each grammar in a child process, so that a bad one never reaches a model."""

import asyncio
import signal

import msgspec

from inference.engine.errors import BadRequest, QueueFull, ServingError
from inference.engine.execution.executors import RestartableExecutor
from inference.engine.text.constraint import Constraint
from inference.engine.text.types import Json
from inference.kinds.generation.messages import Compiled
from inference.process.children import Child, ChildEnded

MAX_BYTES = 256 << 10
# How long compiling may hold up a model's other requests, by the trial's estimate.
MAX_SECONDS = 10
_TOO_SLOW = "It would take too long to compile. Make it smaller, or use fewer patterns."
_MAX_WAITING = 256
_MAX_REMEMBERED = 256


class GrammarCompiler:
    """The child process starts with the first grammar, and again after a grammar has killed it."""

    def __init__(self) -> None:
        self._thread = RestartableExecutor(1, "grammars")  # Only this thread uses the child.
        self._users: set[int] = set()
        self._child: Child | None = None
        self._known: dict[bytes, Compiled] = {}
        self._waiting = 0

    async def compile(self, constraint: Constraint, vocabulary_size: int) -> Json:
        param = "tools" if constraint.calls else "response_format"
        key = msgspec.json.encode(constraint)
        if len(key) >= MAX_BYTES:
            raise BadRequest(f"The schemas in {param} may have {MAX_BYTES:,} bytes at most.", param)
        if (compiled := self._known.get(key)) is None:
            if self._waiting >= _MAX_WAITING:
                raise QueueFull("Too many new schemas are waiting their turn. Try again shortly.")
            self._waiting += 1
            try:
                compiling = self._thread.submit(self._compile_once, key, constraint)
                compiled = await asyncio.wrap_future(compiling)
            finally:
                self._waiting -= 1
        if compiled.seconds_per_token * vocabulary_size > MAX_SECONDS:
            compiled = Compiled(fault=_TOO_SLOW)
        if compiled.fault:
            param = compiled.param or param
            raise BadRequest(f"A schema in {param} cannot be used. {compiled.fault}", param)
        return compiled.grammar

    def add_user(self, user: object) -> None:
        self._users.add(id(user))

    def remove_user(self, user: object) -> None:
        self._users.discard(id(user))
        if not self._users:
            self.close()

    def close(self) -> None:
        """Ends the child and the thread. Another grammar would start them again."""
        self._thread.submit(self._close_child).result()
        self._thread.end()

    def _close_child(self) -> None:
        if self._child:
            self._child.close()
            self._child = None

    def _compile_once(self, key: bytes, constraint: Constraint) -> Compiled:
        if key not in self._known:  # An earlier request may have compiled the same constraint.
            if len(self._known) >= _MAX_REMEMBERED:
                del self._known[next(iter(self._known))]
            self._known[key] = self._ask_child(constraint)
        return self._known[key]

    def _ask_child(self, constraint: Constraint) -> Compiled:
        child = self._running_child()
        child.send(constraint)
        try:
            answers: list[Compiled] = child.receive(Compiled)
        except ChildEnded as ended:
            if ended.killed:  # Not the schema's fault, so the failure is not remembered.
                message = "The process that compiles schemas was killed. Try again."
                raise ServingError(message) from None
            timed_out = ended.signal == signal.SIGPROF
            return Compiled(fault=_TOO_SLOW if timed_out else "It crashes the grammar compiler.")
        return answers[0]

    def _running_child(self) -> Child:
        if self._child and self._child.alive:
            return self._child
        self._close_child()
        self._child = Child(f"{__package__}.child")
        try:
            self._child.receive(Compiled)
        except ChildEnded:
            message = "The schema could not be compiled. The server's log says why."
            raise ServingError(message) from None
        return self._child
