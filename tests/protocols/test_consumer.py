import asyncio

from inference.protocols import consumer, streams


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
