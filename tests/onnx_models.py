"""Small ONNX files, written in ONNX's own text syntax."""

import onnx
import onnx.parser

_HEAD = '<ir_version: 10, opset_import: ["": 18, "ai.onnx.ml": 3, "com.microsoft": 1, "my": 1]>'

# OpenVINO drops `axes`, and renames `x` after the result of Dropout.
NORM = """(float[3,2,2] data, int64[0] axes) => (float[1,1,1] reduced) {
    squares = Mul(data, data)  total = ReduceSum(squares, axes)  reduced = Sqrt(total) }"""
DROPOUT = "(float[N,2] x) => (float[N,2] y) { hidden = Dropout(x)  y = Neg(hidden) }"


def write(folder, graph):
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.parser.parse_model(f"{_HEAD} graph {graph}"), path := folder / "model.onnx")
    return path


# As skl2onnx writes a classifier. Each class's score is one of the two inputs.
WINES = """(float[N,2] x) => (string[N] label, seq(map(string, float)) probability) {
    label, scores = ai.onnx.ml.LinearClassifier<coefficients = [1.0, 0.0, 0.0, 1.0],
        intercepts = [0.0, 0.0], classlabels_strings = ["red", "rosé"], multi_class = 1,
        post_transform = "SOFTMAX">(x)
    probability = ai.onnx.ml.ZipMap<classlabels_strings = ["red", "rosé"]>(scores) }"""
