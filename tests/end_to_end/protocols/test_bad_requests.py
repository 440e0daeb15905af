import gzip
import json
import struct

import pytest

from tests.server import on_both_servers, tensor

X = tensor("x", [[1, 2, 3, 4]])
BARE = {"name": "x", "datatype": "FP32", "shape": [1, 4]}


def sized(size, **fields):
    return BARE | {"parameters": {"binary_data_size": size}} | fields


def assert_refused(response, status, says):
    assert response.status_code == status, response.text
    assert says in response.json()["error"]
    assert response.json()["code"]


JSON_CASES = [
    ("plus-one", [], "Input 'x' is missing. The model takes 'x' FP32 [-1, 4]"),
    ("plus-one", [X | {"name": "z"}], "There is no input 'z'"),
    ("plus-one", [X, X | {"name": "z"}], "There is no input 'z'"),
    ("plus-one", [X, X], "Input 'x' is given twice"),
    ("plus-one", [X | {"datatype": "FP64"}], "has datatype FP64; expected FP32"),
    ("plus-one", [X | {"datatype": "float"}], "has datatype 'float'; expected one of BOOL"),
    ("plus-one", [X | {"shape": [-1, 4]}], "$.inputs[0].shape[0]"),
    ("plus-one", [X | {"shape": "1,4"}], "$.inputs[0].shape"),
    ("plus-one", [X | {"shape": [1] * 99}], "$.inputs[0].shape"),
    ("plus-one", [X | {"shape": [2**60, 0], "data": []}], "is too large"),
    ("plus-one", [X | {"shape": [2**26, 4], "data": [1]}], "has 1 values, but its shape"),
    ("plus-one", [tensor("x", [[1, 2, 3]])], "has shape [1, 3]; expected [-1, 4]"),
    ("plus-one", [X | {"data": [[1, 2], [3, 4]]}], "does not have its shape, [1, 4]"),
    ("plus-one", [X | {"data": [1, [2], 3, 4]}], "does not have its shape"),
    ("plus-one", [X | {"data": [1, "2", 3, 4]}], 'holds "2", which is not a valid FP32'),
    ("plus-one", [X | {"data": [1, None, 3, 4]}], "holds null"),
    ("plus-one", [X | {"data": [1, True, 3, 4]}], "holds true"),
    ("plus-one", [X | {"data": [1, 1e39, 3, 4]}], "holds 1e+39"),
    ("plus-one", [X | {"data": [1, 10**400, 3, 4]}], "holds 1000"),
    ("plus-one", [BARE], "neither data nor binary_data_size"),
    ("plus-one", [sized(16, data=[1, 2, 3, 4])], "both data and binary_data_size"),
    ("plus-one", [sized(16)], "needs 16 bytes, but the body has only 0 left"),
    ("plus-one", [BARE | {"parameters": {"shared_memory_region": "r"}}], "not supported"),
    ("ranged", [tensor("x", [[1, 2, 3, 4]])], "expected [1:2, 2:3]"),
    ("ids", [tensor("ids", [1.5], "INT32")], "holds 1.5, which is not a valid INT32"),
    ("ids", [tensor("ids", [256], "UINT8")], "holds 256, which is not a valid UINT8"),
    ("ids", [tensor("ids", [2**31], "INT64")], "holds 2147483648, which does not fit"),
    ("ids", [tensor("ids", [2], "BOOL")], "holds 2, which is not a valid BOOL"),
    ("ids", [tensor("ids", ["1"], "BYTES")], "has datatype BYTES; the model takes 'ids' INT32"),
    ("echo", [tensor("BYTES", [[1]], "BYTES")], "holds 1, which is not a valid BYTES"),
    ("team/pair", [tensor("a", [[1, 2]]), tensor("b", [[1, 2, 3]])], "'a' [1, 2], 'b' [1, 3]"),
]


@pytest.mark.parametrize(("model", "inputs", "says"), JSON_CASES, ids=range(len(JSON_CASES)))
def test_a_bad_input_is_named(stocked, model, inputs, says):
    assert_refused(stocked.infer(model, *inputs), 400, says)


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"outputs": [{"name": "z"}]}, "There is no output 'z'. The model gives 'y'"),
        ({"outputs": [{"name": "y"}] * 2}, "requested twice"),
        ({"outputs": [{"name": "y", "parameters": {"classification": -3}}]}, "how many classes"),
        ({"id": 7}, "$.id"),
    ],
)
def test_a_bad_field_is_named(stocked, fields, says):
    assert_refused(stocked.infer("plus-one", X, **fields), 400, says)


