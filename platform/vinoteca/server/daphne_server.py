"""daphne, made to wait for a slow reader, and for running requests when it stops."""

import asyncio
import signal
from contextlib import suppress
from typing import Any

from daphne.server import Server, twisted_loop  # First, as it installs Twisted's reactor.

# isort: split
from daphne.http_protocol import WebRequest
from twisted.internet import reactor, ssl
from twisted.protocols.tls import TLSMemoryBIOFactory

from registry.contract import limits
from vinoteca.server.running import Service, Tls


class _Writable(asyncio.Event):
    """A Twisted producer. Twisted clears this event while the socket's buffer is full."""

    pauseProducing = asyncio.Event.clear
    resumeProducing = stopProducing = asyncio.Event.set


class _GracefulServer(Server):
    def __init__(self, service: Service) -> None:
        super().__init__(
            service.application,
            endpoints=["none"],
            signal_handlers=False,
            ready_callable=self._listen,
            request_buffer_size=1 << 18,
        )
        self.endpoints: list[str] = []
        self._service, self._closing = service, False
        self._ending: asyncio.Task[None] | None = None
        self._stop_grpc = twisted_loop.run_until_complete(service.start_grpc())

    def _listen(self) -> None:
        """daphne's own fd: endpoint is for IPv4 only, so adopt the sockets when it is ready."""
        self.http_factory.timeOut = limits.IDLE_SECONDS.value
        tls = self._service.tls
        factory = _secured(self.http_factory, tls) if tls else self.http_factory
        self._ports = []
        for listener in self._service.listeners:
            self._ports.append(reactor.adoptStreamPort(listener.fileno(), listener.family, factory))
            listener.close()  # Twisted has a copy.
        for number in (signal.SIGINT, signal.SIGTERM):
            twisted_loop.add_signal_handler(number, self._on_signal, number)

    def _on_signal(self, number: int) -> None:
        if not self._ending:
            self._ending = twisted_loop.create_task(self._end())
            self._ending.add_done_callback(lambda _: self.stop())
        elif number == signal.SIGINT:
            self._ending.cancel()

    async def _end(self) -> None:
        self._service.on_signal()
        await asyncio.sleep(self._service.drain_seconds)
        self._closing = True
        for port in self._ports:
            port.stopListening()
        await asyncio.gather(self._wait_for_requests(), self._stop_grpc())

    async def _wait_for_requests(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._service.grace_seconds):
                while reactor.getWriters() or any(  # noqa: ASYNC110
                    isinstance(protocol, WebRequest) and "disconnected" not in details
                    for protocol, details in self.connections.items()
                ):
                    await asyncio.sleep(0.05)

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        """Adds backpressure. By itself, daphne buffers whatever a stream writes."""
        if message["type"] == "http.response.start" and self._closing and protocol.channel:
            protocol.channel.persistent = False
            message["headers"] = [*message["headers"], (b"connection", b"close")]
        if message["type"] == "http.response.body" and protocol.channel:
            if message.get("more_body") and not protocol.producer:
                (writable := _Writable()).set()
                protocol.registerProducer(writable, True)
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


def _secured(factory: Any, tls: Tls) -> Any:
    contexts = ssl.DefaultOpenSSLContextFactory(tls.key, tls.certificate)
    contexts.getContext().use_certificate_chain_file(tls.certificate)
    return TLSMemoryBIOFactory(contexts, False, factory)


def serve(service: Service) -> None:
    _GracefulServer(service).run()
