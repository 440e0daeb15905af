import base64
import gzip
import json
import struct

import numpy as np
import pytest
from PIL import Image

from inference.dataplane import tensors
from inference.engine.errors import NoResult
from inference.engine.runtime import ops
from inference.protocols import http
from registry.contract import scopes
from registry.contract.specs import Grant
from tests import models
from tests.classifiers import encoded, noise
from tests.protocols.replica import route, serving
from tests.server import tensor

ROW = [1, 2, 3, 4]
LIMITED = {"Authorization": "Bearer limited"}


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    text = models.parameter("text", [-1, -1], "UINT8")
    stock = {
        "team/pair": models.sum_and_difference(),
        "scalar": models.adder(1, []),
        "strings": models.passthrough([-1], "BYTES"),
        "ids": models.passthrough([-1], "INT64"),
        "pixels": models.passthrough("[?,1..300,1..300,3]", "UINT8"),
        "padded": models.build([text], text_string=ops.abs(text), codes=ops.maximum(text, text)),
    }
    routes = {name: route(name, folder, model) for name, model in stock.items()}
    versions = models.adder(1), models.adder(2)
    routes["plus"] = route("plus", folder, *versions, aliases={"old": {1: 1}})
    routes["total"] = route("total", folder, models.accumulator(), stateful=True)
    grant = Grant(scopes=scopes.CAN_INFER, key_id=1, models=frozenset({"plus"}))
    with serving(routes, keys={scopes.digest("limited"): grant}) as one:
        yield one


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


@pytest.mark.parametrize(
    ("model", "body", "reply"),
    [
        ("plus", {"instances": [ROW, ROW]}, {"predictions": [[3, 4, 5, 6]] * 2}),
        ("plus", {"instances": [{"x": ROW}]}, {"predictions": [[3, 4, 5, 6]]}),
        ("plus", {"inputs": [ROW], "signature_name": "any"}, {"outputs": [[3, 4, 5, 6]]}),
        ("plus/versions/1", {"inputs": {"x": [ROW]}}, {"outputs": [[2, 3, 4, 5]]}),
        ("plus/labels/old", {"inputs": ROW}, {"outputs": [[2, 3, 4, 5]]}),
        (
            "team/pair",
            {"instances": [{"a": [5], "b": [1]}, {"b": [2], "a": [7]}]},
            {"predictions": [{"sum": [6], "difference": [4]}, {"sum": [9], "difference": [5]}]},
        ),
        (
            "team%2Fpair/versions/1",
            {"inputs": {"a": [[5]], "b": [[1]]}},
            {"outputs": {"sum": [[6]], "difference": [[4]]}},
        ),
        ("scalar", {"inputs": 2.5}, {"outputs": 3.5}),
        ("ids", {"inputs": []}, {"outputs": []}),
        ("plus", {"inputs": []}, {"outputs": []}),
        ("padded", {"inputs": []}, {"outputs": {"text_string": [], "codes": []}}),
        ("plus", {"instances": ROW}, {"predictions": [[3, 4, 5, 6]]}),
        ("ids", {"instances": [7, 8.0]}, {"predictions": [7, 8]}),
        (
            "strings",
            {"instances": ["酒", b64(b"ab"), b64(b"\xff")]},
            {"predictions": ["酒", "ab", b64(b"\xff")]},
        ),
        (
            "padded",
            {"inputs": ["ab", ""]},
            {"outputs": {"text_string": ["ab", ""], "codes": [[97, 98, 0], [0, 0, 0]]}},
        ),
    ],
)
def test_each_form_is_answered_in_kind(replica, model, body, reply):
    assert replica.predict(model, **body).json() == reply


def test_floats_that_are_not_finite_travel_both_ways(replica):
    body = '\ufeff{"inputs": [[NaN, Infinity, -Infinity, 0]]}'
    response = replica.post("/v1/models/plus:predict", content=body)
    assert response.text == '{"outputs": [[NaN, Infinity, -Infinity, 2.0]]}'


def test_a_large_compressed_request_is_answered(replica):
    body = gzip.compress(json.dumps({"instances": [ROW] * 20_000}).encode())
    headers = {"Content-Encoding": "gzip", "Accept-Encoding": "deflate"}
    response = replica.post("/v1/models/plus:predict", content=body, headers=headers)
    assert response.headers["content-encoding"] == "deflate"
    assert response.json() == {"predictions": [[3, 4, 5, 6]] * 20_000}


