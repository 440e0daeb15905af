"""Streams chats from a server, and can probe its health meanwhile. Replies are parsed only once the
clock has stopped, because this shares the cores with the model."""

import asyncio
import json
import time
from collections.abc import Iterator
from typing import Any

from benchmarks import BenchmarkError
from benchmarks.generation.work import Turn
from benchmarks.processes import HOST
from benchmarks.pulled import NAME

PROBE_SECONDS = 0.1
_TURN_SECONDS = 600


class _Reply(asyncio.Protocol):
    def __init__(self) -> None:
        self.parts: list[tuple[float, bytes]] = []
        self.ended = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.parts.append((time.perf_counter(), data))

    def connection_lost(self, error: Exception | None) -> None:
        self.ended.set()

    def events(self) -> Iterator[tuple[float, Any]]:
        """Each with the time at which it was whole."""
        rest = b""
        for arrived, part in self.parts:
            *lines, rest = (rest + part).split(b"\n")
            yield from ((arrived, json.loads(x[6:])) for x in lines if x.startswith(b"data: {"))

    def read(self) -> tuple[list[tuple[float, str]], dict[str, int]]:
        """The pieces of its text, and its usage."""
        events = list(self.events())
        texts = [
            (arrived, text)
            for arrived, event in events
            for choice in event.get("choices", ())
            if (text := choice["delta"].get("content"))
        ]
        if not (texts and events[-1][1].get("usage")):
            whole = b"".join(part for _, part in self.parts)
            raise BenchmarkError(f"A stream did not end well: {whole[-500:]!r}")
        return texts, events[-1][1]["usage"]


async def stream_all(port: int, questions: list[str], tokens: int, *, probe: bool) -> Turn:
    probes: list[float] = []
    probing = asyncio.create_task(_probe(port, probes) if probe else asyncio.sleep(0))
    started = time.perf_counter()
    streams = asyncio.gather(*(_stream(port, question, tokens) for question in questions))
    try:
        replies = await asyncio.wait_for(streams, _TURN_SECONDS)
    except TimeoutError:
        raise BenchmarkError(f"The streams did not end in {_TURN_SECONDS} seconds.") from None
    seconds = time.perf_counter() - started
    if probing.done():
        probing.result()
    probing.cancel()

    texts, usages = zip(*(reply.read() for reply in replies), strict=True)
    return Turn(
        seconds,
        tokens=sum(usage["completion_tokens"] for usage in usages),
        prompt_tokens=sum(usage["prompt_tokens"] for usage in usages),
        first_answer="".join(text for _, text in texts[0]),
        first_tokens_ms=[1000 * (pieces[0][0] - started) for pieces in texts],
        chunks=sum(map(len, texts)),
        probes_ms=probes,
    )


async def _stream(port: int, question: str, tokens: int) -> _Reply:
    fields = {"model": NAME, "messages": [{"role": "user", "content": question}]}
    options = {"max_tokens": tokens, "temperature": 0, "ignore_eos": True, "stream": True}
    body = json.dumps(fields | options | {"stream_options": {"include_usage": True}})
    transport, reply = await asyncio.get_running_loop().create_connection(_Reply, HOST, port)
    transport.write(
        f"POST /v1/chat/completions HTTP/1.1\r\nHost: {HOST}\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    )
    await reply.ended.wait()
    return reply


async def _probe(port: int, latencies: list[float]) -> None:
    reader, writer = await asyncio.open_connection(HOST, port)
    try:
        while True:
            await asyncio.sleep(PROBE_SECONDS)
            started = time.perf_counter()
            writer.write(f"GET /v2/health/live HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
            if not (await reader.readuntil(b"}")).startswith(b"HTTP/1.1 200"):
                raise BenchmarkError("The health route did not answer 200.")
            latencies.append(1000 * (time.perf_counter() - started))
    finally:
        writer.close()
