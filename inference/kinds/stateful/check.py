"""The check of a stateful model. Its requests are never batched."""

from msgspec.structs import replace

from inference.engine.check import Candidate
from inference.engine.errors import LoadError
from inference.engine.execution.slot import Slot
from inference.engine.execution.steps import SPECIAL_INPUTS
from inference.engine.graph_check import check_graph, finish_as_tensor_model
from registry.contract.specs import ModelInfo

_NOTHING_TO_KEEP = (
    "The model is set to be stateful, but its graph has no state, so its sequences remember "
    "nothing. If it has an LSTM or a loop, set low_latency_transformation."
)


def check_stateful(candidate: Candidate) -> ModelInfo:
    signature = candidate.signature
    for spec in signature.inputs + signature.outputs:
        if spec.name in SPECIAL_INPUTS:
            raise LoadError(
                f"A stateful model cannot have a tensor named '{spec.name}', since requests use "
                "that name for their sequence. Rename it in mapping_config.json."
            )
    return finish_as_tensor_model(candidate, check_graph(candidate, _probe_state))


def _probe_state(slot: Slot, info: ModelInfo) -> ModelInfo:
    return info if slot.stateful else replace(info, warning=_NOTHING_TO_KEEP)
