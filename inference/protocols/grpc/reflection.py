"""gRPC's reflection, with which grpcurl and other tools learn the services. It needs no key."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from grpc_reflection.v1alpha import reflection, reflection_pb2

from inference.protocols.grpc import wire
from inference.protocols.grpc.calls import (
    KEYLESS_STREAMS,
    MAX_METADATA_BYTES,
    Call,
    Message,
    Method,
    count_stream,
)

NAME: str = reflection.SERVICE_NAME


def methods(services: Sequence[str]) -> dict[str, Method]:
    servicer = reflection.aio.ReflectionServicer(services)

    async def describe(call: Call) -> None:
        count_stream(KEYLESS_STREAMS)
        async for reply in servicer.ServerReflectionInfo(_requests(call), None):
            await call.write(reply.SerializeToString())

    return {"ServerReflectionInfo": describe}


async def _requests(call: Call) -> AsyncIterator[Message]:
    while (data := await call.read(MAX_METADATA_BYTES)) is not None:
        yield wire.parse(reflection_pb2.ServerReflectionRequest, data)
        await asyncio.sleep(0)  # Thousands may be waiting, and nothing else here need suspend.
