"""The methods of inference.GRPCInferenceService. Handlers take and give bytes."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import grpc
from tritonclient.grpc import service_pb2

from inference.dataplane.plane import DataPlane
from inference.dataplane.selectors import parse_selector
from inference.engine.errors import ServingError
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

Answer = Callable[[Peer, Message], Awaitable[dict[str, Any]]]


class InferenceService:
    def __init__(self, plane: DataPlane, metadata: MetadataService) -> None:
        self._plane, self._metadata = plane, metadata
        self._repository = Repository(plane)

    def handlers(self) -> dict[str, grpc.RpcMethodHandler]:
        answers: dict[str, Answer] = {
            "ServerLive": self._live,
            "ServerReady": self._ready,
            "ModelReady": self._model_ready,
            "ServerMetadata": self._server,
            "ModelMetadata": self._describe,
            "ModelConfig": self._config,
            "ModelStatistics": self._statistics,
            "RepositoryIndex": self._index,
            "RepositoryModelLoad": self._load,
            "RepositoryModelUnload": self._unload,
            **{method: partial(_refuse, what) for method, what in not_offered.METHODS.items()},
        }
        return {
            method: grpc.unary_unary_rpc_method_handler(partial(self._ask, method, answer))
            for method, answer in answers.items()
        }

    async def _ask(self, method: str, answer: Answer, data: bytes, context: Context) -> bytes:
        try:
            peer, limit = Peer(context), MAX_METADATA_BYTES
            if method == "RepositoryModelLoad":  # It may hold whole files.
                self._repository.admit(peer, "")
                limit = self._plane.max_request_bytes
            check_size(data, limit)
            request = wire.parse(getattr(service_pb2, f"{method}Request"), data)
            fields = await answer(peer, request)
            return bytes(getattr(service_pb2, f"{method}Response")(**fields).SerializeToString())
        except Exception as error:
            return fail(context, error)

    async def _live(self, peer: Peer, request: Message) -> dict[str, Any]:
        return {"live": True}

    async def _ready(self, peer: Peer, request: Message) -> dict[str, Any]:
        try:
            self._metadata.require_ready(peer)
        except ServingError:
            return {"ready": False}
        return {"ready": True}

    async def _model_ready(self, peer: Peer, request: Message) -> dict[str, Any]:
        """Also false for an unknown model: Triton's clients poll this, and expect no error."""
        try:
            selector = parse_selector(request.version or None)
            self._metadata.require_model_ready(peer, request.name, selector)
        except ServingError:
            return {"ready": False}
        return {"ready": True}

    async def _server(self, peer: Peer, request: Message) -> dict[str, Any]:
        return self._metadata.server(peer)

    async def _describe(self, peer: Peer, request: Message) -> dict[str, Any]:
        selector = parse_selector(request.version or None)
        metadata = self._metadata.metadata(peer, request.name, selector)
        metadata.pop("rt_info", None)  # The message has no place for it.
        return metadata

    async def _config(self, peer: Peer, request: Message) -> dict[str, Any]:
        selector = parse_selector(request.version or None)
        return {"config": self._metadata.config(peer, request.name, selector)}

    async def _statistics(self, peer: Peer, request: Message) -> dict[str, Any]:
        selector = parse_selector(request.version or None)
        return await self._metadata.statistics(peer, request.name, selector)

    async def _index(self, peer: Peer, request: Message) -> dict[str, Any]:
        return {"models": self._repository.index(peer, only_ready=request.ready)}

    async def _load(self, peer: Peer, request: Message) -> dict[str, Any]:
        await self._repository.load(peer, request.model_name, request.parameters)
        return {}

    async def _unload(self, peer: Peer, request: Message) -> dict[str, Any]:
        await self._repository.unload(peer, request.model_name)
        return {}


async def _refuse(extension: str, peer: Peer, request: Message) -> dict[str, Any]:
    raise not_offered.refusal(extension)
