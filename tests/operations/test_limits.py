"""Past each limit comes a refusal that names it, under a cap on memory and a client's timeout."""

import io
import json
import tarfile
import zipfile
import zlib
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from registry.contract import limits
from tests import classifiers
from tests.grpc_clients import message, refusal, stub_for
from tests.operations import wire
from tests.operations.conftest import LIMITS
from tests.server import KEY, tensor, wait_for

INFER, PREDICT, EMBED = "/v2/models/m/infer", "/v1/models/m:predict", "/v3/embeddings"
UPLOAD = "/api/models/new/versions/"
SIZES = {INFER: "16,777,216", PREDICT: "16,777,216", EMBED: "8,388,608"}


def assert_refused(response, status, says):
    assert (response.status_code, says in response.text) == (status, True), response.text[:500]


def gzip_of(start, gigabytes):
    packer = zlib.compressobj(wbits=31)
    first = packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH)
    block = packer.compress(bytes(1 << 22)) + packer.flush(zlib.Z_FULL_FLUSH)
    return first + block * (gigabytes << 8)


def test_the_manual_has_every_limit_and_these_tests_lower_it():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text("utf-8")
    for limit in (*limits.OF_REQUESTS, limits.UPLOAD_BYTES, limits.UPLOAD_FILES):
        assert f"| `--{limit.name}` | {limit.default.replace('_', ',')} |" in page
        assert limit.name in LIMITS


@pytest.mark.parametrize(("path", "limit"), [*SIZES.items(), (UPLOAD, "8,388,608")])
def test_a_declared_size_is_refused_before_the_body_comes(capped, path, limit):
    head = wire.head(path, f"Content-Length: {1 << 40}", f"Authorization: Bearer {KEY}")
    with wire.connect(capped, head) as connection:
        status, body = wire.reply(connection)
    assert (status, f"limit of {limit} bytes" in body.decode()) == (413, True)


@pytest.mark.parametrize(("path", "limit"), [*SIZES.items(), (UPLOAD, "8,388,608")])
def test_a_chunked_body_is_refused_as_it_passes_the_limit(capped, path, limit):
    head = wire.head(path, "Transfer-Encoding: chunked", f"Authorization: Bearer {KEY}")
    with wire.connect(capped, head) as connection:
        for _ in range(17):  # It never ends.
            connection.sendall(b"100000\r\n" + bytes(1 << 20) + b"\r\n")
        status, body = wire.reply(connection)
    assert (status, f"limit of {limit} bytes" in body.decode()) == (413, True)


@pytest.mark.parametrize(("path", "limit"), SIZES.items())
def test_a_body_is_not_unpacked_past_the_limit(capped, path, limit):
    response = capped.http.post(path, content=gzip_of(b"", 4), headers={"Content-Encoding": "gzip"})
    assert_refused(response, 413, f"unpacks to more than the limit of {limit}")


@pytest.mark.parametrize("path", SIZES)
@pytest.mark.parametrize(
    ("data", "status", "says"),
    [
        (b"[" * 21 + b"]" * 21, 400, "--max_json_depth"),
        (b"[" * 4_000_000, 400, "--max_json_depth"),
        (b"[" + b"[[[]]]," * 1_100_000 + b"0]", 413, "--max_json_values"),
    ],
    ids=["deep", "endless", "many"],
)
def test_json_is_measured_before_it_is_parsed(capped, path, data, status, says):
    body = b'{"model": "embedder", "inputs": [{"data": %b}]}' % data
    assert_refused(capped.http.post(path, content=body), status, says)


@pytest.mark.parametrize("path", [INFER, PREDICT])
def test_utf_16_hides_no_depth(capped, path):
    body = ('{"id": "\u2200", "inputs": ' + "[" * 100_000).encode("utf-16")
    assert_refused(capped.http.post(path, content=body), 400, "--max_json_depth")


def test_a_tensor_has_a_limit_however_it_comes(capped):
    says, zeros = "--max_tensor_elements", np.zeros((1, 1_000_001), np.float32)
    assert_refused(capped.infer("m", tensor("x", [0]) | {"shape": [2**40, 4]}), 413, says)
    assert_refused(capped.infer("m", tensor("x", [0] * zeros.size) | {"shape": [1, 1]}), 413, says)
    with wire.connect(capped, wire.inference("m", zeros.shape)) as connection:
        assert says in wire.reply(connection)[1].decode()
        connection.sendall(wire.inference("m", (1, 1_000_000)))
        assert wire.reply(connection)[0] == 200
    with stub_for(capped) as stub:
        assert refusal(stub.ModelInfer, message("m", zeros)) == ("RESOURCE_EXHAUSTED", "too_large")


