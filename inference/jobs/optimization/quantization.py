"""INT8 variants of a graph. Each leaves more of its sensitive tensors in floats than the last."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from inference.engine.execution.slot import Inputs
from inference.engine.graph.reading import read_graph
from inference.engine.runtime import ov, store_weights_as_integers
from inference.jobs.optimization import calibration
from inference.jobs.optimization.nncf_calls import nncf, translating_errors, with_float_weights
from inference.jobs.optimization.sensitivity import most_sensitive_first, quantizers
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
        quantized = _quantize(with_float_weights(model), samples)
    if not (total := len(quantizers(quantized))):
        raise Rejected("Its graph has no layer that INT8 would speed up.")

    def variant(description: str, in_floats: Iterable[int]) -> Variant:
        return Variant(description, {Path(source.path): _without(quantized, {*in_floats})})

    yield variant("INT8", ())
    with translating_errors():
        ranked = most_sensitive_first(quantized, samples)
    for count in sorted({math.ceil(share * total) for share in _SHARES_IN_FLOATS}):
        yield variant(f"INT8 with {count} of {total} tensors in floats", ranked[:count])
    yield variant("INT8 for the weights alone", _on_activations(quantized))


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


def _on_activations(quantized: ov.Model) -> list[int]:
    varying = {each.name for each in quantized.get_parameters()}
    for node in quantized.get_ordered_ops():
        if any(each.node.name in varying for each in node.input_values()):
            varying.add(node.name)
    return [place for place, node in enumerate(quantizers(quantized)) if node.name in varying]


def _without(quantized: ov.Model, places: set[int]) -> ov.Model:
    """A layer whose input or weights have lost their quantizer computes in floats."""
    model = quantized.clone()
    for place, node in enumerate(quantizers(model)):
        for consumer in node.output(0).get_target_inputs() if place in places else ():
            consumer.replace_source_output(node.input_value(0))
    store_weights_as_integers(model)
    return model
