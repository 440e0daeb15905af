"""A quantized graph, in which each quantizer can be taken out again.

A quantizer is known by its place in `quantizers`, which is the same in every copy of the graph.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from inference.engine.datatypes import Tensor
from inference.engine.runtime import ops, ov


def quantizers(model: ov.Model) -> list[ov.Node]:
    return [node for node in model.get_ordered_ops() if node.get_type_name() == "FakeQuantize"]


@dataclass(frozen=True)
class Quantized:
    model: ov.Model  # Its weights are still the original's.
    # By place: weights that a quantizer takes in place of the original's.
    rounded: Mapping[int, Tensor] = field(default_factory=dict)

    def on_activations(self) -> list[int]:
        varying = {each.name for each in self.model.get_parameters()}
        for node in self.model.get_ordered_ops():
            if any(each.node.name in varying for each in node.input_values()):
                varying.add(node.name)
        return [place for place, node in enumerate(quantizers(self.model)) if node.name in varying]

    def copy(self) -> tuple[ov.Model, list[tuple[ov.Node, ov.Output]]]:
        """Also gives each quantizer of the copy, with the exact values that it stands for."""
        model = self.model.clone()
        pairs = [(node, node.input_value(0)) for node in quantizers(model)]
        for place, weights in self.rounded.items():
            node, exact = pairs[place]
            node.input(0).replace_source_output(ops.constant(weights, exact.element_type).output(0))
        return model, pairs

    def without(self, places: Collection[int]) -> ov.Model:
        """A layer whose input or weights have lost their quantizer computes in floats."""
        model, pairs = self.copy()
        for place in sorted(places, reverse=True):  # One quantizer may feed a later one.
            node, exact = pairs[place]
            for consumer in node.output(0).get_target_inputs():
                consumer.replace_source_output(exact)
        return model
