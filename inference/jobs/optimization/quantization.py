"""INT8 variants of a graph. Each leaves more of its sensitive tensors in floats than the last."""

import math
from collections.abc import Collection, Iterator
from pathlib import Path

from inference.engine.execution.slot import Inputs
from inference.engine.graph.reading import read_graph
from inference.engine.runtime import ov, store_weights_as_integers
from inference.jobs.optimization import calibration
from inference.jobs.optimization.nncf_calls import nncf, translating_errors, with_float_weights
from inference.jobs.optimization.quantizers import Quantized, quantizers
from inference.jobs.optimization.rounding import rounded_weights
from inference.jobs.optimization.sensitivity import most_sensitive_first
from inference.jobs.optimization.variants import Variant
from registry.contract.specs import Source
from registry.errors import Rejected

_SHARES_IN_FLOATS = (0.03, 0.06, 0.12, 0.25, 0.5)


def quantized_variants(source: Source, samples: list[Inputs]) -> Iterator[Variant]:
    with translating_errors():
        model = read_graph(source)
        steps = calibration.preprocessing(source)
        samples = [list(steps(list(each)).values()) for each in samples]
        model.reshape({index: port.partial_shape for index, port in enumerate(steps.outputs)})
        model = _quantize(with_float_weights(model), samples)
        if not (total := len(quantizers(model))):
            raise Rejected("Its graph has no layer that INT8 would speed up.")
        quantized = Quantized(model, rounded_weights(model, samples))

    def variant(description: str, in_floats: Collection[int]) -> Variant:
        store_weights_as_integers(graph := quantized.without(in_floats))
        return Variant(description, {Path(source.path): graph})

    yield variant("INT8", ())
    with translating_errors():
        ranked = most_sensitive_first(quantized, samples)
    for count in sorted({math.ceil(share * total) for share in _SHARES_IN_FLOATS}):
        yield variant(f"INT8 with {count} of {total} tensors in floats", ranked[:count])
    yield variant("INT8 for the weights alone", quantized.on_activations())


def _quantize(model: ov.Model, samples: list[Inputs]) -> ov.Model:
    types = [node.get_type_name() for node in model.get_ops()]
    has_attention = "ScaledDotProductAttention" in types or types.count("Softmax") > 2
    return nncf.quantize(
        model,
        nncf.Dataset(samples, list),
        subset_size=len(samples),
        # MIXED lets activations have a zero point, so that no half of their range goes unused.
        preset=nncf.QuantizationPreset.MIXED,
        model_type=nncf.ModelType.TRANSFORMER if has_attention else None,
        # So that removing a quantizer gives back the original's values, for weights too.
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            disable_bias_correction=True, backend_params={"compress_weights": False}
        ),
    )
