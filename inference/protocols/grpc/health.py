"""grpc.health.v1, for Kubernetes' probes and for load balancers. It needs no key."""

import asyncio

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from inference.engine.errors import ModelNotFound, ServingError
from inference.protocols.grpc import service, wire
from inference.protocols.grpc.calls import MAX_METADATA_BYTES, Context, Peer, check_size, fail
from inference.protocols.kserve.metadata import MetadataService

NAME = "grpc.health.v1.Health"
_KNOWN = ("", service.NAME)
_WATCH_SECONDS = 0.5


class Health:
    def __init__(self, metadata: MetadataService, stopping: asyncio.Future[None]) -> None:
        self._metadata, self._stopping = metadata, stopping

    def handlers(self) -> dict[str, grpc.RpcMethodHandler]:
        return {
            "Check": grpc.unary_unary_rpc_method_handler(self._check),
            "Watch": grpc.unary_stream_rpc_method_handler(self._watch),
        }

    async def _check(self, data: bytes, context: Context) -> bytes:
        try:
            if (name := _service(data)) not in _KNOWN:
                raise ModelNotFound(f"The service is {service.NAME}. For a model, call ModelReady.")
        except ServingError as error:
            return fail(context, error)
        return self._status(name, Peer(context))

    async def _watch(self, data: bytes, context: Context) -> None:
        try:
            name = _service(data)
        except ServingError as error:
            fail(context, error)
            return
        peer, last_sent = Peer(context), b""
        while True:
            last = self._stopping.done()
            if (status := self._status(name, peer)) != last_sent:
                await context.write(last_sent := status)
            if last:
                return
            await asyncio.wait([self._stopping], timeout=_WATCH_SECONDS)

    def _status(self, name: str, peer: Peer) -> bytes:
        serving = self._metadata.is_ready(peer) and not self._stopping.done()
        status = "SERVING" if serving else "NOT_SERVING"
        status = status if name in _KNOWN else "SERVICE_UNKNOWN"
        return bytes(HealthCheckResponse(status=status).SerializeToString())


def _service(data: bytes) -> str:
    check_size(data, MAX_METADATA_BYTES)
    return str(wire.parse(HealthCheckRequest, data).service)
