"""Each route takes one kind of model. For another kind, it says where to go instead."""

from inference.engine.catalogue import Loaded
from inference.engine.encoders.encoder import Encoder
from inference.engine.errors import WrongKind
from inference.engine.generation.generator import Generator
from registry import serving

_ROUTES = {
    serving.TENSOR: "/v2/models/{name}/infer",
    serving.GENERATION: "/v1/chat/completions, /v1/completions or /v2/models/{name}/generate",
    serving.EMBEDDING: "/v1/embeddings",
    serving.RERANK: "/v1/rerank",
}


def language_model(servable: Loaded) -> Generator:
    if not isinstance(servable, Generator):
        raise wrong_kind(servable)
    return servable


def encoder(servable: Loaded, kind: str) -> Encoder:
    if not isinstance(servable, Encoder) or servable.spec.findings.kind != kind:
        raise wrong_kind(servable)
    return servable


def wrong_kind(servable: Loaded) -> WrongKind:
    name, kind = servable.spec.name, servable.spec.findings.kind
    return WrongKind(
        f"Model '{name}' is of kind {kind}, and does not answer this route. Call "
        f"{_ROUTES[kind].format(name=name)}, or change the model's kind in the admin.",
        "model",
    )
