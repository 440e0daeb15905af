"""ONNX files that ONNX Runtime serves, or checks OpenVINO's answers for."""

import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from inference.engine.datatypes import strings
from inference.engine.errors import InvalidInput, LoadError
from inference.engine.execution.runner import Runner
from registry.contract.compatibility import breaks
from tests import classifiers, models, onnx_models
from tests.engine.test_onnx_files import REFUSED
from tests.engine.test_reading import checked, run
from tests.server import tensor


def test_a_classifier_is_served_with_its_labels_and_the_reason(server, name, tmp_path):
    version = server.serve(name, [onnx_models.write(tmp_path, onnx_models.WINES)])
    assert (version["runtime"], version["batchable"]) == ("onnxruntime", True)
    assert "ai.onnx.ml.LinearClassifier" in version["runtime_reason"]
    assert server.servables(name)[0]["isolation"] == "none"

    rows = [[2.0, 0.0], [0.0, 1.0]]
    label, probability = server.infer(name, tensor("x", rows)).json()["outputs"]
    assert label["data"] == ["red", "rosé"]
    assert probability["shape"] == [2, 2]
    assert probability["data"] == pytest.approx(classifiers.softmax(np.array(rows)).ravel())
    metadata = server.http.get(f"/v2/models/{name}").json()
    assert metadata["platform"] == "ONNX Runtime"
    assert metadata["rt_info"]["model_info"]["labels"] == {"probability": ["red", "rosé"]}


def test_strings_are_served_from_a_model_process(server, name, tmp_path):
    graph = """(string[N] x) => (string[M] y) {
        y = StringNormalizer<case_change_action = "UPPER", stopwords = ["monday"]>(x) }"""
    server.serve(name, [onnx_models.write(tmp_path, graph)])
    assert server.servables(name)[0]["isolation"] == "shared"
    reply = server.infer(name, tensor("x", ["Monday", "rosé"], "BYTES"))
    assert reply.json()["outputs"][0]["data"] == ["ROSÉ"]


def test_a_bad_request_fails_alone(tmp_path):
    graph = """(int64[N] x) => (float[N] y) <float[2] table = {5, 6}> { y = Gather(table, x) }"""
    spec = checked(onnx_models.write(tmp_path, graph), {"runtime": "onnxruntime"})
    assert "a request can decide which memory its Gather" in spec.info.safety.risk
    good, bad = Runner(spec).run(0, [[np.int64([1])], [np.int64([9])]], lambda index: True)
    assert good[0].tolist() == [6]
    assert isinstance(bad, InvalidInput)
    assert "ONNX Runtime said" in str(bad)
    assert ".cc:" not in str(bad)


def test_a_string_that_is_not_text_is_refused(tmp_path):
    runner = Runner(checked(onnx_models.write(tmp_path, REFUSED["weighted counts"][0])))
    assert run(runner, strings([b"red", b"white"]).reshape(1, 2)).tolist() == [[0.5, 2]]
    error = runner.run_alone(0, [strings([b"\xff"]).reshape(1, 1)])
    assert "Input 'x' has a string that is not UTF-8" in str(error)


RISKS = {
    "a loop of unknown cost": ("(float[N,2] x) => (int64[2,M] y) { y = NonZero(x) }", "NonZero"),
    "an integer divisor": ("(int64[N,2] x) => (int64[N,2] y) { y = Div(x, x) }", "by zero"),
    "rows times rows": (
        """(float[N,1] x) => (float[N,N] y) <int64[1] flat = {-1}> {
        row = Reshape(x, flat)  y = Add(x, row) }""",
        "do not keep one row",
    ),
    "a sum over the rows": (
        """(float[N,2] x) => (float[N,2] y) <int64[1] rows = {0}> {
        total = ReduceSum(x, rows)  y = Sub(x, total) }""",
        "do not keep one row",
    ),
    "no rank": ("(float[] x) => (float[] y) { y = Neg(x) }", "can be of any size"),
}


