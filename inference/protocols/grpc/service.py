"""The methods of inference.GRPCInferenceService. All but the two that infer."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from tritonclient.grpc import service_pb2

from inference.dataplane.plane import DataPlane
from inference.dataplane.selectors import parse_selector
from inference.engine.errors import ServingError
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols.grpc import wire
from inference.protocols.grpc.calls import MAX_METADATA_BYTES, Call, Message, Method
from inference.protocols.kserve import not_offered
from inference.protocols.kserve.metadata import MetadataService
from inference.protocols.kserve.repository import Repository

NAME = "inference.GRPCInferenceService"

Fields = dict[str, Any]  # Of a response message.
Answer = Callable[[Call, Message], Fields | Awaitable[Fields]]


def methods(plane: DataPlane, service: MetadataService) -> dict[str, Method]:
    repository = Repository(plane)

    def model_ready(call: Call, request: Message) -> Fields:
        """Also false for an unknown model: Triton's clients poll this, and expect no error."""
        try:
            service.require_model_ready(call, *_model(request))
        except ServingError:
            return {"ready": False}
        return {"ready": True}

    def metadata(call: Call, request: Message) -> Fields:
        fields = service.model(call, *_model(request))
        fields.pop("rt_info", None)  # The response message has no such field.
        return fields

    def index(call: Call, request: Message) -> Fields:
        return {"models": repository.index(call, only_ready=request.ready)}

    async def load(call: Call, request: Message) -> Fields:
        await repository.load(call, request.model_name, request.parameters)
        return {}

    async def unload(call: Call, request: Message) -> Fields:
        await repository.unload(call, request.model_name)
        return {}

    async def handle(name: str, call: Call) -> bytes:
        limit = MAX_METADATA_BYTES
        if name == "RepositoryModelLoad":  # Its message may hold whole files.
            repository.admit(call, "")
            limit = plane.max_request_bytes
        data = await call.read_only_message(limit)
        request = wire.parse(getattr(service_pb2, f"{name}Request"), data)
        if name in not_offered.METHODS:
            raise not_offered.error_for(not_offered.METHODS[name])
        result = answers[name](call, request)
        fields = result if isinstance(result, dict) else await result
        return bytes(getattr(service_pb2, f"{name}Response")(**fields).SerializeToString())

    answers: dict[str, Answer] = {
        "ServerLive": lambda call, request: {"live": True},
        "ServerReady": lambda call, request: {"ready": service.is_ready(call)},
        "ModelReady": model_ready,
        "ServerMetadata": lambda call, request: service.server(call),
        "ModelMetadata": metadata,
        "ModelConfig": lambda call, request: {"config": service.config(call, *_model(request))},
        "ModelStatistics": lambda call, request: service.statistics(call, *_model(request)),
        "RepositoryIndex": index,
        "RepositoryModelLoad": load,
        "RepositoryModelUnload": unload,
    }
    return {name: partial(handle, name) for name in [*answers, *not_offered.METHODS]}


def _model(request: Message) -> tuple[str, VersionSelector]:
    return request.name, parse_selector(request.version or None)
