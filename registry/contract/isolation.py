"""Which process a version's graph runs in."""

from typing import NamedTuple

from registry.contract.serving import Settings
from registry.contract.specs import Safety

NONE, SHARED, OWN = "none", "shared", "own"

PROCESS_BYTES = 120 << 20  # What we allow a model process, besides its models.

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


def placement(safety: Safety, settings: Settings) -> Placement:
    if settings.isolation != "auto":
        return Placement(settings.isolation, f"its isolation is set to {settings.isolation}")
    if safety.risk:
        return Placement(OWN if safety.writes_by_index else SHARED, safety.risk)
    return Placement(NONE, "no request can change which memory it uses, or for how long")
