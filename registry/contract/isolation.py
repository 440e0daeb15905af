"""Which process a version's graph runs in."""

from typing import NamedTuple

from registry.contract.serving import Settings
from registry.contract.specs import Safety, Spec

NONE, SHARED, OWN = "none", "shared", "own"

PROCESS_BYTES = 120 << 20  # What we allow a model process, besides its models.
# A smaller model is cheaper to hold twice than to give a process of its own.
_SHARED_FROM_BYTES = 128 << 20

_PLACES = {
    NONE: "in the server's process",
    SHARED: "in a model process that it may share",
    OWN: "in a model process of its own",
}


class Placement(NamedTuple):
    isolation: str = ""  # Empty for a model that the setting does not apply to.
    reason: str = ""  # A clause that follows "because".

    @property
    def sentence(self) -> str:
        return f"runs {_PLACES[self.isolation]}, because {self.reason}" if self.isolation else ""


AFTER_FAULT = Placement(OWN, "it was running when a model process ended")
FOR_REPLICAS = Placement(OWN, "the server's replicas share one copy of its weights")


def is_worth_sharing(spec: Spec) -> bool:
    """Whether a server's replicas run this graph in one model process, if there are several."""
    return spec.info.memory >= _SHARED_FROM_BYTES and spec.source.settings.isolation != NONE


def placement(safety: Safety, settings: Settings) -> Placement:
    if settings.isolation != "auto":
        return Placement(settings.isolation, f"its isolation is set to {settings.isolation}")
    if safety.risk:
        return Placement(OWN if safety.writes_by_index else SHARED, safety.risk)
    return Placement(NONE, "no request can change which memory it uses, or for how long")
