"""The metrics that are read from the loaded models at each scrape, instead of being counted."""

from collections.abc import Collection

from inference.dataplane.metrics.replica import ServableMetrics, VersionCounts
from inference.dataplane.records import GRPC, REST, TEXT_METHODS, UNARY
from inference.engine.interfaces import Classifies, Embeds, Generates, Loaded, Reranks, TakesTensors
from inference.engine.lifecycle.catalogue import Catalogue
from registry.contract.specs import Route

_METADATA = [
    ("KServe", "ModelMetadata"),
    ("KServe", "ModelReady"),
    ("TensorFlowServing", "GetModelMetadata"),
    ("TensorFlowServing", "GetModelStatus"),
]
_TENSORS = [("KServe", "ModelInfer"), ("TensorFlowServing", "Predict")]
_GENERATING = [(api, method) for api in ("V3", "KServe") for method in TEXT_METHODS]


def servable_metrics(servable: Loaded, interfaces: Collection[str]) -> ServableMetrics:
    methods = [*_METADATA]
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


def version_counts(catalogue: Catalogue) -> dict[str, VersionCounts]:
    """How many versions of each model should be loaded, and how many of them are.

    A version that is loaded with outdated settings does not count as loaded, though it answers.
    """
    loaded = {(each.spec.name, each.spec.version): each.spec for each in catalogue.servables()}
    demanded = {*loaded, *((each.spec.name, each.spec.version) for each in catalogue.failures())}
    models = {}
    for name, route in catalogue.snapshot.routes.items():
        if route.enabled or route.problem:
            wanted = [n for n in route.specs if not route.on_demand or (name, n) in demanded]
            have = sum(loaded.get((name, n)) == route.specs[n] for n in wanted)
            models[name] = VersionCounts(len(wanted) or int(_is_broken(route)), have)
    return models


def _is_broken(route: Route) -> bool:
    """Whether the model should be serving, but has no version to load and none pending."""
    awaited = any(absence.pending for absence in route.absent.values())
    return bool(route.absent or route.problem) and not (route.specs or awaited)
