"""A client can use every input and output that a model's file declares, over each way in."""

import httpx
import numpy as np
import pytest

from inference.engine.runtime import ops, ov
from tests import models, onnx_models
from tests.library.test_same_everywhere import CALLERS
from tests.ovms import files
from vinoteca import Server

ONES, NONE, PAIR = np.ones((3, 2, 2), "f"), np.int64([]), np.float32([[1, 2]])
NORM = {"reduced": np.float32([[[12**0.5]]])}
CASES = {
    "an input that OpenVINO drops": ("norm", {"data": ONES, "axes": NONE}, (), NORM),
    "without that input": ("norm", {"data": ONES}, (), NORM),
    "with values in that input": ("norm", {"data": ONES, "axes": np.int64([1])}, (), None),
    "an input that OpenVINO renames": ("dropout", {"x": PAIR}, (), {"y": -PAIR}),
    "OpenVINO's name for it": ("dropout", {"hidden": PAIR}, (), {"y": -PAIR}),
    "both names at once": ("dropout", {"x": PAIR, "hidden": PAIR}, (), None),
    "the first of several names": ("named", {"1": PAIR}, (), {"2": -PAIR}),
    "their other names": ("named", {"pixels": PAIR}, ["logits"], {"logits": -PAIR}),
    "a pipeline that uses them": ("p", {"x": PAIR}, (), {"y": PAIR}),
}


@pytest.fixture(scope="module")
def declared(tmp_path_factory):
    root = tmp_path_factory.mktemp("declared")
    onnx_models.write(root / "norm/1", onnx_models.NORM)
    onnx_models.write(root / "dropout/1", onnx_models.DROPOUT)
    named = models.unary(ops.negative, (-1, 2))
    named.input(0).set_names({"1", "pixels"})
    named.output(0).set_names({"2", "logits"})
    files.put(root / "named/1", named)
    nodes = [
        files.node("a", "dropout", hidden="request.x"),
        files.node("b", "named", gives="logits", pixels="a.y"),
    ]
    entries = ({"name": name, "base_path": name} for name in ("norm", "dropout", "named"))
    pipelines = [files.pipeline(*nodes, y="b.logits")]
    config = files.write(root, *entries, pipeline_config_list=pipelines)
    with Server(config, rest_port=0, port=0, file_system_poll_wait_seconds=0) as server:
        yield server


pytestmark = pytest.mark.xdist_group("declared")


@pytest.mark.parametrize("case", CASES)
def test_a_case_has_one_outcome(declared, case):
    model, inputs, outputs, expected = CASES[case]
    for call in CALLERS:
        outcome = call(declared, model, inputs, outputs=outputs)
        if expected is None:
            assert outcome == "invalid_input"
            continue
        assert list(outcome) == list(expected)
        for name, array in expected.items():
            np.testing.assert_allclose(outcome[name], array, rtol=1e-5, strict=True)


def test_json_takes_them_too_and_metadata_has_the_files_name(declared):
    with httpx.Client(base_url=f"http://127.0.0.1:{declared.rest_port}", trust_env=False) as http:
        body = {"inputs": {"data": ONES.tolist(), "axes": []}}
        reply = http.post("/v1/models/norm:predict", json=body).json()
        assert reply["outputs"] == [[[pytest.approx(3.4641, abs=1e-4)]]]
        body = {"instances": [{"hidden": [1, 2]}]}
        assert http.post("/v1/models/dropout:predict", json=body).json()["predictions"] == [
            [-1, -2]
        ]
        inputs = [
            {"name": "data", "datatype": "FP32", "shape": [3, 2, 2], "data": [1] * 12},
            {"name": "axes", "datatype": "INT64", "shape": [0], "data": []},
        ]
        reply = http.post("/v2/models/norm/infer", json={"inputs": inputs}).json()
        assert reply["outputs"][0]["data"] == [pytest.approx(3.4641, abs=1e-4)]
        assert [each["name"] for each in http.get("/v2/models/dropout").json()["inputs"]] == ["x"]


def test_a_callers_own_tensors_go_by_any_name(declared):
    buffer = ov.Tensor(ov.Type.f32, [1, 2])
    declared.infer("named", {"pixels": ov.Tensor(PAIR)}, outputs={"logits": buffer})
    assert buffer.data.tolist() == [[-1, -2]]
