"""OpenVINO Tokenizers translates some of ONNX's text operations. It accepts forms of them that it
does not implement, and then gives wrong results or crashes."""

import numpy as np

from inference.engine.graph.onnx_files.outline import Node, Outline
from inference.engine.runtime import ov

ASCII_ONLY = (
    "OpenVINO's StringNormalizer turns only the letters a to z into capitals, and leaves others, "
    "such as é, as they are. Set runtime to onnxruntime to change them too."
)


def mistranslation(model: ov.Model, outline: Outline) -> str:
    """What the graph would get wrong. Empty if nothing is known."""
    made = {node.get_type_name() for node in model.get_ops()}
    if made.isdisjoint(("RaggedToDense", "RegexNormalization", "VocabEncoder")):
        return ""  # The library of tokenizers had no part in it.
    if any(map(_pads_strings, model.get_ops())):
        return "It has a Tokenizer, whose translation damages memory and would crash the server."
    nodes = list(outline.nodes())
    if any(n.attribute("stopwords").has(9) for n in nodes if n.operation == "StringNormalizer"):
        return "Its StringNormalizer has stopwords, which would be left in place as empty strings."
    if not (counters := [node for node in nodes if node.operation == "TfIdfVectorizer"]):
        return ""
    if any(map(_weighs, counters)):
        return "Its TfIdfVectorizer has weights or the mode IDF, but would give plain counts."
    if any(map(_counts_one_row, model.get_ops())):
        return "Its TfIdfVectorizer takes a flat list, which would be counted along the wrong axis."
    return ""


def warning(model: ov.Model) -> str:
    folds = (node for node in model.get_ops() if node.get_type_name() == "CaseFold")
    return "" if all(node.get_attributes().get("lower", True) for node in folds) else ASCII_ONLY


def _pads_strings(node: ov.Node) -> bool:
    """That operation copies its elements as bytes, so each string would be freed twice."""
    kind = node.get_type_name()
    return bool(kind == "RaggedToDense" and node.get_input_element_type(2) == ov.Type.string)


def _weighs(node: Node) -> bool:
    mode = node.attribute("mode").text(4)
    weights = b"".join(each.as_bytes() for each in node.attribute("weights").each(7))
    return mode == "IDF" or (mode == "TFIDF" and bool((np.frombuffer(weights, "<f4") != 1).any()))


def _counts_one_row(node: ov.Node) -> bool:
    if node.get_type_name() != "OneHot":
        return False
    words = node.input_value(0)
    return bool(
        words.get_node().get_type_name() == "VocabEncoder" and words.partial_shape.rank == 1
    )
