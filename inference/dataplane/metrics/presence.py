"""Which series a loaded servable has, and what its gauges show."""

from collections.abc import Collection

from inference.dataplane.metrics.reading import GRPC, REST, TEXT_METHODS, Presence
from inference.engine.execution.servable import Servable
from inference.engine.lifecycle.catalogue import Loaded
from inference.kinds.generation.generator import Generator

_DESCRIBING = [
    ("KServe", "ModelMetadata"),
    ("KServe", "ModelReady"),
    ("TensorFlowServing", "GetModelMetadata"),
    ("TensorFlowServing", "GetModelStatus"),
]
_TENSORS = [("KServe", "ModelInfer"), ("TensorFlowServing", "Predict")]
_GENERATING = [(api, method) for api in ("V3", "KServe") for method in TEXT_METHODS]


def presence(servable: Loaded, interfaces: Collection[str]) -> Presence:
    spec, methods = servable.spec, _TENSORS
    gauges = {}  # A pipeline has none: its nodes' models show the load.
    if isinstance(servable, Generator):
        methods, usage = _GENERATING, servable.usage
        gauges = {
            "ovms_current_requests": servable.requests,
            "vinoteca_running_sequences": usage.sequences,
            "vinoteca_kv_cache_bytes": usage.cache_bytes,
            "vinoteca_kv_cache_used_bytes": usage.used_bytes,
        }
    elif isinstance(servable, Servable):
        if spec.info.encoder or spec.info.classifier:
            methods = [*methods, ("V3", "Unary")]
        load = servable.load
        gauges = {
            "ovms_current_requests": load.running + servable.waiting,
            "ovms_streams": load.streams,
            "ovms_infer_req_queue_size": load.slots,
            "ovms_infer_req_active": load.busy_slots,
        }
    answered = [(api, method, REST) for api, method in (*methods, *_DESCRIBING)]
    if GRPC in interfaces:
        answered += [(api, method, GRPC) for api, method, _ in answered if api == "KServe"]
        if methods is not _GENERATING:
            answered.append(("KServe", "ModelInferStream", GRPC))
    answered = [each for each in answered if each[2] in interfaces]
    return Presence(spec.name, spec.version, servable.device, answered, gauges)
