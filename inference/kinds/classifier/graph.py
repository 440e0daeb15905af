"""Finds the outputs that a graph has turned into probabilities itself."""

from pathlib import Path

from inference.engine.check import Candidate
from inference.engine.graph.onnx_files import outline
from inference.engine.graph.safety.index_guards import own_outputs
from inference.engine.graph.signatures import port_names
from inference.engine.runtime import ov

# Exporters put these after the last real operation.
_KEEP_VALUES = frozenset(
    {"Result", "Convert", "ConvertLike", "FakeQuantize", "Identity"}
    | {"Reshape", "Squeeze", "Unsqueeze", "Transpose"}
)


def probability_outputs(candidate: Candidate) -> frozenset[str]:
    if candidate.runtime_reason:
        return _in_onnx_file(candidate)
    outputs = own_outputs(candidate.graph)
    ports = zip(port_names(outputs, "out"), outputs, strict=True)
    return frozenset(name for name, port in ports if _gives_probabilities(port.get_node()))


def _in_onnx_file(candidate: Candidate) -> frozenset[str]:
    found = set()
    with outline.opened(Path(candidate.source.path)) as graph:
        for node in graph.nodes():
            keeps = node.operation in (*_KEEP_VALUES, "Cast", "Flatten", "ai.onnx.ml.ZipMap")
            if node.operation in ("Softmax", "Sigmoid") or (keeps and node.inputs[0] in found):
                found.update(node.outputs)
        outputs = zip(graph.outputs(), candidate.signature.outputs, strict=True)
        return frozenset(spec.name for value, spec in outputs if value.name in found)


def _gives_probabilities(node: ov.Node) -> bool:
    while (operation := node.get_type_name()) in _KEEP_VALUES:
        node = node.input_value(0).get_node()
    if operation in ("Divide", "Exp"):  # A softmax may be written out.
        before = node.input_value(0).get_node().get_type_name()
        return (before, operation) in (("Exp", "Divide"), ("LogSoftmax", "Exp"))
    # LogSoftmax does not count: its output still needs a softmax to give probabilities.
    return operation in ("Softmax", "Sigmoid")
