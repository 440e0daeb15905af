"""Each route takes one kind of model. For another kind, it says where to go instead."""

from typing import TypeVar

from inference.engine.errors import WrongKind
from inference.engine.interfaces import Classifies, Embeds, Loaded, Reranks
from inference.kinds.classifier.check import CANNOT_CLASSIFY
from inference.kinds.classifier.classifier import Classifier
from inference.kinds.encoder.encoder import Encoder
from inference.kinds.generation.generator import Generator
from registry.contract import serving

_ROUTES = {
    serving.TENSOR: "/v2/models/{name}/infer",
    serving.PIPELINE: "/v2/models/{name}/infer",
    serving.GENERATION: "/v1/chat/completions, /v1/completions or /v2/models/{name}/generate",
    serving.EMBEDDING: "/v1/embeddings",
    serving.RERANK: "/v1/rerank",
}


C = TypeVar("C", bound=Loaded)


def require(servable: Loaded, capability: type[C]) -> C:
    """`capability` is a class of `engine.interfaces`."""
    if capability is Classifies:
        classifier(servable)
    elif capability in (Embeds, Reranks):
        encoder(servable, serving.EMBEDDING if capability is Embeds else serving.RERANK)
    if not isinstance(servable, capability):
        raise wrong_kind(servable)
    return servable


def language_model(servable: Loaded) -> Generator:
    if not isinstance(servable, Generator):
        raise wrong_kind(servable)
    return servable


def encoder(servable: Loaded, kind: str) -> Encoder:
    if not isinstance(servable, Encoder) or servable.spec.info.kind != kind:
        raise wrong_kind(servable)
    return servable


def classifier(servable: Loaded) -> Classifier:
    if isinstance(servable, Classifier):
        return servable
    name, info = servable.spec.name, servable.spec.info
    if info.kind != serving.TENSOR:
        raise wrong_kind(servable)
    reason = info.warning.partition(CANNOT_CLASSIFY)[2].strip() or (
        "It has no labels. Upload it with labels.txt, labels.json or a config.json that has "
        "id2label, and with preprocessor_config.json for images or tokenizer.json for texts."
    )
    raise WrongKind(f"Model '{name}' takes only tensors, and cannot classify. {reason}", "model")


def wrong_kind(servable: Loaded) -> WrongKind:
    name, kind = servable.spec.name, servable.spec.info.kind
    routes = _ROUTES[kind].format(name=name)
    if servable.spec.info.classifier:
        routes = f"/v1/classify or {routes}"
    if kind != serving.PIPELINE:
        routes += ", or change the model's kind in the admin"
    message = f"Model '{name}' is of kind {kind}, and does not answer this route. Call {routes}."
    return WrongKind(message, "model")
