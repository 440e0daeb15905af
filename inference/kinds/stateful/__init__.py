"""Tensor models that keep state between the requests of a sequence. They report the kind tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, Kind

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from registry.contract.serving import Settings
    from registry.contract.specs import ModelInfo, Signature, Source, Spec


class StatefulKind(Kind):
    always_shared = True

    def owns(self, info: ModelInfo, settings: Settings | None) -> bool:
        return bool(settings and settings.stateful)

    def recognizes(self, candidate: Candidate) -> bool:
        return candidate.source.settings.stateful

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.kinds.stateful.check import check_stateful

        return check_stateful(candidate)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.stateful.shared import SharedStateful
        from inference.kinds.stateful.stateful import Stateful

        return SharedStateful(spec, host) if host.broker else Stateful(spec, host)

    def text_length(self, signature: Signature, source: Source) -> int | None:
        return 0 if source.settings.stateful else None  # Padding would end up in the state.


KIND = StatefulKind()
