"""grpc.health.v1, for Kubernetes' probes and for load balancers. It needs no key."""

import asyncio

from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from inference.engine.errors import ModelNotFound
from inference.protocols.grpc import service, wire
from inference.protocols.grpc.calls import (
    KEYLESS_STREAMS,
    MAX_METADATA_BYTES,
    Call,
    Method,
    count_stream,
)
from inference.protocols.kserve.metadata import MetadataService

NAME = "grpc.health.v1.Health"
_KNOWN = ("", service.NAME)
_WATCH_SECONDS = 0.5


class Health:
    def __init__(self, metadata: MetadataService, stopping: asyncio.Future[None]) -> None:
        self._metadata, self._stopping = metadata, stopping

    def methods(self) -> dict[str, Method]:
        return {"Check": self._check, "Watch": self._watch}

    async def _check(self, call: Call) -> bytes:
        if (name := await _service(call)) not in _KNOWN:
            raise ModelNotFound(f"The service is {service.NAME}. For a model, call ModelReady.")
        return self._status(name, call)

    async def _watch(self, call: Call) -> None:
        count_stream(KEYLESS_STREAMS)
        name, last_sent = await _service(call), b""
        while True:
            last = self._stopping.done()
            if (status := self._status(name, call)) != last_sent:
                await call.write(last_sent := status)
            if last:
                return
            await asyncio.wait([self._stopping], timeout=_WATCH_SECONDS)

    def _status(self, name: str, call: Call) -> bytes:
        serving = self._metadata.is_ready(call) and not self._stopping.done()
        status = "SERVING" if serving else "NOT_SERVING"
        status = status if name in _KNOWN else "SERVICE_UNKNOWN"
        return bytes(HealthCheckResponse(status=status).SerializeToString())


async def _service(call: Call) -> str:
    data = await call.read_only_message(MAX_METADATA_BYTES)
    return str(wire.parse(HealthCheckRequest, data).service)
