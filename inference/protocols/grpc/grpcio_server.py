"""The methods on grpcio's server. It is slower than ours, and takes gRPC's own options."""

import asyncio
import errno
import gc
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import grpc

from inference import request_ids
from inference.engine.errors import BadRequest, NotReady
from inference.protocols.grpc.calls import LIMIT_MARGIN, Call, Failure, Method, check_size
from registry.contract import limits

_MAX_MESSAGE_BYTES = 2**31 - 1
_QUIET_SECONDS = 0.1
_MOST_ROUNDS = 10  # A client that never waits for its answers would otherwise keep the port open.


class GrpcioListener(grpc.GenericRpcHandler):
    def __init__(
        self,
        methods: Mapping[bytes, Method],
        max_request_bytes: int,
        options: Mapping[str, int | str],
        *,
        shared: bool,
    ) -> None:
        self._handlers = {path.decode(): _handler(method) for path, method in methods.items()}
        self._holding, self._held, self._released = False, 0, asyncio.Event()
        limit = min(max_request_bytes + LIMIT_MARGIN, _MAX_MESSAGE_BYTES)
        chosen = {
            "grpc.max_receive_message_length": limit,
            # Otherwise gRPC disconnects clients that send keep-alive pings.
            "grpc.http2.max_ping_strikes": 0,
            "grpc.max_connection_idle_ms": limits.IDLE_SECONDS.value * 1000,
            **options,
            "grpc.so_reuseport": int(shared),
        }
        self._server = grpc.aio.server(handlers=[self], options=list(chosen.items()))

    async def start(self, hosts: Sequence[str], port: int, tls: tuple[str, str] | None) -> int:
        add_port = self._server.add_insecure_port
        if tls:
            add_port = partial(self._server.add_secure_port, server_credentials=_credentials(*tls))
        try:
            for host in hosts:
                port = add_port(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
        except RuntimeError:
            raise OSError(errno.EADDRINUSE, "Address already in use") from None
        await self._server.start()
        return port

    async def stop(self, grace: float) -> None:
        """At shutdown gRPC answers CANCELLED to every call that has no handler yet, and clients do
        not retry that status. So new calls are first held until no more arrive. Then gRPC tells the
        clients to go elsewhere, and the held calls get UNAVAILABLE, which clients do retry."""
        self._holding = True
        for _ in range(_MOST_ROUNDS):
            before = self._held
            await asyncio.sleep(_QUIET_SECONDS)
            if self._held == before:
                break
        asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._released.set)
        await self._server.stop(grace)
        del self._server
        gc.collect()  # gRPC ends its threads when its last server is freed.

    def service(self, details: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler | None:
        return _handler(self._refuse_later) if self._holding else self._handlers.get(details.method)

    async def _refuse_later(self, _: Call) -> None:
        self._held += 1
        await self._released.wait()
        raise NotReady("The server is stopping. Send the request again.")


def _credentials(certificate: str, key: str) -> grpc.ServerCredentials:
    return grpc.ssl_server_credentials([(Path(key).read_bytes(), Path(certificate).read_bytes())])


def _handler(method: Method) -> grpc.RpcMethodHandler:
    """On the wire a unary call is a stream too. As one, its key is checked before it is read."""

    async def handle(_: object, context: grpc.aio.ServicerContext) -> None:
        call = _GrpcioCall(context)
        request_id = request_ids.begin(call.headers.items())
        try:
            reply = await method(call)
        except Exception as error:
            failure = Failure.of(error, request_id)
            context.set_code(failure.code)
            context.set_details(failure.details)
            context.set_trailing_metadata(tuple(failure.trailers))
        else:
            if reply is not None:
                await context.write(reply)

    return grpc.stream_stream_rpc_method_handler(handle)


class _GrpcioCall:
    def __init__(self, context: grpc.aio.ServicerContext) -> None:
        self._context = context
        self.headers: dict[bytes, bytes] = {
            key.encode(): value.encode(errors="replace")
            for key, value in context.invocation_metadata()
            if isinstance(value, str)
        }

    async def read_only_message(self, limit: int) -> bytes:
        if (message := await self.read(limit)) is None:
            raise BadRequest("The call has no request message.")
        return message

    async def read(self, limit: int) -> bytes | None:
        if (message := await self._context.read()) is grpc.aio.EOF:
            return None
        check_size(len(message), limit)
        return bytes(message)

    async def write(self, message: bytes) -> None:
        try:
            await self._context.write(message)
        except (grpc.aio.InternalError, asyncio.InvalidStateError) as error:
            raise ConnectionError from error
