"""Several models, and Python nodes, behind one name.

A pipeline has no files. The registry checks its definition against its models' signatures.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, Kind

if TYPE_CHECKING:
    from inference.engine.interfaces import Loaded
    from registry.contract.serving import Settings
    from registry.contract.specs import ModelInfo, Spec


class PipelineKind(Kind):
    compiles = False

    def owns(self, info: ModelInfo, settings: Settings | None) -> bool:
        return bool(info.pipeline)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.pipeline.pipeline import Pipeline

        assert host.obtain
        return Pipeline(spec, host.obtain)


KIND = PipelineKind()
