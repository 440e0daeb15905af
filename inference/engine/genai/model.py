"""The server's side: a loaded model that is a child process, and a queue of calls to it."""

import asyncio
import threading
import time
from contextlib import ExitStack
from typing import TypeVar

from inference.engine.child_model import ChildModel
from inference.engine.errors import DeadlineExceeded, QueueFull
from inference.engine.execution import timeline
from inference.engine.execution.executors import DaemonExecutor
from inference.engine.genai.messages import Cancel, Message, Started, Working
from inference.engine.isolation.messages import Failure
from inference.engine.kind import Host
from inference.process.children import ChildEnded
from registry.contract.specs import Spec

R = TypeVar("R", bound=Message)

STALL_SECONDS = 600  # A child that has work is killed if it says nothing for this long.
_POLL_SECONDS = 0.1


class WorkerModel(ChildModel):
    """A long request is made of many calls, such as one for each sentence. The calls of all
    requests share one queue, so that a long request delays a short one by a single call."""

    def __init__(self, spec: Spec, host: Host, module: str) -> None:
        """`module` calls `serve_worker`."""
        super().__init__(spec, host, module)
        self._requests = 0
        self._thread = DaemonExecutor(1, "pipeline", idle_seconds=2)
        self._talking = threading.Lock()
        self.device = self._load(spec, Started).device

    @property
    def idle(self) -> bool:
        return not self._requests

    @property
    def waiting(self) -> int:
        return max(0, self._requests - 1)

    def gauges(self) -> dict[str, int]:
        return {"ovms_current_requests": self._requests}

    def close(self) -> None:
        self.fault = self.fault or "It was unloaded."
        self._child.leave()
        with self._talking:
            super().close()

    def admit(self, held: ExitStack) -> None:
        """Counts a request until `held` closes. Call it before the request's first call."""
        if self.waiting >= (most := self.spec.source.settings.max_queue_size):
            raise QueueFull(
                f"Model '{self.spec.name}' has {most} requests waiting, which is its limit. Try "
                "again shortly."
            )
        self._requests += 1
        held.callback(self._leave)

    async def call(self, request: Message, reply: type[R], *, first: bool) -> R:
        """Only a request's `first` call can time out in the queue, so no work is thrown away."""
        abandoned, seconds = threading.Event(), self.spec.source.settings.timeout_seconds
        queued = self._thread.submit(
            timeline.timed(self.spec, self._exchange), request, reply, abandoned
        )
        answer: asyncio.Future[R] = asyncio.wrap_future(queued)
        try:
            await asyncio.wait([answer], timeout=seconds if first else 0)
            if first and queued.cancel():
                raise DeadlineExceeded(f"Model '{self.spec.name}' was busy for {seconds:g} s.")
            return await answer
        finally:
            abandoned.set()
            answer.cancel()

    def _leave(self) -> None:
        self._requests -= 1

    def _exchange(self, request: object, reply: type[R], abandoned: threading.Event) -> R:
        try:
            with self._talking:
                if not self.fault:
                    self._child.send(request)
                    return self._await_reply(reply, abandoned)
        except ChildEnded as ended:
            self.fault = self.fault or ended.sentence
        raise self._restarting()

    def _await_reply(self, reply: type[R], abandoned: threading.Event) -> R:
        heard_at, cancelled = time.monotonic(), False
        while True:
            messages: list[Message | Failure] = self._child.receive(
                reply | Failure | Working, _POLL_SECONDS
            )
            for message in messages:
                if isinstance(message, reply):
                    return message
                if isinstance(message, Failure):
                    raise message.error()
                heard_at = time.monotonic()
            if time.monotonic() - heard_at > STALL_SECONDS:
                self._kill_as_hung(STALL_SECONDS)
            elif abandoned.is_set() and not cancelled:
                self._child.send(Cancel())
                cancelled = True
