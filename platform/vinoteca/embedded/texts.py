"""Generated text, read from outside the event loop."""

import asyncio
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from inference.dataplane import capabilities
from inference.dataplane.plane import DataPlane
from inference.dataplane.reply import Reply
from inference.engine.errors import BadRequest
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.kinds.generation.generation import Generation
from inference.kinds.generation.messages import Chat, Delta, Prompt
from inference.protocols import bodies
from inference.protocols.openai.chat_messages import Message, for_template
from inference.protocols.sampling import SamplingBody
from vinoteca.embedded.exchange import IN_PROCESS
from vinoteca.embedded.loop import LoopThread

Messages = Sequence[Mapping[str, Any]]


class TextStream:
    """The pieces of one answer, for `for` or `async for`. Dropping it stops the model too."""

    def __init__(self, loop: LoopThread, generation: Generation, reply: Reply) -> None:
        self.prompt_tokens = generation.prompt_tokens
        self.completion_tokens = 0
        self.finish_reason: str | None = None
        self._loop, self._generation, self._reply = loop, generation, reply
        self._pieces: deque[Delta] = deque()
        self._leave = weakref.finalize(self, _leave, loop, generation, reply)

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
            if self.finish_reason or not self._leave.alive:
                raise StopIteration
            self._loop.run(self._fetch())
        return text

    async def __anext__(self) -> str:
        while not (text := self._take()):
            if self.finish_reason or not self._leave.alive:
                raise StopAsyncIteration
            await asyncio.wrap_future(self._loop.start(self._fetch()))
        return text

    def close(self) -> None:
        """Stops the generation. Any thread may call it."""
        self._leave()

    def _take(self) -> str:
        while self._pieces and self._leave.alive:
            piece = self._pieces.popleft()
            self.completion_tokens, self.finish_reason = piece.tokens, piece.finish_reason
            if piece.text:
                return piece.text
        return ""

    async def _fetch(self) -> None:
        try:
            self._pieces += await anext(self._generation)
        except _Left:
            return
        except Exception as error:
            self._reply.__exit__(type(error), error, None)
            raise
        self._reply.count_events(len(self._pieces))
        if not self._generation.unfinished:
            self._reply.close()


class _Left(BadRequest):
    """Wakes a thread that reads a stream which another has closed."""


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
    with Reply() as reply:
        async with plane.borrow(
            None, "KServe", True, name, selector, reply, IN_PROCESS
        ) as servable:
            model = capabilities.language_model(servable)
            try:
                generation = await model.generate([_prompt(prompt)], body.sampling(model))
            except UnicodeEncodeError:
                raise BadRequest("The text has a lone surrogate, which is no character.") from None
            reply.follow(generation)
        kept = Reply()
        kept.count_events = reply.count_events
        kept.push(reply.pop_all())
    return TextStream(loop, generation, kept)


def _prompt(given: str | Messages) -> Prompt:
    if isinstance(given, str):
        return given
    if not (messages := bodies.convert(given, list[Message], "messages")):
        raise BadRequest("There are no messages.", "messages")
    return Chat(for_template(messages))


def _leave(loop: LoopThread, generation: Generation, reply: Reply) -> None:
    def leave() -> None:
        generation.fail(_Left(""))
        reply.__exit__(asyncio.CancelledError, None, None)

    with suppress(RuntimeError):  # The loop has closed.
        loop.loop.call_soon_threadsafe(leave)