@pytest.mark.parametrize("case", RISKS)
def test_a_risky_graph_is_isolated_and_not_batched(tmp_path, case):
    graph, words = RISKS[case]
    info = models.inspect(onnx_models.write(tmp_path, graph), runtime="onnxruntime")
    assert words in info.safety.risk
    assert not (info.batchable or info.quick)


def test_rows_that_affect_each_other_are_not_batched(tmp_path):
    graph = "(float[N,2] x) => (float[N,2] y) { y = Softmax<axis = 0>(x) }"
    assert not models.inspect(onnx_models.write(tmp_path, graph), runtime="onnxruntime").batchable


@pytest.mark.parametrize("rewritten", [False, True])
@pytest.mark.parametrize("location", ["own.bin", "../w.bin", "{outside}", "link.bin"])
def test_external_data_stays_in_the_folder(tmp_path, monkeypatch, location, rewritten):
    model = onnx.load(models.linear_onnx(tmp_path / "m.onnx", "w.bin"), load_external_data=False)
    (folder := tmp_path / "model").mkdir()
    (folder / "link.bin").symlink_to(outside := tmp_path / "w.bin")
    (folder / "own.bin").write_bytes(outside.read_bytes())
    monkeypatch.chdir(tmp_path)
    for weight in model.graph.initializer:
        weight.external_data[0].value = location.format(outside=outside)
    if rewritten:
        options = {"domain": "ai.onnx.ml", "classlabels_int64s": [1, 2, 3]}
        model.graph.node.append(onnx.helper.make_node("ZipMap", ["y"], ["z"], **options))
        model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
        model.graph.output[0].name = "z"
    model.ir_version = 10
    (path := folder / "model.onnx").write_bytes(model.SerializeToString())
    if location == "own.bin":
        runner = Runner(checked(path, {"runtime": "onnxruntime"}))
        assert run(runner, np.zeros((1, 4), np.float32)).tolist() == [models.BIAS.tolist()]
    else:
        with pytest.raises(LoadError, match=r"(?i)external data"):
            models.inspect(path, runtime="onnxruntime")


@pytest.mark.parametrize(
    ("graph", "settings", "words"),
    [
        (onnx_models.WINES, {"batch_size": "4"}, "classical.*clear the model's batch_size"),
        (onnx_models.WINES, {"runtime": "onnxruntime", "target_device": "GPU"}, "the CPU alone"),
        (REFUSED["a sequence"][0], {}, r"'y' is seq\(tensor\(float\)\), which KServe cannot"),
        (REFUSED["unknown operations"][0], {}, "OpenVINO cannot.*ONNX Runtime cannot.*Ferment"),
    ],
    ids=["a setting", "a device", "a type", "an operation"],
)
def test_what_neither_runtime_can_serve_is_explained(tmp_path, graph, settings, words):
    with pytest.raises(LoadError, match=words):
        models.inspect(onnx_models.write(tmp_path, graph), **settings)


def test_only_onnx_can_ask_for_it(tmp_path):
    with pytest.raises(LoadError, match="reads only ONNX"):
        models.inspect(models.save(models.adder(1), tmp_path)[0], runtime="onnxruntime")


def test_the_check_warns_if_the_runtimes_disagree(tmp_path):
    """OpenVINO computes INT64 in 32 bits."""
    graph = "(int64[N] x) => (int64[N] y) <int64 n = {%d}> { a = Mul(x, n)  y = Mul(a, a) }"
    assert not models.inspect(onnx_models.write(tmp_path, graph % 100)).warning
    info = models.inspect(onnx_models.write(tmp_path, graph % 100_000))
    assert info.runtime == "openvino"
    assert "disagree about output 'y': 1 of 1 values differ" in info.warning


def test_another_order_of_labels_breaks_clients(tmp_path):
    (tmp_path / "mapping_config.json").write_text('{"outputs": {"probability": "p"}}')
    old = models.inspect(onnx_models.write(tmp_path, onnx_models.WINES))
    new = replace(old, output_labels={"p": ("rosé", "red")})
    assert breaks(old, new) == ["The columns of output 'p' stand for other labels."]
