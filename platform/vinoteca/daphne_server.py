"""daphne, made to wait for a slow reader. By itself it buffers whatever a stream writes."""

import asyncio
from typing import Any

from daphne.server import Server


class _Gate(asyncio.Event):
    """To Twisted, the producer of a reply: it is paused while the socket's buffer is full."""

    pauseProducing = asyncio.Event.clear
    resumeProducing = stopProducing = asyncio.Event.set


class PatientServer(Server):
    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        if message["type"] == "http.response.body" and protocol.channel:
            if message.get("more_body") and not protocol.producer:
                (gate := _Gate()).set()
                protocol.registerProducer(gate, True)
            if protocol.producer:
                try:
                    await protocol.producer.wait()
                except asyncio.CancelledError:  # The application has given up on this reader.
                    if protocol.channel:
                        protocol.channel.forceAbortClient()
                    raise
            if protocol.producer and protocol.channel and not message.get("more_body"):
                protocol.unregisterProducer()
        await super().handle_reply(protocol, message)
