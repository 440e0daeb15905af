"""Changes to an ONNX graph that let default exports of classical models run as they are."""

from pathlib import Path

import onnx

from inference.engine.graph.onnx_files import outline

Labels = dict[str, tuple[str, ...]]  # By output.

_ZIP_MAP, _NORMALIZER = "ZipMap", "StringNormalizer"


def is_needed(path: Path) -> bool:
    with outline.opened(path) as graph:
        operations = {node.operation for node in graph.nodes()}
    return not operations.isdisjoint((f"ai.onnx.ml.{_ZIP_MAP}", _NORMALIZER))


def rewritten(path: Path) -> tuple[onnx.ModelProto, Labels]:
    """External data is left for ONNX Runtime to read, which keeps it to the model's folder."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    for node in model.graph.node:
        if node.op_type == _NORMALIZER and all(each.name != "locale" for each in node.attribute):
            # The default, en_US.UTF-8, is missing from most containers. Both change case alike.
            node.attribute.append(onnx.helper.make_attribute("locale", "C.UTF-8"))
    return model, _remove_zip_maps(model.graph)


def _remove_zip_maps(graph: onnx.GraphProto) -> Labels:
    """A ZipMap turns each row of probabilities into a dictionary, which no protocol can carry."""
    labels: Labels = {}
    for node in graph.node:
        if node.op_type == _ZIP_MAP:
            texts = [text.decode(errors="replace") for a in node.attribute for text in a.strings]
            numbers = [str(number) for each in node.attribute for number in each.ints]
            labels[node.output[0]] = tuple(texts or numbers)
            names, single = (node.input, node.output, node.name), onnx.TensorProto.FLOAT
            node.CopyFrom(onnx.helper.make_node("Cast", *names, to=single))  # It may get doubles.
        elif node.op_type == "Identity" and node.input[0] in labels:
            labels[node.output[0]] = labels[node.input[0]]
    for value in (*graph.output, *graph.value_info):
        if value.name in labels:
            shape = [None, len(labels[value.name])]
            value.type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, shape))
    return {value.name: labels[value.name] for value in graph.output if value.name in labels}
