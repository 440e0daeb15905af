"""Starts and stops the gRPC listener, on the event loop that the pool's requests use."""

import asyncio
import ipaddress
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from inference.dataplane.plane import DataPlane
from inference.dataplane.records import GRPC
from inference.protocols.grpc import health, reflection, service, stream, unary
from inference.protocols.grpc.calls import Method
from inference.protocols.grpc.grpcio_server import GrpcioListener
from inference.protocols.grpc.http2.listener import Http2Listener
from inference.protocols.kserve.metadata import MetadataService


@dataclass
class Listener:
    port: int
    _transport: Http2Listener | GrpcioListener
    _stopping: asyncio.Future[None]

    async def stop(self, grace: float) -> None:
        """Takes no more calls, and cancels those that have not ended after `grace` seconds."""
        if not self._stopping.done():
            self._stopping.set_result(None)  # Otherwise idle streams would use up the grace period.
            await self._transport.stop(grace)


async def start(
    plane: DataPlane,
    address: str | Sequence[str],
    port: int,
    *,
    shared: bool = False,
    strict_readiness: bool = False,
    options: Mapping[str, int | str] | None = None,
    tls: tuple[str, str] | None = None,
) -> Listener:
    """Port 0 picks a free one. Raises `OSError` if it cannot listen.

    With `shared`, other processes may listen on the port too, and Linux spreads the connections.
    `options` are grpcio's, so with any, grpcio serves the port. `tls` is the paths of a certificate
    chain and its key.
    """
    addresses = [address] if isinstance(address, str) else address
    hosts = [_probe(each, port, shared) for each in addresses]
    # To gRPC, either family's wildcard stands for both.
    hosts = [host for host in hosts if ipaddress.ip_address(host).is_unspecified][:1] or hosts
    stopping = asyncio.get_running_loop().create_future()
    metadata = MetadataService(plane, GRPC, strict_readiness=strict_readiness)
    methods = _methods(plane, metadata, stopping)
    transport = (
        GrpcioListener(methods, plane.max_request_bytes, options, shared=shared)
        if options
        else Http2Listener(methods, shared=shared)
    )
    port = await transport.start(hosts, port, tls)
    plane.metrics.interfaces |= {GRPC}
    return Listener(port, transport, stopping)


def _methods(
    plane: DataPlane, metadata: MetadataService, stopping: asyncio.Future[None]
) -> dict[bytes, Method]:
    """By path."""
    services: dict[str, Mapping[str, Method]] = {
        service.NAME: {
            **service.methods(plane, metadata),
            "ModelInfer": partial(unary.infer, plane),
            "ModelStreamInfer": partial(stream.infer, plane, stopping),
        },
        health.NAME: health.Health(metadata, stopping).methods(),
    }
    services[reflection.NAME] = reflection.methods([*services, reflection.NAME])
    return {
        f"/{name}/{method_name}".encode(): method
        for name, methods in services.items()
        for method_name, method in methods.items()
    }


def _probe(address: str, port: int, shared: bool) -> str:
    """Resolves the address and tries to bind it. grpcio would only log why a bind failed."""
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        probe.bind((address, port))
        return str(probe.getsockname()[0])
