"""Starts and stops the gRPC listener, on the event loop that the pool's requests use."""

import asyncio
import errno
import gc
import ipaddress
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import grpc
from grpc_reflection.v1alpha import reflection

from inference.dataplane.plane import DataPlane
from inference.dataplane.records import GRPC
from inference.protocols.grpc import health, service, stream, unary
from inference.protocols.grpc.shutdown import NewCallHolder
from inference.protocols.kserve.metadata import MetadataService
from registry.contract import limits

_MAX_MESSAGE_BYTES = 2**31 - 1
# gRPC refuses a message over its own limit without our error code, so its limit is set this much
# higher than ours.
_LIMIT_MARGIN = 16 << 20


@dataclass
class Listener:
    port: int
    _server: grpc.aio.Server | None
    _stopping: asyncio.Future[None]
    _new_calls: NewCallHolder

    async def stop(self, grace: float | None) -> None:
        """Takes no more calls, and cancels those that have not ended after `grace` seconds."""
        if not self._stopping.done():
            self._stopping.set_result(None)  # Otherwise idle streams would use up the grace period.
        if self._server:
            await self._new_calls.hold()
            await asyncio.gather(self._server.stop(grace), self._new_calls.refuse())
            self._server = None
            gc.collect()  # gRPC ends its threads when its last server is freed.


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
    `tls` is the paths of a certificate chain and its key.
    """
    addresses = [address] if isinstance(address, str) else address
    hosts = [_probe(each, port, shared) for each in addresses]
    # To gRPC, either family's wildcard stands for both.
    hosts = [host for host in hosts if ipaddress.ip_address(host).is_unspecified][:1] or hosts
    limit = min(plane.max_request_bytes + _LIMIT_MARGIN, _MAX_MESSAGE_BYTES)
    chosen = {
        "grpc.max_receive_message_length": limit,
        # Otherwise gRPC disconnects clients that send keep-alive pings.
        "grpc.http2.max_ping_strikes": 0,
        "grpc.max_connection_idle_ms": limits.IDLE_SECONDS.value * 1000,
        **(options or {}),
        "grpc.so_reuseport": int(shared),
    }
    server = grpc.aio.server(handlers=[new_calls := NewCallHolder()], options=list(chosen.items()))
    stopping = asyncio.get_running_loop().create_future()
    _add_services(
        server, plane, MetadataService(plane, GRPC, strict_readiness=strict_readiness), stopping
    )
    add_port = server.add_insecure_port
    if tls:
        add_port = partial(server.add_secure_port, server_credentials=_credentials(*tls))
    try:
        for host in hosts:
            port = add_port(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    except RuntimeError:
        raise OSError(errno.EADDRINUSE, "Address already in use") from None
    await server.start()
    plane.metrics.interfaces |= {GRPC}
    return Listener(port, server, stopping, new_calls)


def _credentials(certificate: str, key: str) -> grpc.ServerCredentials:
    return grpc.ssl_server_credentials([(Path(key).read_bytes(), Path(certificate).read_bytes())])


def _add_services(
    server: grpc.aio.Server,
    plane: DataPlane,
    metadata: MetadataService,
    stopping: asyncio.Future[None],
) -> None:
    calls = {
        # On the wire this is a unary call. Declaring it a stream lets us check the key before gRPC
        # reads the message.
        "ModelInfer": grpc.stream_unary_rpc_method_handler(partial(unary.infer, plane)),
        "ModelStreamInfer": grpc.stream_stream_rpc_method_handler(
            partial(stream.infer, plane, stopping)
        ),
    }
    services = {
        service.NAME: service.handlers(plane, metadata) | calls,
        health.NAME: health.Health(metadata, stopping).handlers(),
    }
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(*each) for each in services.items()]
    )
    reflection.enable_server_reflection([*services, reflection.SERVICE_NAME], server)


def _probe(address: str, port: int, shared: bool) -> str:
    """Resolves the address and tries to bind it. gRPC would only log why a bind failed."""
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        probe.bind((address, port))
        return str(probe.getsockname()[0])
