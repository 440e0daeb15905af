"""Finds the outputs that a graph has turned into probabilities itself."""

from inference.engine.graph.safety.index_guards import own_outputs
from inference.engine.graph.signatures import port_names
from inference.engine.runtime import ov

# Exporters put these after the last real operation.
_KEEP_VALUES = frozenset(
    {"Result", "Convert", "ConvertLike", "FakeQuantize", "Identity"}
    | {"Reshape", "Squeeze", "Unsqueeze", "Transpose"}
)


def probability_outputs(model: ov.Model) -> frozenset[str]:
    outputs = own_outputs(model)
    ports = zip(port_names(outputs, "out"), outputs, strict=True)
    return frozenset(name for name, port in ports if _gives_probabilities(port.get_node()))


def _gives_probabilities(node: ov.Node) -> bool:
    while (operation := node.get_type_name()) in _KEEP_VALUES:
        node = node.input_value(0).get_node()
    if operation in ("Divide", "Exp"):  # A softmax may be written out.
        before = node.input_value(0).get_node().get_type_name()
        return (before, operation) in (("Exp", "Divide"), ("LogSoftmax", "Exp"))
    # LogSoftmax does not count: its output still needs a softmax to give probabilities.
    return operation in ("Softmax", "Sigmoid")
