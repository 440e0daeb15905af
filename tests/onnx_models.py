"""Small ONNX files, written in ONNX's own text syntax."""

import json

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


def piper(folder, **config):
    """A voice that gives 1,000 samples for each phoneme id, times its length_scale. The speaker
    `low` gives negative samples."""
    graph = """(int64[1,N] input, int64[1] input_lengths, float[3] scales, int64[1] sid)
        => (float[M] output)
        <int64[1] second = {1}, float each = {1000}, float[2] levels = {1, -1}> {
        length = Gather(scales, second)  ids = Cast<to = 1>(input_lengths)  a = Mul(ids, length)
        b = Mul(a, each)  count = Cast<to = 7>(b)  level = Gather(levels, sid)
        output = Expand(level, count) }"""
    path = write(folder, graph).rename(folder / "voice.onnx")
    letters = {letter: [number] for number, letter in enumerate("_^$abcdefghijklmnopqrstuvwxyz")}
    usual = {"audio": {"sample_rate": 24_000}, "phoneme_type": "text", "phoneme_id_map": letters}
    usual["speaker_id_map"] = {"high": 0, "low": 1}
    (folder / "voice.onnx.json").write_text(json.dumps(usual | config))
    return path
