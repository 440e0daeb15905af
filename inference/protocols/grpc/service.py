"""The methods of inference.GRPCInferenceService. Handlers take and give bytes."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import grpc
from tritonclient.grpc import service_pb2

from inference.dataplane.plane import DataPlane
from inference.dataplane.selectors import parse_selector
from inference.engine.errors import ServingError
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols.grpc import wire
from inference.protocols.grpc.calls import (
    MAX_METADATA_BYTES,
    Context,
    Message,
    Peer,
    check_size,
    fail,
)
from inference.protocols.kserve import not_offered
from inference.protocols.kserve.metadata import MetadataService
from inference.protocols.kserve.repository import Repository

NAME = "inference.GRPCInferenceService"

Fields = dict[str, Any]  # Of a response message.
Method = Callable[[Peer, Message], Fields | Awaitable[Fields]]


def handlers(plane: DataPlane, service: MetadataService) -> dict[str, grpc.RpcMethodHandler]:
    repository = Repository(plane)

    def model_ready(peer: Peer, request: Message) -> Fields:
        """Also false for an unknown model: Triton's clients poll this, and expect no error."""
        try:
            service.require_model_ready(peer, *_model(request))
        except ServingError:
            return {"ready": False}
        return {"ready": True}

    def metadata(peer: Peer, request: Message) -> Fields:
        fields = service.model(peer, *_model(request))
        fields.pop("rt_info", None)  # The response message has no such field.
        return fields

    def index(peer: Peer, request: Message) -> Fields:
        return {"models": repository.index(peer, only_ready=request.ready)}

    async def load(peer: Peer, request: Message) -> Fields:
        await repository.load(peer, request.model_name, request.parameters)
        return {}

    async def unload(peer: Peer, request: Message) -> Fields:
        await repository.unload(peer, request.model_name)
        return {}

    async def handle(name: str, data: bytes, context: Context) -> bytes:
        try:
            peer, limit = Peer(context), MAX_METADATA_BYTES
            if name == "RepositoryModelLoad":  # Its message may hold whole files.
                repository.admit(peer, "")
                limit = plane.max_request_bytes
            check_size(data, limit)
            request = wire.parse(getattr(service_pb2, f"{name}Request"), data)
            if name in not_offered.METHODS:
                raise not_offered.error_for(not_offered.METHODS[name])
            result = methods[name](peer, request)
            fields = result if isinstance(result, dict) else await result
            return bytes(getattr(service_pb2, f"{name}Response")(**fields).SerializeToString())
        except Exception as error:
            return fail(context, error)

    methods: dict[str, Method] = {
        "ServerLive": lambda peer, request: {"live": True},
        "ServerReady": lambda peer, request: {"ready": service.is_ready(peer)},
        "ModelReady": model_ready,
        "ServerMetadata": lambda peer, request: service.server(peer),
        "ModelMetadata": metadata,
        "ModelConfig": lambda peer, request: {"config": service.config(peer, *_model(request))},
        "ModelStatistics": lambda peer, request: service.statistics(peer, *_model(request)),
        "RepositoryIndex": index,
        "RepositoryModelLoad": load,
        "RepositoryModelUnload": unload,
    }
    return {
        name: grpc.unary_unary_rpc_method_handler(partial(handle, name))
        for name in [*methods, *not_offered.METHODS]
    }


def _model(request: Message) -> tuple[str, VersionSelector]:
    return request.name, parse_selector(request.version or None)
