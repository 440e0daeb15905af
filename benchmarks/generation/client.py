"""Streams chats from the server, and probes its health meanwhile. Replies are parsed only once the
clock has stopped, because this shares the cores with the model."""

import asyncio
import json
import time
from typing import NamedTuple

from benchmarks import BenchmarkError
from benchmarks.generation.work import REPOSITORY, TOKENS
from benchmarks.processes import HOST

PROBE_SECONDS = 0.1


class Turn(NamedTuple):
    seconds: float
    tokens: int
    first_answer: str
    probes_ms: list[float] = []


class _Reply(asyncio.Protocol):
    def __init__(self) -> None:
        self.parts: list[bytes] = []
        self.ended = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.parts.append(data)

    def connection_lost(self, error: Exception | None) -> None:
        self.ended.set()


async def stream_all(port: int, questions: list[str]) -> Turn:
    probes: list[float] = []
    probing = asyncio.create_task(_probe(port, probes))
    started = time.perf_counter()
    replies = await asyncio.gather(*(_stream(port, question) for question in questions))
    seconds = time.perf_counter() - started
    if probing.done():
        probing.result()
    probing.cancel()

    streams = [
        [json.loads(line[6:]) for line in reply.splitlines() if line.startswith(b"data: {")]
        for reply in replies
    ]
    if not all(events and events[-1].get("usage") for events in streams):
        raise BenchmarkError(f"A stream did not end well: {min(replies, key=len)[-500:]!r}")
    tokens = sum(events[-1]["usage"]["completion_tokens"] for events in streams)
    text = "".join(event["choices"][0]["delta"].get("content", "") for event in streams[0][:-1])
    return Turn(seconds, tokens, text, probes)


async def _stream(port: int, question: str) -> bytes:
    fields = {"model": REPOSITORY, "messages": [{"role": "user", "content": question}]}
    options = {"max_tokens": TOKENS, "temperature": 0, "ignore_eos": True, "stream": True}
    body = json.dumps(fields | options | {"stream_options": {"include_usage": True}})
    transport, reply = await asyncio.get_running_loop().create_connection(_Reply, HOST, port)
    transport.write(
        f"POST /v1/chat/completions HTTP/1.1\r\nHost: {HOST}\r\nConnection: close\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
    )
    await reply.ended.wait()
    return b"".join(reply.parts)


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