def test_an_output_too_large_for_json_says_how_to_get_it(capped):
    x = tensor("x", [0] * 100_001) | {"shape": [1, 100_001]}
    assert_refused(capped.infer("m", x), 413, "binary_data")
    assert capped.infer("m", x, parameters={"binary_data_output": True}).status_code == 200


def test_an_image_is_measured_before_it_is_decoded(capped):
    def classify(*images):
        return capped.http.post("/v1/classify", json={"model": "colours", "images": images})

    largest = classifiers.plain("red", (100, 100))
    assert classify(*[largest] * 8).status_code == 200
    assert_refused(classify(*[largest] * 9), 413, "90,000 pixels in all")
    for size in ((101, 100), (9_000, 9_000)):
        assert_refused(
            classify(classifiers.encoded(Image.new("1", size))), 413, "--max_image_pixels"
        )


@pytest.mark.parametrize(
    ("texts", "status", "says"),
    [
        (["a b c d"] * 50, 200, "embedding"),
        (["a"] * 51, 400, "--max_texts"),
        (["a b c d e"] * 50, 413, "--max_request_tokens"),
    ],
)
def test_texts_and_their_tokens_are_counted(capped, texts, status, says):
    assert_refused(
        capped.http.post(EMBED, json={"model": "embedder", "input": texts}), status, says
    )


def test_streams_of_both_kinds_share_a_limit_until_they_close(capped):
    body = {"model": "babbler", "prompt": "a", "stream": True, "ignore_eos": True}

    def short():
        return capped.http.post("/v3/completions", json=body | {"max_tokens": 1})

    with ExitStack() as stack, stub_for(capped) as stub:
        for _ in range(2):
            stack.enter_context(capped.http.stream("POST", "/v3/completions", json=body))
        assert_refused(short(), 429, "--max_streams")
        assert refusal(next, stub.ModelStreamInfer(iter([message("m")])))[1] == "queue_full"
    wait_for(lambda: short().status_code == 200)


def test_large_bodies_share_a_limit_that_spares_small_ones(capped):
    def large():
        body = json.dumps({"inputs": [tensor("x", [[0]])]}) + " " * (12 << 20)
        return capped.http.post(INFER, content=body)

    head = wire.head(INFER, f"Content-Length: {16 << 20}", "Expect: 100-continue")
    with wire.connect(capped, head) as first, wire.connect(capped, head) as second:
        assert all(each.recv(100).startswith(b"HTTP/1.1 100") for each in (first, second))
        assert_refused(large(), 429, "--max_pending_bytes")
        with stub_for(capped) as stub:
            request = message("m", np.zeros((1, 3 << 20), np.float32))
            assert refusal(stub.ModelInfer, request)[1] == "queue_full"
            (streamed,) = stub.ModelStreamInfer(iter([request]))
            assert "--max_pending_bytes" in streamed.error_message
        assert capped.predict("m", [[1]]) == [2]
    wait_for(lambda: large().status_code == 200)


def zipped(count, content=b""):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(count):
            archive.writestr(f"{number}.bin", content)
    return file.getvalue()


def tar_header(size=0, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo("model.bin")
    member.size, member.type = size, kind
    return member.tobuf()


@pytest.mark.parametrize(
    ("name", "make", "says"),
    [
        ("m.zip", lambda: zipped(21), "--max_upload_files"),
        ("m.zip", lambda: zipped(45_000), "--max_upload_files"),
        ("m.zip", lambda: zipped(2, bytes(5 << 20)), "--max_upload_bytes"),
        ("m.tar.gz", lambda: gzip_of(tar_header(4 << 30), 4), "--max_upload_bytes"),
        (
            "m.tar.gz",
            lambda: zlib.compress(tar_header(kind=tarfile.DIRTYPE) * 20_000, wbits=31),
            "--max_upload_files",
        ),
    ],
    ids=["files", "index", "zip size", "tar size", "folders"],
)
def test_an_archive_is_not_unpacked_past_a_limit(capped, name, make, says):
    response = capped.api.post(UPLOAD.removeprefix("/api/"), files={"files": (name, make())})
    assert response.is_client_error and says in response.text, response.text
    assert capped.api.get("models/new/").status_code == 404
