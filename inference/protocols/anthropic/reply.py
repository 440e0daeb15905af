"""An answer as Anthropic's message, or as the events that build one."""

import uuid
from collections.abc import AsyncIterator

from inference.dataplane.chat.blocks import Block, Blocks, Change
from inference.engine.text.types import Json

_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
_DELTAS = {
    "content": ("text_delta", "text"),
    "reasoning": ("thinking_delta", "thinking"),
    "call": ("input_json_delta", "partial_json"),
}


def message(blocks: Blocks) -> Json:
    """As much of the message as there is so far."""
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": blocks.answer.spec.name,
        "content": [_content(block.readable()) for block in blocks.all],
        **_ending(blocks),
        "usage": _usage(blocks),
    }


async def events(blocks: Blocks) -> AsyncIterator[list[Json]]:
    yield [{"type": "message_start", "message": message(blocks)}]
    async for changes in blocks.changes():
        yield [_event(change) for change in changes]
    yield [
        {"type": "message_delta", "delta": _ending(blocks), "usage": _usage(blocks)},
        {"type": "message_stop"},
    ]


def _event(change: Change) -> Json:
    block = change.block
    if change.step == "begin":
        empty = _content(Block(block.index, block.kind, block.name, block.id))
        return {"type": "content_block_start", "index": block.index, "content_block": empty}
    if change.step == "end":
        return {"type": "content_block_stop", "index": block.index}
    kind, key = _DELTAS[block.kind]
    delta = {"type": kind, key: change.text}
    return {"type": "content_block_delta", "index": block.index, "delta": delta}


def _content(block: Block) -> Json:
    if block.kind == "content":
        return {"type": "text", "text": block.text}
    if block.kind == "reasoning":
        return {"type": "thinking", "thinking": block.text, "signature": ""}
    call = {"id": f"toolu_{block.id}", "name": block.name, "input": block.arguments or {}}
    return {"type": "tool_use", **call}


def _ending(blocks: Blocks) -> Json:
    reason = _STOP_REASONS.get(blocks.finish_reason)
    if reason == "tool_use" and all(each.readable().kind != "call" for each in blocks.all):
        reason = "end_turn"
    if reason == "end_turn" and blocks.stop:
        return {"stop_reason": "stop_sequence", "stop_sequence": blocks.stop}
    return {"stop_reason": reason, "stop_sequence": None}


def _usage(blocks: Blocks) -> Json:
    answer = blocks.answer
    return {"input_tokens": answer.prompt_tokens, "output_tokens": answer.completion_tokens}
