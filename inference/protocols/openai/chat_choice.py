"""One choice of a chat completion, as deltas or as a whole message."""

import uuid

from inference.dataplane.chat.answer import Event
from inference.engine.text.formats.parser import Part
from inference.engine.text.types import Json, Logprob

_FIELDS = {"content": "content", "reasoning": "reasoning_content"}


class ChatChoice:
    def __init__(self, index: int, logprobs: bool, top_logprobs: bool) -> None:
        self._index = index
        self._logprobs, self._top_logprobs = logprobs, top_logprobs
        self._calls = 0

    def first_chunks(self) -> list[Json]:
        return [self._chunk({"role": "assistant", "content": ""})]

    def chunks(self, event: Event) -> list[Json]:
        chunks = [self._chunk(self._delta(part)) for part in event.parts]
        if event.logprobs:
            chunks = chunks or [self._chunk({})]
            chunks[0]["logprobs"] = {"content": [self._entry(e) for e in event.logprobs]}
        if event.finish_reason:
            chunks.append(self._chunk({}, event.finish_reason))
        return chunks

    def join_chunks(self, chunks: list[Json]) -> Json:
        deltas = [chunk["delta"] for chunk in chunks]
        calls: list[Json] = []
        for call in (call for delta in deltas for call in delta.get("tool_calls", ())):
            if call.pop("index") == len(calls):
                calls.append(call)
            else:
                calls[-1]["function"]["arguments"] += call["function"]["arguments"]
        content, reasoning = ("".join(d.get(key, "") for d in deltas) for key in _FIELDS.values())
        message: Json = {"role": "assistant", "content": content or (None if calls else "")}
        if reasoning:
            message["reasoning_content"] = reasoning
        if calls:
            message["tool_calls"] = calls
        entries = [entry for c in chunks if c["logprobs"] for entry in c["logprobs"]["content"]]
        return {
            "index": self._index,
            "message": message,
            "logprobs": {"content": entries} if self._logprobs else None,
            "finish_reason": chunks[-1]["finish_reason"],
        }

    def _chunk(self, delta: Json, reason: str | None = None) -> Json:
        return {"index": self._index, "delta": delta, "logprobs": None, "finish_reason": reason}

    def _delta(self, part: Part) -> Json:
        if part.kind in _FIELDS:
            return {_FIELDS[part.kind]: part.text}
        call: Json = {"function": {"arguments": part.text}}
        if part.kind == "call":
            self._calls += 1
            function = {"name": part.text, "arguments": ""}
            call = {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}
        return {"tool_calls": [{"index": self._calls - 1, **call}]}

    def _entry(self, entry: Logprob) -> Json:
        token = entry.token.decode(errors="replace")
        chosen = {"token": token, "logprob": entry.logprob, "bytes": list(entry.token)}
        return chosen | {"top_logprobs": [chosen] if self._top_logprobs else []}
