"""The request bodies that the OpenAPI page fills in. Each can be sent unchanged.

Without them, the page would put "string" and the highest number in every field.
"""

import secrets
from typing import Any, NamedTuple

from drf_spectacular.generators import SchemaGenerator
from rest_framework.request import Request

from registry.contract.kinds import TENSOR
from registry.models import Version


class _Sample(NamedTuple):
    """The model that the examples name."""

    name: str = "my-model"
    inputs: tuple[str, ...] = ("x",)
    output: str = "y"


def _sample(request: Request | None) -> _Sample:
    """A real model for a user who may view all models, and a placeholder for an API key."""
    if not (request and request.user.has_perm("registry.view_model")):
        return _Sample()
    usable = Version.objects.ready().filter(
        stored_findings__kind=TENSOR, model__enabled=True, model__stateful=False
    )
    for version in usable.select_related("model")[:20]:
        if version.info and not version.blueprint and version.number in version.model.plan().live:
            signature = version.info.signature
            inputs = tuple(spec.name for spec in signature.inputs)
            return _Sample(version.model.name, inputs, signature.outputs[0].name)
    return _Sample()


def _pipeline(model: _Sample) -> dict[str, Any]:
    node = {
        "name": "first",
        "type": "DL model",
        "model_name": model.name,
        "inputs": [{name: {"node_name": "request", "data_item": name}} for name in model.inputs],
        "outputs": [{"data_item": model.output, "alias": "result"}],
    }
    outputs = [{"result": {"node_name": "first", "data_item": "result"}}]
    return {"inputs": list(model.inputs), "nodes": [node], "outputs": outputs}


def _bodies(model: _Sample) -> dict[str, dict[str, Any]]:
    """The example bodies, by operation id."""
    # A fixed password would be one that everybody knows.
    user = {"username": "my-user", "password": secrets.token_urlsafe(15), "groups": ["viewer"]}
    return {
        "models_create": {"name": "my-model", "description": "What it is for."},
        "models_partial_update": {"description": "What it is for."},
        "models_versions_partial_update": {"tags": {"git_sha": "4f2a9c1"}, "metrics": {"f1": 0.9}},
        "models_aliases_update": {"versions": {"1": 100}},
        "pipelines_update": _pipeline(model),
        "pulls_create": {"source": "Xenova/all-MiniLM-L6-v2"},
        "tunings_create": {"model": model.name, "goal": "latency", "budget_seconds": 30},
        "evaluations_create": {"model": model.name, "version": 1, "test_set": "golden"},
        "optimizations_create": {"model": model.name, "test_set": "golden", "max_drop": 0.01},
        "shadows_create": {"model": model.name, "version": 2, "percent": 10},
        "rollouts_create": {"model": model.name, "version": 2, "steps": [5, 25, 100]},
        "requests_replay_create": {"version": 1},
        "requests_keep_create": {"test_set": "captured"},
        "webhook_update": {"url": ""},
        "keys_create": {"name": "my-key", "scopes": ["read"]},
        "users_create": user,
        "users_partial_update": {"is_active": True},
    }


class GeneratorWithExamples(SchemaGenerator):
    def get_schema(self, request: Request | None = None, public: bool = False) -> Any:
        schema, bodies = super().get_schema(request, public), _bodies(model := _sample(request))
        if test_set := schema["components"]["schemas"].get("NewTestSetRequest"):
            for name, value in {"model": model.name, "name": "golden", "captured": 0}.items():
                test_set["properties"][name]["example"] = value
        if upload := schema["components"]["schemas"].get("UploadRequest"):
            for name in (
                "notes",
                "license",
                "version",
                "optimized_from",
                "checksum",
                "source",
                "revision",
            ):
                upload["properties"][name]["example"] = ""
        for operation in (each for path in schema["paths"].values() for each in path.values()):
            content = operation.get("requestBody", {}).get("content", {})
            if operation["operationId"] in bodies:
                content["application/json"]["example"] = bodies[operation["operationId"]]
            if form := content.get("multipart/form-data"):
                # Otherwise the page joins the paths with commas.
                form["encoding"] = {"paths": {"style": "form", "explode": True}}
        return schema
