import json
import math
from contextlib import closing

import ml_dtypes
import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

from inference.engine.datatypes import DTYPES, FLOATS, INTEGERS
from tests.server import on_both_servers, tensor


@pytest.fixture
def client(stocked):
    with closing(triton.InferenceServerClient(f"127.0.0.1:{stocked.port}")) as client:
        yield client


def given(name, array, datatype="FP32", binary=True):
    return triton.InferInput(name, list(array.shape), datatype).set_data_from_numpy(array, binary)


def test_health_and_server_metadata(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("plus-one") and client.is_model_ready("team/pair", "1")
    assert not client.is_model_ready("plus-one", "2") and not client.is_model_ready("nothing")
    assert client.get_server_metadata()["extensions"] == [
        "binary_tensor_data",
        "classification",
        "generate",
        "model_configuration",
        "model_repository",
        "statistics",
    ]


def test_model_metadata(client, stocked):
    assert client.get_model_metadata("plus-one") == {
        "name": "plus-one",
        "versions": ["1"],
        "platform": "OpenVINO",
        "inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 4]}],
        "outputs": [{"name": "y", "datatype": "FP32", "shape": [-1, 4]}],
        "rt_info": {"model_info": {"model_type": "adder", "resize": {"width": "224"}}},
    }
    ranged = client.get_model_metadata("ranged", "1")
    assert (ranged["inputs"][0]["shape"], "rt_info" in ranged) == ([-1, -1], False)
    assert stocked.http.get("/v2/models/team%2Fpair/").json()["name"] == "team/pair"


@pytest.mark.parametrize("data", [[[1, 2, 3, 4], [5, 6, 7, 8.5]], [1, 2, 3, 4, 5, 6, 7, 8.5]])
@pytest.mark.parametrize("model", ["plus-one", "plus-one/versions/1", "plus-one/versions/0"])
def test_flat_and_nested_json(stocked, model, data):
    x = {"name": "x", "datatype": "FP32", "shape": [2, 4], "data": data}
    assert stocked.infer(model, x, id="é 7", parameters={"priority": 1, "other": 0.5}).json() == {
        "id": "é 7",
        "model_name": "plus-one",
        "model_version": "1",
        "outputs": [x | {"name": "y", "data": [2, 3, 4, 5, 6, 7, 8, 9.5]}],
    }


def samples(datatype, *, binary):
    if datatype == "BYTES":
        values = [b"", "żółć".encode(), b"a\0b", b"\xff\xfe" if binary else b"plain"]
    elif datatype in INTEGERS:
        limits = np.iinfo(DTYPES[datatype])
        values = [limits.min, 0, 1, limits.max]
    elif datatype in FLOATS:
        values = [-1.5, 0.1, ml_dtypes.finfo(DTYPES[datatype]).max, math.inf]
    else:
        values = [True, False, False, True]
    return np.array(values, DTYPES[datatype]).reshape(2, 2)


@pytest.mark.parametrize("rows", [2, 0])
def test_every_datatype_passes_through_a_model_as_bytes(client, rows):
    sent = {datatype: samples(datatype, binary=True)[:rows] for datatype in DTYPES}
    result = client.infer("echo", [given(name, array, name) for name, array in sent.items()])
    for name, array in sent.items():
        assert result.get_output(name)["datatype"] == name
        assert result.get_output(name)["shape"] == [rows, 2]
        assert result.as_numpy(name).tolist() == array.tolist(), name


@pytest.mark.parametrize("rows", [2, 0])
def test_every_datatype_passes_through_a_model_as_json(stocked, rows):
    inputs = [
        {"name": name, "datatype": name, "shape": [rows, 2], "data": values.ravel().tolist()}
        for name in DTYPES
        for values in [samples(name, binary=False)[:rows]]
    ]
    body = json.dumps({"inputs": inputs}, default=bytes.decode)
    reply = stocked.http.post("/v2/models/echo/infer", content=body).json()
    assert reply["outputs"] == json.loads(body)["inputs"]


def test_json_and_bytes_mix_in_both_directions(client):
    a, b = np.float32([[5, 6]]), np.float32([[1, 2]])
    outputs = [
        triton.InferRequestedOutput("difference", binary_data=False),
        triton.InferRequestedOutput("sum"),
    ]
    inputs = [given("b", b), given("a", a, binary=False)]
    result = client.infer("team/pair", inputs, outputs=outputs, request_id="42")
    reply = result.get_response()
    assert [output["name"] for output in reply["outputs"]] == ["difference", "sum"]
    assert (reply["id"], reply["outputs"][0]["data"]) == ("42", [4, 4])
    assert reply["outputs"][1]["parameters"] == {"binary_data_size": 8}
    assert result.as_numpy("sum").tolist() == [[6, 8]]


def test_only_requested_outputs_return_and_their_own_parameter_wins(stocked):
    reply = stocked.infer(
        "team/pair",
        *(tensor(name, [[3]]) for name in "ab"),
        outputs=[{"name": "sum", "parameters": {"binary_data": False}}],
        parameters={"binary_data_output": True},
    ).json()
    assert [(output["name"], output["data"]) for output in reply["outputs"]] == [("sum", [6])]


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
@pytest.mark.parametrize("binary", [True, False])
@on_both_servers
def test_compression_both_ways(client, stocked, algorithm, binary):
    x = np.arange(80_000, dtype=np.float32).reshape(-1, 4)
    result = client.infer(
        "plus-one",
        [given("x", x, binary=binary)],
        outputs=[triton.InferRequestedOutput("y", binary_data=binary)],
        request_compression_algorithm=algorithm,
        response_compression_algorithm=algorithm,
    )
    assert np.array_equal(result.as_numpy("y"), x + 1)
    reply = stocked.infer("scalar", tensor("x", 1), headers={"Accept-Encoding": algorithm})
    assert reply.headers["Content-Encoding"] == algorithm


def test_scalars_empty_tensors_and_ranges(stocked, client):
    assert stocked.infer("scalar", tensor("x", 2) | {"data": [2]}).json()["outputs"] == [
        {"name": "y", "datatype": "FP32", "shape": [], "data": [3]}
    ]
    assert client.infer("scalar", [given("x", np.array(2, np.float32))]).as_numpy("y") == 3
    assert client.infer("plus-one", [given("x", np.zeros((0, 4), "f"))]).as_numpy("y").size == 0
    assert stocked.predict("ranged", [[1, 2]]) == [2, 3]
    assert stocked.predict("ranged", [[1, 2, 3]] * 2) == [2, 3, 4] * 2


def test_what_cannot_be_misread_is_accepted(stocked):
    assert stocked.predict("plus-one", [1, 2, 3, 4]) == [2, 3, 4, 5]
    reply = stocked.infer("ids", tensor("ids", [1, 2.0], "INT64")).json()["outputs"][0]
    assert (reply["datatype"], reply["data"]) == ("INT32", [2, 4])

    pretty = json.dumps({"inputs": [tensor("x", 1)]}, indent=2).replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        reply = stocked.http.post("/v2/models/scalar/infer", content=pretty.encode(encoding))
        assert reply.json()["outputs"][0]["data"] == [2]


@pytest.mark.parametrize(
    "header", [b"", b'{"inputs":[{"name":"x","datatype":"FP32","shape":[2,4]}]}']
)
def test_bytes_whose_size_is_left_to_the_server(stocked, header):
    reply = stocked.http.post(
        "/v2/models/plus-one/infer",
        content=header + np.ones(8, np.float32).tobytes(),
        headers={"Inference-Header-Content-Length": str(len(header))},
    )
    if header:
        assert reply.json()["outputs"][0]["data"] == [2] * 8
    else:
        assert reply.content.endswith(np.full(8, 2, np.float32).tobytes())


@on_both_servers
def test_a_chunked_body(stocked):
    body = json.dumps({"inputs": [tensor("x", 1)]}).encode()
    reply = stocked.http.post("/v2/models/scalar/infer", content=iter([body[:9], body[9:]]))
    assert reply.json()["outputs"][0]["data"] == [2]


def test_the_client_shows_our_message(client):
    with pytest.raises(InferenceServerException, match=r"has shape \[1, 5\]; expected \[-1, 4\]"):
        client.infer("plus-one", [given("x", np.zeros((1, 5), np.float32))])
