"""ONNX files that OpenVINO cannot read, or would read wrongly."""

import numpy as np
import pytest
from msgspec.structs import replace

from inference.engine.datatypes import strings
from inference.engine.errors import LoadError
from inference.engine.execution.runner import Runner
from inference.engine.execution.validation import conform
from inference.engine.graph.loading import read_model
from inference.engine.graph.signatures import signature_of
from registry.contract.compatibility import breaks
from tests import models, onnx_models
from tests.engine.test_reading import checked, in_place, run

WORDS = """min_gram_length = 1, max_gram_length = 1, max_skip_count = 0, ngram_counts = [0],
    ngram_indexes = [0, 1], pool_strings = ["red", "white"]"""
REFUSED = {
    "stopwords": (
        """(string[4] x) => (string[3] y) {
        y = StringNormalizer<case_change_action = "UPPER", stopwords = ["monday"]>(x) }""",
        "would give wrong results.*StringNormalizer has stopwords",
    ),
    "a tokenizer": (
        """(string[N] x) => (string[N,M] y) {
        y = com.microsoft.Tokenizer<tokenexp = "[a-z]+", mark = 0, mincharnum = 1>(x) }""",
        "It has a Tokenizer, whose translation damages memory",
    ),
    "weighted counts": (
        f"""(string[1,N] x) => (float[1,2] y) {{
        y = TfIdfVectorizer<mode = "TFIDF", weights = [0.5, 2.0], {WORDS}>(x) }}""",
        "would give wrong results.*TfIdfVectorizer has weights",
    ),
    "counts of a flat list": (
        f'(string[N] x) => (float[2] y) {{ y = TfIdfVectorizer<mode = "TF", {WORDS}>(x) }}',
        "would give wrong results.*along the wrong axis",
    ),
    "a linear model": (
        """(float[N,2] x) => (int64[N] label, float[N,2] p) {
        label, s = ai.onnx.ml.LinearClassifier<coefficients = [1.0, 2.0], classlabels_ints = [0]>(x)
        p = ai.onnx.ml.Normalizer<norm = "L1">(s) }""",
        r"classical machine learning: ai.onnx.ml.LinearClassifier\. To try ONNX Runtime",
    ),
    "a forest": (
        """(float[N,2] x) => (int64[N] label, seq(map(int64, float)) p) {
        label, s = ai.onnx.ml.TreeEnsembleClassifier<classlabels_int64s = [0, 1]>(x)
        p = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1]>(s) }""",
        "learning: ai.onnx.ml.TreeEnsembleClassifier, ai.onnx.ml.ZipMap. ",
    ),
    "a sequence": (
        "(float[4] x) => (seq(float[1]) y) { y = SplitToSequence(x) }",
        "Output 'y' is a sequence. It has operations .*: SplitToSequence. ",
    ),
    "an optional": (
        "(optional(float[2]) x) => (float[2] y) { y = OptionalGetElement(x) }",
        "Input 'x' is optional. .*OpenVINO lacks.*: OptionalGetElement. ",
    ),
    "a map": (
        "(map(int64, float) x) => (map(int64, float) y) { y = Identity(x) }",
        "Input 'x' is a map; output 'y' is a map. ",
    ),
    "a complex number": (
        "(complex64[2] x) => (complex64[2] y) { y = Identity(x) }",
        "Input 'x' has the type COMPLEX64",
    ),
    "unknown operations": (
        "(float[2,2] x) => (float y) { z = my.Ferment(x)  y = Det(z) }",
        "--cpu_extension adds them: Det, my.Ferment. ",
    ),
    "an unknown option": (
        """(float[2] x) => (float[4] y) <int64[2] pads = {1, 1}> {
        y = Pad<mode = "wrap">(x, pads) }""",
        r"It uses Pad in a way that.*Unsupported padding mode: \[wrap\]\. ",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_operation_or_type(tmp_path, case):
    graph, words = REFUSED[case]
    with pytest.raises(LoadError, match=words):
        models.inspect(onnx_models.write(tmp_path, graph), runtime="openvino")


def test_a_file_that_is_cut_off_is_not_blamed_on_its_operations(tmp_path):
    path = onnx_models.write(tmp_path, REFUSED["a forest"][0])
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(LoadError, match="cut off or damaged"):
        models.inspect(path)


def test_words_are_counted_where_that_is_right(tmp_path):
    graph = f"""(string[1,N] x) => (float[1,2] y) {{
        y = TfIdfVectorizer<mode = "TFIDF", weights = [1.0, 1.0], {WORDS}>(x) }}"""
    spec = checked(onnx_models.write(tmp_path, graph))
    words = strings([b"red", b"white", b"sweet", b"red"]).reshape(1, -1)
    assert run(Runner(spec), words).tolist() == [[2, 1]]
    assert not spec.info.warning


def test_capitals_are_right_on_a_second_load_and_come_with_a_warning(tmp_path):
    graph = '(string[N] x) => (string[N] y) { y = StringNormalizer<case_change_action="UPPER">(x) }'
    spec = checked(onnx_models.write(tmp_path, graph))
    assert run(Runner(spec), strings(["rosé".encode()])).tolist() == ["ROSé".encode()]
    assert "only the letters a to z" in spec.info.warning


def test_a_version_checked_under_openvinos_name_for_an_input_takes_both(tmp_path):
    spec = in_place(onnx_models.write(tmp_path / "own", onnx_models.DROPOUT), tmp_path)
    new = spec.info
    inputs = (replace(new.signature.inputs[0], name="hidden"),)
    old = replace(new, signature=replace(new.signature, inputs=inputs, input_aliases={}))
    runner = Runner(replace(spec, info=old))
    for name in ("x", "hidden"):
        (x,) = conform(runner.signature, {name: np.float32([[1, 2]])})
        assert run(runner, x).tolist() == [[-1, -2]]
    assert breaks(old, new) == []


@pytest.mark.parametrize("name", ["x", "hidden"])
def test_settings_and_mappings_take_either_name(tmp_path, name):
    path = onnx_models.write(tmp_path, onnx_models.DROPOUT)
    settings = {"shape": {name: "(5,2)"}, "precision": "uint8:fp32"}
    signature = signature_of(read_model(models.source(path, **settings)))
    assert [(s.name, s.datatype, s.shape_text) for s in signature.inputs] == [
        ("x", "UINT8", "[5, 2]")
    ]
    assert signature.input("hidden") == signature.inputs[0]
    (tmp_path / "mapping_config.json").write_text(f'{{"inputs": {{"{name}": "pair"}}}}')
    assert signature_of(read_model(models.source(path))).inputs[0].name == "pair"
