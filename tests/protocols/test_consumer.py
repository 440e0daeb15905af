import asyncio

import pytest

from inference.engine.errors import ServingError
from inference.protocols import consumer, http, streams


def test_a_client_that_reads_nothing_is_dropped_and_its_work_ended(monkeypatch):
    monkeypatch.setattr(consumer, "KEEP_ALIVE_SECONDS", 0.01)
    monkeypatch.setattr(consumer.STALL_SECONDS, "value", 0.02)
    sent, closed = [], []

    async def events():
        while True:
            yield [1]

    async def work(cleanup):
        cleanup.callback(closed.append, True)
        return streams.Stream(events(), streams.SSE)

    async def send(message):
        sent.append(message)
        if len(sent) > 3:
            await asyncio.Event().wait()

    reply = consumer.ReplyConsumer(work, on_error=None)
    asyncio.run(asyncio.wait_for(reply({"type": "http"}, asyncio.Event().wait, send), 30))
    assert (len(sent), closed) == (4, [True])


def test_a_file_that_fails_halfway_is_broken_off_and_not_ended():
    sent = []

    async def pieces():
        yield [b"first"]
        raise ServingError("The second sentence failed.")

    async def work(cleanup):
        return streams.Stream(pieces(), streams.file_format("audio/mpeg"))

    async def send(message):
        sent.append(message)

    reply = consumer.ReplyConsumer(work, on_error=http.error_response)
    with pytest.raises(consumer.BrokenOff):
        asyncio.run(reply({"type": "http"}, asyncio.Event().wait, send))
    assert (sent[-1]["body"], sent[-1]["more_body"]) == (b"first", True)
