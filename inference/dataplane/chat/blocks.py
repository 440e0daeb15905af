"""A chat's answer as a list of blocks, which is how newer protocols write it."""

import json
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from inference.dataplane.chat.answer import Answer
from inference.engine.text.formats.parser import Part
from inference.engine.text.types import Json


@dataclass
class Block:
    """A run of reasoning, a run of content, or one call."""

    index: int
    kind: Literal["reasoning", "content", "call"]
    name: str = ""  # Of the function that is called.
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:24])
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """For a call, its arguments."""
        return "".join(self.pieces)

    @property
    def arguments(self) -> Json | None:
        """None if they are cut off or are not a JSON object."""
        try:
            parsed = json.loads(self.text)
            json.dumps(parsed, ensure_ascii=False).encode()  # Refuses half a character.
        except (ValueError, RecursionError):
            return None
        return parsed if isinstance(parsed, dict) else None

    def readable(self) -> "Block":
        """For protocols whose arguments are objects. A call with none becomes the text it was, or
        the client would run the tool with its defaults."""
        if self.kind == "call" and self.arguments is None:
            return Block(self.index, "content", pieces=[self.name, " ", *self.pieces])
        return self


class Change(NamedTuple):
    step: Literal["begin", "add", "end"]
    block: Block
    text: str = ""


class Blocks:
    """For an answer with one choice. The attributes are complete once `changes` has ended."""

    def __init__(self, answer: Answer, *, reasoning: bool = True) -> None:
        self.answer = answer
        self.all: list[Block] = []
        self.finish_reason = self.stop = ""
        self.reasoning_tokens = 0
        self._shows_reasoning = reasoning

    async def changes(self) -> AsyncIterator[list[Change]]:
        async for events in self.answer:
            changes: list[Change] = []
            for event in events:
                # The text of a plain prompt is not parsed.
                plain = [Part("content", event.text)] * bool(event.text and not self.answer.parsed)
                for part in event.parts or plain:
                    if part.kind == "reasoning":
                        self.reasoning_tokens = event.tokens
                    if self._shows_reasoning or part.kind != "reasoning":
                        changes += self._add(part)
                if event.finish_reason:
                    self.finish_reason, self.stop = event.finish_reason, event.stop
                    changes += self._end_last()
            yield changes

    async def finish(self) -> None:
        async for _ in self.changes():
            pass

    def joined(self, kind: str) -> str:
        return "".join(block.text for block in self.all if block.kind == kind)

    def _add(self, part: Part) -> list[Change]:
        changes = []
        continues = part.kind != "call" and self.all and self.all[-1].kind == part.kind
        if part.kind != "arguments" and not continues:
            changes = self._end_last()
            self.all.append(Block(len(self.all), part.kind, part.text * (part.kind == "call")))
            changes.append(Change("begin", self.all[-1]))
        if part.kind != "call":
            self.all[-1].pieces.append(part.text)
            changes.append(Change("add", self.all[-1], part.text))
        return changes

    def _end_last(self) -> list[Change]:
        return [Change("end", block) for block in self.all[-1:]]
