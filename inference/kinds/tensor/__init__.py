"""Any graph, served as it is: tensors in and tensors out."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, Kind
from registry.contract.kinds import TENSOR

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from registry.contract.specs import ModelInfo, Spec


class TensorKind(Kind):
    names = (TENSOR,)

    def recognizes(self, candidate: Candidate) -> bool:
        return candidate.chosen_kind in ("", TENSOR)

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.engine.graph_check import check_graph, finish_as_tensor_model

        return finish_as_tensor_model(candidate, check_graph(candidate))

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.engine.execution.servable import Servable

        return Servable(spec, host)


KIND = TensorKind()