def framed(entry, attachment):
    header = json.dumps({"inputs": [entry]}).encode()
    return header + attachment, {"Inference-Header-Content-Length": str(len(header))}


GZIP = {"Content-Encoding": "gzip"}
BODY_CASES = [
    (b"", {}, 400, "not valid JSON"),
    (b'{"inputs": [}', {}, 400, "not valid JSON"),
    (b'{"id": "\xff", "inputs": []}', {}, 400, "not valid JSON"),
    (b'{"instances": [1]}', {}, 400, "missing required field `inputs`"),
    (b'{"inputs": [{"data": ' + b"[" * 100_000, {}, 400, "nested too deeply"),
    # In UTF-16, one byte of this letter is that of a quotation mark.
    (('{"id": "\u0122", "inputs": ' + "[" * 5000).encode("utf-16"), {}, 400, "nested too deeply"),
    (b'{"id": "\\ud800", "inputs": []}', {}, 400, "surrogates not allowed"),
    (b"{}", {"Inference-Header-Content-Length": "3"}, 400, "at most the body's 2 bytes"),
    (b"{}", {"Inference-Header-Content-Length": "-1"}, 400, "Inference-Header-Content-Length"),
    (b"abc", {"Inference-Header-Content-Length": "0"}, 400, "has 3 bytes"),
    (*framed(sized(12), bytes(12)), 400, "has 12 bytes, but FP32 of shape [1, 4] needs 16"),
    (*framed(sized(16), bytes(20)), 400, "4 bytes that no input"),
    (framed(sized(16), bytes(16))[0], {}, 400, "give its length in Inference-Header"),
    (b"plain", GZIP, 400, "not valid gzip"),
    (gzip.compress(b"{}")[:-4], GZIP, 400, "cut off"),
    (b"{}", {"Content-Encoding": "br"}, 415, "use gzip or deflate"),
    (gzip.compress(bytes(5_000_000)), GZIP, 413, "limit of 4,000,000 bytes"),
    (bytes(4_000_001), {}, 413, "limit of 4,000,000 bytes"),
    ([bytes(1_000_001)] * 4, {}, 413, "limit of 4,000,000 bytes"),
]


@pytest.mark.parametrize(
    ("body", "headers", "status", "says"), BODY_CASES, ids=range(len(BODY_CASES))
)
@on_both_servers
def test_a_bad_body_is_explained(stocked, body, headers, status, says):
    response = stocked.http.post("/v2/models/plus-one/infer", content=body, headers=headers)
    assert_refused(response, status, says)


def test_a_string_longer_than_its_tensor_is_explained(stocked):
    body, headers = framed(sized(9, datatype="BYTES", shape=[1]), struct.pack("<I", 6) + b"short")
    response = stocked.http.post("/v2/models/echo/infer", content=body, headers=headers)
    assert_refused(response, 400, "are not 1 strings")


@pytest.mark.parametrize(
    ("method", "path", "status", "says"),
    [
        ("POST", "/v2/models/nothing/infer", 404, "no model named 'nothing'"),
        ("GET", "/v2/models/no%20such", 404, "no model named 'no such'"),
        ("GET", "/v2/models/plus-one/versions/9", 404, "has no version 9. Serving: 1"),
        ("GET", "/v2/models/plus-one/versions/newest", 404, "has no alias 'newest'"),
        ("GET", "/v2/models/plus-one/versions/1.5", 404, "not a version number"),
        ("GET", "/v2/models/%2E%2E/x", 400, "cannot hold '..'"),
        ("GET", "/v2/nothing", 404, "no route /v2/nothing"),
        ("GET", "/v2/models/%ff/infer/more", 404, "no route"),
        ("GET", "/v2/models/plus-one/infer", 405, "takes POST, not GET"),
        ("POST", "/v2/health/live", 405, "not POST"),
    ],
)
@on_both_servers
def test_a_wrong_address_is_explained(stocked, method, path, status, says):
    assert_refused(stocked.http.request(method, path), status, says)


def test_an_input_that_fails_inside_the_model_harms_no_other(stocked):
    assert stocked.predict("positions", [[0, 0]]) == [0, 1]
    assert_refused(stocked.infer("positions", tensor("x", [[0] * 17])), 400, "'x' [1, 17]")
    assert stocked.predict("positions", [[0, 0]]) == [0, 1]
