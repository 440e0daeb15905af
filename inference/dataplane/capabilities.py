"""Checks that a model can do what a route needs. If not, the error names the right route."""

from typing import TypeVar

from inference.engine.errors import WrongKind
from inference.engine.interfaces import Classifies, Loaded
from registry.contract import kinds
from registry.contract.classifier_metadata import CANNOT_CLASSIFY, TENSORS_ONLY

C = TypeVar("C", bound=Loaded)


def require(servable: Loaded, capability: type[C]) -> C:
    """`capability` is a class of `engine.interfaces`."""
    if isinstance(servable, capability):
        return servable
    name, info = servable.spec.name, servable.spec.info
    if capability is not Classifies or info.kind != kinds.TENSOR:
        raise wrong_kind(servable)
    reason = info.warning.partition(CANNOT_CLASSIFY)[2].strip() or (
        "It has no labels. Upload it with labels.txt, labels.json or a config.json that has "
        "id2label, and with preprocessor_config.json for images or tokenizer.json for texts."
    )
    raise WrongKind(f"Model '{name}' takes only tensors, and cannot classify. {reason}", "model")


def wrong_kind(servable: Loaded) -> WrongKind:
    name, info = servable.spec.name, servable.spec.info
    routes = kinds.of(info).routes(name, info)
    if info.kind in kinds.names():
        routes += ", or change the model's kind in the admin"
    message = f"Model '{name}' is of kind {info.kind}, and does not answer this route."
    # The check's warning says why a model that looks fit for a task cannot do it.
    why = "".join(info.warning.partition(TENSORS_ONLY)[1:])
    return WrongKind(f"{message} Call {routes}. {why}".rstrip(), "model")
