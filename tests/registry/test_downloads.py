"""Downloads of a version's files, and of a test set."""

import hashlib
import io
import socket
import tarfile

import httpx
import numpy as np
import psutil
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from registry.contract import examples
from registry.contract.examples import Array, Arrays, Body, Example, File, Row, Tensor
from registry.errors import StorageFailed
from registry.importers import Incoming
from registry.models import Version
from registry.services.models import create_model
from registry.services.versions import add_version
from registry.storage import store
from registry.test_sets import portable
from tests import models
from tests.registry.test_api import client_with
from tests.server import on_both_servers, wait_for

FILES = "/api/models/team/m/versions/1/files/"
ODD_NAME = 'docs/ré "sumé" #1?.txt'


@pytest.fixture
def api(db):
    return client_with("manage")


@pytest.fixture
def version(db, tmp_path):
    (text := tmp_path / "text").write_bytes(b"0123456789" * 300_000)
    (empty := tmp_path / "empty").touch()
    graph = Incoming("model.onnx", models.linear_onnx(tmp_path / "model.onnx"))
    files = [graph, Incoming(ODD_NAME, text), Incoming("empty.txt", empty)]
    return add_version(name="team/m", files=files, by="test").version


def content(reply):
    assert reply.status_code == 200, reply.json()
    return b"".join(reply.streaming_content)


def test_each_file_is_downloaded_by_its_path_and_no_other_is(api, version):
    reply = api.get(
        FILES + "docs/r%C3%A9%20%22sum%C3%A9%22%20%231%3F.txt", headers={"Accept": "text/plain"}
    )
    assert content(reply) == b"0123456789" * 300_000
    assert reply["Content-Length"] == "3000000"
    assert reply["Content-Disposition"].startswith("attachment; filename*=utf-8''r%C3%A9")
    assert content(api.get(FILES + "empty.txt")) == b""
    for other in ("docs", "absent.bin", f"../{version.folder.hex}/model.onnx"):
        assert "has no file" in api.get(FILES + other).json()["error"]


def test_the_archive_uploads_as_the_same_files(api, version):
    archive = content(reply := api.get(FILES))
    assert len(archive) == int(reply["Content-Length"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as opened:
        assert sorted(opened.getnames()) == [f"team-m-1/{name}" for name in sorted(version.files)]
    again = {"files": [SimpleUploadedFile("m.tar", archive)], "checksum": version.checksum}
    assert api.post("/api/models/copy/versions/", again).json()["created"]


def test_a_damaged_file_never_looks_complete(api, version):
    root = store.files_dir(version.folder)
    (root / "model.onnx").unlink()
    assert "No such file" in api.get(FILES + "model.onnx").json()["error"]
    (root / ODD_NAME).unlink()
    (root / ODD_NAME).write_bytes(bytes(3_000_001))
    with pytest.raises(StorageFailed, match="has changed"):
        content(api.get(FILES))


def test_a_config_files_version_is_read_from_its_own_folder(api, version, tmp_path):
    store.files_dir(version.folder).rename(tmp_path / "1")
    Version.objects.update(place=str(tmp_path / "1"))
    assert content(api.get(FILES + "model.onnx")) == (tmp_path / "model.onnx").read_bytes()
    Version.objects.update(place="s3://bucket/m/1")
    assert "Fetch it from s3://bucket/m/1" in api.get(FILES).json()["error"]


def test_a_config_files_version_gives_away_no_other_file(api, version, tmp_path):
    root = store.files_dir(version.folder).rename(tmp_path / "project")
    Version.objects.update(place=str(root))
    assert "not in a numbered folder" in api.get(FILES + "model.onnx").json()["error"]

    (tmp_path / "01").symlink_to(root)
    Version.objects.update(place=str(tmp_path / "01"))
    (root / "model.onnx").unlink()
    (root / "model.onnx").symlink_to(tmp_path / "model.onnx")
    for route in (FILES, FILES + "model.onnx"):
        assert "a link that leaves the folder" in api.get(route).json()["error"]
    assert content(api.get(FILES + "empty.txt")) == b""


def test_a_test_set_comes_back_unchanged_from_its_download(api, tmp_path):
    model = create_model(name="m", by="test")
    array = Array("float32", (2,), np.float32([1, np.nan]).tobytes())
    inputs = [
        Row({"a": "1", "text": "é\u2028\r\n"}, {"a": 1.0}),
        Arrays({"x": array}),
        File(b"\x89PNG\0"),
        Body({"messages": [{"content": "Hi"}]}, examples.CHAT),
        Body({"file": b"\0\xff", "nan": float("nan")}, examples.TRANSCRIPTIONS),
        Body({}, examples.INFER, tensors=[Tensor("x", "FP32", (2,), array)]),
    ]
    stored = [examples.encode(Example(f"Row {n}", each, n)) for n, each in enumerate(inputs * 5)]
    original = model.test_sets.create(name="golden")
    for each in stored:
        original.examples.create(content=each)

    text = content(api.get(f"/api/test-sets/{original.pk}/file/"))
    assert b'"messages":[{"content":"Hi"}]' in text  # So that a diff of it can be read.
    (saved := tmp_path / "a.EXAMPLES").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    with saved.open("rb") as file:
        made = api.post("/api/test-sets/", {"model": "m", "name": "copy", "files": [file]}).json()
    assert list(model.test_sets.get(name="copy").contents()) == stored
    checksum = api.get(f"/api/test-sets/{made['id']}/").json()["checksum"]
    assert checksum == hashlib.sha256(text).hexdigest()
    assert checksum == portable.checksum_of([Incoming(saved.name, saved)])

    cut = SimpleUploadedFile("cut.examples", text[:-20])
    refused = api.post("/api/test-sets/", {"model": "m", "name": "cut", "files": [cut]})
    assert "Row 30 is not an example" in refused.json()["error"]


@on_both_servers
def test_a_download_is_read_only_as_fast_as_it_is_taken(server, tmp_path):
    with (padding := tmp_path / "padding.dat").open("wb") as file:
        file.truncate(size := 18 << 20)  # More than the sockets' buffers hold.
    server.serve("downloaded", [*models.save(models.adder(1), tmp_path), padding])
    route = "models/downloaded/versions/1/files/padding.dat"

    def positions():
        opened = psutil.Process(server.process.pid).open_files()
        return [each.position for each in opened if each.path.endswith("padding.dat")]

    narrow = httpx.HTTPTransport(socket_options=[(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)])
    slow = httpx.Client(
        base_url=server.api.base_url, headers=server.api.headers, transport=narrow, timeout=60
    )
    with slow, slow.stream("GET", route) as reply:
        chunks = reply.iter_raw()
        assert next(chunks)
        assert server.predict("downloaded", [[0, 0, 0, 0]]) == [1, 1, 1, 1]
        assert 0 < positions()[0] < size
    wait_for(lambda: not positions(), seconds=20)
    assert server.api.head(route).headers["Content-Length"] == str(size)
    assert len(server.api.get(route).content) == size
    server.api.delete("models/downloaded/")
