"""Ollama's names for models, and the routes that describe them."""

from collections.abc import Iterable
from datetime import UTC, datetime

from inference.dataplane.plane import DataPlane
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.engine.text.types import Json
from inference.protocols import bodies, endpoints
from inference.protocols.http import Request, Response, json_response
from registry.contract import kinds, scopes
from registry.contract.specs import Grant, Spec

# The release of Ollama whose API this follows. Clients compare it to decide what to send.
API_VERSION = "0.13.0"
_FAMILY = "vinoteca"  # Clients look for the context's length under the family's name.
_NEVER = "9999-12-31T00:00:00Z"


def select(model: str) -> tuple[str, VersionSelector]:
    """A tag is a version or an alias, and `latest` is the default version."""
    return endpoints.name_and_version(model.removesuffix(":latest").replace(":", "@", 1))


def tagged(name: str) -> str:
    return f"{name}:latest"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


async def version(plane: DataPlane, request: Request) -> Response:
    plane.authorizer.check(request, scopes.CAN_DESCRIBE)
    return json_response({"version": API_VERSION})


async def tags(plane: DataPlane, request: Request) -> Response:
    grant = plane.authorizer.check(request, scopes.CAN_DESCRIBE)
    specs = _visible(plane.pool.catalogue.specs(), grant)
    return json_response({"models": [_entry(spec) for spec in specs]})


async def loaded(plane: DataPlane, request: Request) -> Response:
    grant, catalogue = plane.authorizer.check(request, scopes.CAN_DESCRIBE), plane.pool.catalogue
    devices = {(each.spec.name, each.spec.version): each.device for each in catalogue.servables()}
    models = [
        _entry(spec)
        | {"expires_at": _NEVER, "size_vram": 0 if device == "CPU" else spec.info.memory}
        | {"context_length": spec.info.context_length}
        for spec in _visible(catalogue.specs(), grant)
        if (device := devices.get((spec.name, spec.version)))
    ]
    return json_response({"models": models})


async def show(plane: DataPlane, request: Request) -> Response:
    plane.authorizer.check(request, scopes.CAN_DESCRIBE)
    fields = await bodies.read_object(request, plane.max_request_bytes)
    name, selector = select(endpoints.model_field({"model": fields.get("name")} | fields))
    plane.authorizer.check(request, scopes.CAN_DESCRIBE, name)
    spec = plane.pool.catalogue.describe(name, selector)
    info, generation = spec.info, spec.info.generation
    facts = {"general.architecture": _FAMILY, "general.basename": name}
    sizes = {"context_length": info.context_length}
    sizes["embedding_length"] = info.encoder.dimensions if info.encoder else None
    defaults = generation.defaults.items() if generation else ()
    return json_response(
        {
            "modified_at": timestamp(spec.created),
            "details": _details(spec),
            "model_info": facts | {f"{_FAMILY}.{key}": size for key, size in sizes.items() if size},
            "capabilities": _capabilities(spec),
            "template": generation.chat_template if generation else "",
            "parameters": "\n".join(f"{key} {value}" for key, value in defaults),
        }
    )


def _visible(specs: Iterable[Spec], grant: Grant | None) -> list[Spec]:
    return [s for s in specs if _capabilities(s) and (not grant or grant.covers(s.name))]


def _entry(spec: Spec) -> Json:
    return {
        "name": tagged(spec.name),
        "model": tagged(spec.name),
        "modified_at": timestamp(spec.created),
        "size": spec.info.memory,
        "digest": spec.source.checksum,
        "details": _details(spec),
    }


def _details(spec: Spec) -> Json:
    return {
        "format": "gguf" if spec.source.path.endswith(".gguf") else "openvino",
        "family": _FAMILY,
        "families": [_FAMILY],
        **dict.fromkeys(("parent_model", "parameter_size", "quantization_level"), ""),
    }


def _capabilities(spec: Spec) -> list[str]:
    if not (metadata := spec.info.generation):
        return ["embedding"] if spec.info.kind == kinds.EMBEDDING else []
    abilities = {
        "completion": True,
        "tools": metadata.chat_template,
        "thinking": metadata.thinks,
        "vision": metadata.takes_images,
    }
    return [name for name, has in abilities.items() if has]
