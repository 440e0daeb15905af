"""What a language model answers, as events that any protocol can write."""

from collections.abc import Sequence
from typing import Self

import msgspec

from inference.engine.text.formats.parser import Part, ReplyParser
from inference.engine.text.generation import Generation
from inference.engine.text.types import Delta, Logprob
from registry.contract.specs import Spec


class Event(msgspec.Struct):
    """What one step of the model added to one choice."""

    choice: int
    text: str  # As the model wrote it, with any tags around reasoning and tool calls.
    parts: Sequence[Part]  # For a conversation: `text` split into content, reasoning and calls.
    logprobs: list[Logprob]
    finish_reason: str | None  # In a choice's last event: stop, length or tool_calls.
    tokens: int  # How many tokens the choice has generated so far.
    stop: str = ""  # The stop string that ended the choice, if one did.


class Answer:
    """An async iterator of event lists. Each list holds all events since the previous list."""

    def __init__(self, spec: Spec, generation: Generation, parsers: list[ReplyParser]) -> None:
        """There is a parser for each choice of a conversation, and none for plain prompts."""
        self.spec = spec
        self.choices = generation.choices
        self.parsed = bool(parsers)
        self.abort = generation.fail  # Raises the given error in whoever waits for events.
        self._generation, self._parsers = generation, parsers
        self._called_tools: set[int] = set()

    @property
    def prompt_tokens(self) -> int:
        """The tokens of images are counted only once the answer has ended."""
        return self._generation.prompt_tokens

    @property
    def completion_tokens(self) -> int:
        return self._generation.completion_tokens

    @property
    def finished(self) -> bool:
        """The model has ended every choice."""
        return not self._generation.unfinished

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> list[Event]:
        return [self._event(delta) for delta in await anext(self._generation)]

    def _event(self, delta: Delta) -> Event:
        choice, reason = delta.choice, delta.finish_reason
        parts: Sequence[Part] = ()
        if self._parsers:
            parts = self._parsers[choice].feed(delta.text, last=bool(reason))
            for part in parts:
                if part.kind == "call":
                    self._called_tools.add(choice)
            if reason == "stop" and choice in self._called_tools:
                reason = "tool_calls"
        return Event(choice, delta.text, parts, delta.logprobs, reason, delta.tokens, delta.stop)
