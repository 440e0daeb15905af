"""Generated text, read from outside the event loop."""

import asyncio
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any, Self

from inference.dataplane.chat.answer import Answer, Event
from inference.dataplane.chat.request import ChatRequest, Conversation
from inference.dataplane.chat.service import start_answer
from inference.dataplane.context import RequestContext
from inference.dataplane.plane import DataPlane
from inference.dataplane.records import PYTHON, STREAM, HungUp, RequestRecord
from inference.engine.errors import BadRequest
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols import bodies
from inference.protocols.chat_messages import Message, for_template
from inference.protocols.sampling import SamplingBody
from vinoteca.embedded.loop import LoopThread

Messages = Sequence[Mapping[str, Any]]


class TextStream:
    """The pieces of one answer, for `for` or `async for`. Dropping it stops the model too."""

    def __init__(self, loop: LoopThread, answer: Answer, context: RequestContext) -> None:
        self.prompt_tokens = answer.prompt_tokens
        self.completion_tokens = 0
        self.finish_reason: str | None = None
        self._loop, self._answer, self._context = loop, answer, context
        self._events: deque[Event] = deque()
        self._stop = weakref.finalize(self, _stop, loop, answer, context)

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __next__(self) -> str:
        while not (text := self._take()):
            if self.finish_reason or not self._stop.alive:
                raise StopIteration
            self._loop.run(self._fetch())
        return text

    async def __anext__(self) -> str:
        while not (text := self._take()):
            if self.finish_reason or not self._stop.alive:
                raise StopAsyncIteration
            await asyncio.wrap_future(self._loop.start(self._fetch()))
        return text

    def close(self) -> None:
        """Stops the generation. Any thread may call it."""
        self._stop()

    def _take(self) -> str:
        while self._events and self._stop.alive:
            event = self._events.popleft()
            self.completion_tokens, self.finish_reason = event.tokens, event.finish_reason
            self.prompt_tokens = self._answer.prompt_tokens  # Images are counted at the end.
            if event.text:
                return event.text
        return ""

    async def _fetch(self) -> None:
        try:
            self._events += await anext(self._answer)
        except _Closed:
            return
        except Exception as error:
            self._context.fail(error)
            raise
        self._context.count_events(len(self._events))
        if self._answer.finished:
            self._context.close()


class _Closed(BadRequest):
    """Raised in a reader of the stream when another thread closes it."""


async def begin(
    loop: LoopThread,
    plane: DataPlane,
    name: str,
    selector: VersionSelector,
    prompt: str | Messages,
    parameters: dict[str, Any],
) -> TextStream:
    body = SamplingBody.of(parameters)
    if (body.n or 1) > 1:
        raise BadRequest("A stream has one answer. For several, call generate again.", "n")
    if plane.tracer:
        plane.tracer.begin({})
    record = RequestRecord("KServe", STREAM, PYTHON, name, selector, None)
    with ExitStack() as on_error:
        context = on_error.enter_context(RequestContext())
        async with plane.borrow(record, context) as servable:
            request = ChatRequest(_input(prompt), body.options())
            try:
                answer = await start_answer(servable, request, context)
            except UnicodeEncodeError:
                raise BadRequest("The text has a lone surrogate, which is no character.") from None
        on_error.pop_all()  # From here on, the stream closes the request's context.
    return TextStream(loop, answer, context)


def _input(given: str | Messages) -> Conversation | list[str | list[int]]:
    if isinstance(given, str):
        return [given]
    if not (messages := bodies.convert(given, list[Message], "messages")):
        raise BadRequest("There are no messages.", "messages")
    plain, images = for_template(messages)
    return Conversation(messages=plain, images=images)


def _stop(loop: LoopThread, answer: Answer, context: RequestContext) -> None:
    def stop() -> None:
        answer.abort(_Closed(""))
        context.fail(HungUp())

    with suppress(RuntimeError):  # The loop has closed.
        loop.loop.call_soon_threadsafe(stop)