@pytest.mark.parametrize(
    ("model", "body", "says"),
    [
        ("plus", "{", "not valid JSON"),
        ("plus", b'{"inputs": "\xff"}', "not valid JSON"),
        ("plus", "[" * 100_000, "nested too deeply"),
        ("plus", [ROW], "either 'instances' or 'inputs'"),
        ("plus", {}, "either 'instances' or 'inputs'"),
        ("plus", {"instances": [ROW], "inputs": [ROW]}, "either 'instances' or 'inputs'"),
        ("plus", {"instances": []}, "at least one item"),
        ("plus", {"instances": [ROW, ROW[1:]]}, "does not have its shape, [2, 4]"),
        ("plus", {"inputs": [1, [2], 3, 4]}, "does not have its shape"),
        ("plus", {"inputs": [[1, 2]]}, "has shape [1, 2]; expected [-1, 4]"),
        ("plus", {"inputs": [[1, 2, 3, None]]}, "holds null"),
        ("plus", {"inputs": json.loads("[" * 70 + "]" * 70)}, "more than 32 levels"),
        ("plus", {"inputs": {"y": [ROW]}}, "'x' is missing. There is no input 'y'"),
        ("plus", {"instances": [b64(b"a")]}, "holds an object, which is not a valid FP32"),
        ("plus", {"inputs": {"x": [ROW], "sequence_id": [1]}}, "setting stateful"),
        ("ids", {"inputs": [1.5]}, "not a valid INT64"),
        ("scalar", {"instances": [1]}, "expected []"),
        ("team/pair", {"inputs": [[1]]}, "must be named"),
        ("team/pair", {"instances": [{"a": [1], "b": [1]}, {"a": [1]}]}, "Instance 1 does not"),
        ("team/pair", {"instances": [{"a": 1, "b": 1}] * 3}, "3 instances make the shape [3]"),
        ("strings", {"inputs": ["a", 1]}, "must be a string or"),
        ("strings", {"inputs": [{"b64": "é!"}]}, "not base64"),
        ("pixels", {"instances": [b64(b"\xff\xd8 no")]}, "Image 0 is not a JPEG"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_says_what_is_wrong(replica, model, body, says):
    content = body if isinstance(body, str | bytes) else json.dumps(body)
    response = replica.post(f"/v1/models/{model}:predict", content=content)
    assert response.status_code == 400
    assert says in response.json()["error"]


@pytest.mark.parametrize(
    ("path", "status", "code"),
    [
        ("plus:classify", 404, "route_not_found"),
        ("plus/versions/1:regress", 404, "route_not_found"),
        ("plus/versions/1/more", 404, "route_not_found"),
        ("nothing:predict", 404, "model_not_found"),
        ("plus/versions/3:predict", 404, "model_not_found"),
        ("plus/labels/new:predict", 404, "model_not_found"),
        ("plus/metadata", 405, "method_not_allowed"),
    ],
)
def test_other_paths_are_refused(replica, path, status, code):
    response = replica.post(f"/v1/models/{path}", json={"inputs": [ROW]})
    assert (response.status_code, response.json()["code"]) == (status, code)


def test_metadata_has_protobufs_form(replica):
    body = replica.get("/v1/models/plus/labels/old/metadata").json()
    assert body["modelSpec"] == {"name": "plus", "signatureName": "", "version": "1"}
    definition = body["metadata"]["signature_def"]["signatureDef"]["serving_default"]
    sizes = [{"size": "-1", "name": ""}, {"size": "4", "name": ""}]
    shape = {"dim": sizes, "unknownRank": False}
    assert definition["inputs"] == {"x": {"dtype": "DT_FLOAT", "tensorShape": shape, "name": "x"}}
    assert list(definition["outputs"]) == ["y"]


def test_a_limited_key_sees_and_calls_only_its_models(replica):
    assert list(replica.get("/v1/config", headers=LIMITED).json()) == ["plus"]
    assert len(replica.get("/v1/config").json()) == 8
    for path in ("ids", "ids/versions/1", "ids/metadata"):
        assert replica.get(f"/v1/models/{path}", headers=LIMITED).status_code == 403
    assert replica.post("/v1/models/ids:predict", headers=LIMITED).status_code == 403


def test_each_method_is_counted(tmp_path):
    with serving({"m": route("m", tmp_path, models.adder(1))}) as replica:
        for data in ([ROW], [[1]]):
            replica.predict("m", inputs=data)
            replica.infer("m", tensor("x", data))
        for model in ("m/versions/1", "m/versions/9"):
            for path in ("/v1/models/{}", "/v1/models/{}/metadata", "/v2/models/{}"):
                replica.get(path.format(model))
            replica.get(f"/v2/models/{model}/ready")
    tfs = "TensorFlowServing"
    assert replica.counts(tfs, "Predict", "m", 1) == (1, 1)
    assert replica.counts("KServe", "ModelInfer", "m", 1) == (1, 1)
    assert replica.counts(tfs, "GetModelStatus", "m", 0) == (1, 1)
    assert replica.counts("KServe", "ModelReady", "m", 0) == (1, 1)
    for call in ((tfs, "GetModelMetadata", "m"), ("KServe", "ModelMetadata", "m")):
        assert [replica.counts(*call, version) for version in (1, 0)] == [(1, 0), (0, 1)]


def test_the_tensor_path_needs_no_http(replica):
    class Direct(tensors.Exchange):
        API, METHOD, headers = "Python", "Infer", {}

        def decode(self, signature):
            return tensors.InferRequest({"x": np.float32([ROW])})

        def encode(self, spec, outputs):
            return spec.version, outputs["y"].tolist()

    assert replica.run(tensors.infer(replica.plane, Direct(), "plus", "old")) == (1, [[2, 3, 4, 5]])


def test_no_result_has_neither_body_nor_length(replica):
    sent = []

    async def send(message):
        sent.append(message)

    replica.run(http.failure_response(NoResult("No slices."), None).send(send))
    assert (sent[0]["status"], sent[0]["headers"], sent[1]["body"]) == (204, [], b"")


def test_an_image_arrives_as_bgr_in_every_form(replica):
    image = encoded(Image.new("RGB", (1, 1), (10, 20, 30)))
    pixel = [[[30, 20, 10]]]
    for body in ({"instances": [{"b64": image}]}, {"instances": [{"x": {"b64": image}}]}):
        assert replica.predict("pixels", **body).json() == {"predictions": [pixel]}
    assert replica.predict("pixels", inputs={"b64": image}).json() == {"outputs": [pixel]}
    reply = replica.infer("pixels", tensor("x", [image], "BYTES")).json()
    assert reply["outputs"][0]["data"] == [30, 20, 10]


def test_an_image_can_be_sent_as_bytes(replica):
    file = base64.b64decode(encoded(image := noise(300, 200)))
    entry = {"name": "x", "datatype": "BYTES", "shape": [1]}
    head = json.dumps({"inputs": [entry], "parameters": {"binary_data_output": True}}).encode()
    response = replica.post(
        "/v2/models/pixels/infer",
        content=head + struct.pack("<I", len(file)) + file,
        headers={"Inference-Header-Content-Length": str(len(head))},
    )
    assert response.content.endswith(np.asarray(image)[..., ::-1].tobytes())


def test_kserve_gives_a_string_output_as_bytes(replica):
    reply = replica.infer("padded", tensor("text", ["wine", "é"], "BYTES")).json()
    wanted = {"name": "text_string", "datatype": "BYTES", "shape": [2], "data": ["wine", "é"]}
    assert reply["outputs"][0] == wanted


def test_one_sequence_can_use_either_api(replica):
    started = replica.predict("total", inputs={"x": [[1, 2]], "sequence_control_input": [1]})
    (identity,) = started.json()["outputs"]["sequence_id"]
    rows = replica.predict("total", instances=[{"x": [1, 1], "sequence_id": identity}])
    assert rows.json() == {"predictions": [{"total": [2, 3], "sequence_id": identity}]}
    x = tensor("x", [[1, 1]])
    by_input = replica.infer("total", x, tensor("sequence_id", [identity], "UINT64"))
    assert [output["data"] for output in by_input.json()["outputs"]] == [[3, 4], [identity]]
    last = replica.infer("total", x, parameters={"sequence_id": identity, "sequence_end": True})
    assert last.json()["outputs"][0]["data"] == [4, 5]
    gone = replica.predict("total", inputs={"x": [[1, 1]], "sequence_id": [identity]})
    assert (gone.status_code, gone.json()["code"]) == (404, "sequence_not_found")


def test_tritons_parameters_take_a_string_and_both_flags(replica):
    x, once = tensor("x", [[1, 2]]), {"sequence_start": True, "sequence_end": True}
    for _ in range(2):
        reply = replica.infer("total", x, parameters={"sequence_id": "call", **once}).json()
        assert [output["data"] for output in reply["outputs"]] == [[1, 2], ["call"]]
    for identity in (-1, 2**64, 1.5, "a" * 257):
        refused = replica.infer("total", x, parameters={"sequence_id": identity, **once})
        assert refused.status_code == 400


def test_sequence_parameters_to_another_model_name_the_setting(replica):
    refused = replica.infer("plus", tensor("x", [ROW]), parameters={"sequence_id": 4})
    assert refused.status_code == 400
    assert "setting stateful" in refused.json()["error"]
    none = {"sequence_id": "", "sequence_start": False}
    assert replica.infer("plus", tensor("x", [ROW]), parameters=none).status_code == 200
