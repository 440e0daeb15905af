"""An answer as a response object, or as the events that build one."""

import itertools
import time
from collections.abc import AsyncIterator, Callable

from inference.dataplane.chat.blocks import Block, Blocks, Change
from inference.engine.errors import ServingError
from inference.engine.text.types import Json

_PREFIXES = {"content": "msg", "reasoning": "rs", "call": "fc"}
_TEXTS = {
    "content": "output_text",
    "reasoning": "reasoning_text",
    "call": "function_call_arguments",
}


class Reply:
    def __init__(self, blocks: Blocks, token: str, repeated: Json) -> None:
        """`token` is the response's id without its prefix. The ids of items hold it too."""
        self._blocks, self._token, self._repeated = blocks, token, repeated
        self._created = int(time.time())
        self._numbers = itertools.count()

    def response(self) -> Json:
        """As much of the response as there is so far."""
        reason, answer = self._blocks.finish_reason, self._blocks.answer
        usage = {
            "input_tokens": answer.prompt_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": answer.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": self._blocks.reasoning_tokens},
            "total_tokens": answer.prompt_tokens + answer.completion_tokens,
        }
        return {
            "id": f"resp_{self._token}",
            "object": "response",
            "created_at": self._created,
            "model": answer.spec.name,
            "status": {"": "in_progress", "length": "incomplete"}.get(reason, "completed"),
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if reason == "length" else None,
            "output": [self._item(block) for block in self._blocks.all],
            "usage": usage if reason else None,
            **self._repeated,
        }

    async def events(self, keep: Callable[[Json], Json]) -> AsyncIterator[list[Json]]:
        """`keep` gets the whole response before the client does, and returns what to send."""
        start = self.response()
        yield [self._event(name, response=start) for name in ("created", "in_progress")]
        try:
            async for changes in self._blocks.changes():
                yield [event for change in changes for event in self._events(change)]
        except ServingError as error:
            failure = {"status": "failed", "error": {"code": "server_error", "message": str(error)}}
            yield [self._event("failed", response=self.response() | failure)]
            raise
        whole = keep(self.response())
        yield [self._event(whole["status"], response=whole)]

    def _events(self, change: Change) -> list[Json]:
        block, name = change.block, _TEXTS[change.block.kind]
        is_call, position = block.kind == "call", {"output_index": block.index}
        place: Json = {"item_id": self._id(block), **position}
        place |= {} if is_call else {"content_index": 0}
        logprobs: Json = {"logprobs": []} if block.kind == "content" else {}
        if change.step == "add":
            return [self._event(f"{name}.delta", **place, delta=change.text, **logprobs)]
        if change.step == "begin":
            empty: Json = {"arguments": ""} if is_call else {"content": []}
            item = self._item(block) | empty | {"status": "in_progress"}
            events = [self._event("output_item.added", **position, item=item)]
            if not is_call:
                events.append(self._event("content_part.added", **place, part=_part(block, "")))
            return events
        if is_call:
            events = [self._event(f"{name}.done", **place, name=block.name, arguments=block.text)]
        else:
            events = [
                self._event(f"{name}.done", **place, text=block.text, **logprobs),
                self._event("content_part.done", **place, part=_part(block, block.text)),
            ]
        return [*events, self._event("output_item.done", **position, item=self._item(block))]

    def _event(self, name: str, /, **fields: object) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(self._numbers), **fields}

    def _id(self, block: Block) -> str:
        return f"{_PREFIXES[block.kind]}_{self._token}_{block.index}"

    def _item(self, block: Block) -> Json:
        cut_off = self._blocks.finish_reason == "length" and block is self._blocks.all[-1]
        head = {"id": self._id(block), "status": "incomplete" if cut_off else "completed"}
        if block.kind == "call":
            call = {"call_id": f"call_{block.id}", "name": block.name, "arguments": block.text}
            return head | {"type": "function_call", **call}
        content = [_part(block, block.text)]
        if block.kind == "reasoning":
            return head | {"type": "reasoning", "summary": [], "content": content}
        return head | {"type": "message", "role": "assistant", "content": content}


def _part(block: Block, text: str) -> Json:
    extras: Json = {"annotations": [], "logprobs": []} if block.kind == "content" else {}
    return {"type": _TEXTS[block.kind], "text": text, **extras}
