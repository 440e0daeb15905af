"""Which series a loaded servable has, and what its gauges show."""

from collections.abc import Collection

from inference.dataplane.metrics.replica import ServableMetrics
from inference.dataplane.records import GRPC, REST, TEXT_METHODS, UNARY
from inference.engine.interfaces import Classifies, Embeds, Generates, Loaded, Reranks, TakesTensors

_DESCRIBING = [
    ("KServe", "ModelMetadata"),
    ("KServe", "ModelReady"),
    ("TensorFlowServing", "GetModelMetadata"),
    ("TensorFlowServing", "GetModelStatus"),
]
_TENSORS = [("KServe", "ModelInfer"), ("TensorFlowServing", "Predict")]
_GENERATING = [(api, method) for api in ("V3", "KServe") for method in TEXT_METHODS]


def presence(servable: Loaded, interfaces: Collection[str]) -> ServableMetrics:
    methods = [*_DESCRIBING]
    if isinstance(servable, Generates):
        methods += _GENERATING
    if isinstance(servable, TakesTensors):
        methods += _TENSORS
    if isinstance(servable, Embeds | Reranks | Classifies):
        methods.append(("V3", UNARY))
    answered = [(api, method, REST) for api, method in methods]
    answered += [(api, method, GRPC) for api, method in methods if api == "KServe"]
    if isinstance(servable, TakesTensors):
        answered.append(("KServe", "ModelInferStream", GRPC))
    spec, offered = servable.spec, [each for each in answered if each[2] in interfaces]
    return ServableMetrics(spec.name, spec.version, servable.device, offered, servable.gauges())
