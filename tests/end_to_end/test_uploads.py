import re
import shutil
import socket

import numpy as np
import pytest

from tests import models
from tests.models import BIAS, FIXTURES, WEIGHTS
from tests.server import KEY, on_both_servers, run, tensor


def loose(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def packed(folder, tmp, kind):
    return [tmp / shutil.make_archive(tmp / "packed", kind, folder.parent, folder.name)]


def external(tmp, location):
    return models.linear_onnx(tmp / "onnx" / "m.onnx", location).parent


FORMATS = {
    "onnx": lambda tmp: [models.linear_onnx(tmp / "M.ONNX")],
    "onnx-external": lambda tmp: loose(external(tmp, "m.onnx_data")),
    "onnx-external-tar": lambda tmp: packed(external(tmp, "weights/all"), tmp, "gztar"),
    "tflite": lambda tmp: [FIXTURES / "linear.tflite"],
    "frozen": lambda tmp: [FIXTURES / "frozen.pb"],
    "saved-model-zip": lambda tmp: packed(FIXTURES / "saved_model", tmp, "zip"),
    "saved-model-flattened": lambda tmp: loose(FIXTURES / "saved_model"),
    "paddle": lambda tmp: loose(FIXTURES / "paddle"),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_serves(server, name, tmp_path, kind):
    version = server.serve(name, FORMATS[kind](tmp_path))
    (spec,) = version["signature"]["inputs"]
    assert (spec["shape"], version["batchable"]) == ([-1, 4], True)
    x = [[1, 2, 3, 4], [0, 1, 0, 0]]
    output = server.infer(name, tensor(spec["name"], x)).json()["outputs"][0]
    assert output["data"] == (np.float32(x) @ WEIGHTS + BIAS).ravel().tolist()


def test_a_refused_upload_says_what_to_do_and_creates_nothing(server, name, tmp_path):
    response = server.upload(name, models.save(models.adder(1), tmp_path)[:1])
    assert response.status_code == 400
    assert "Upload the two files together" in response.json()["error"]
    assert server.api.get(f"models/{name}/").status_code == 404


@on_both_servers
def test_large_bodies_are_only_for_uploads_by_those_who_may(server, name):
    route, files = f"/api/models/{name}/versions/", {"files": ("a.pt", bytes(3_000_000))}
    assert server.http.post(route, files=files).status_code == 401
    assert server.http.post("/admin/login/", files=files).status_code == 413
    assert "PyTorch" in server.log_in().post(route, files=files).json()["error"]

    too_large = server.api.post(f"{server.url}{route}", files={"files": ("a", bytes(23_000_000))})
    assert too_large.status_code == 413
    assert "limit of 20,000,000 bytes" in too_large.json()["error"]


@on_both_servers
def test_an_upload_that_breaks_off_leaves_nothing(server, name):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        head = f"POST /api/models/{name}/versions/ HTTP/1.1\r\nHost: localhost\r\n"
        head += f"Authorization: Bearer {KEY}\r\nContent-Length: 9000000\r\n\r\n"
        connection.sendall(head.encode() + bytes(4_000_000))
    assert server.api.get(f"models/{name}/").status_code == 404
    assert not list((server.data_dir / "tmp").iterdir())
    assert "Traceback" not in server.log


def test_a_ci_job_publishes_and_learns_whether_it_serves(server, name, tmp_path):
    body = {"name": "ci", "scopes": ["publish"]}
    key = server.log_in().post("/api/keys/", json=body).json()["key"]

    def add(*paths, key=key):
        arguments = ["add", name, *paths, "--url", server.url, "--wait"]
        return run(*arguments, cwd=tmp_path, VINOTECA_API_KEY=key)

    folder = external(tmp_path, "weights/all")
    first = add(folder)
    assert (first.returncode, first.stdout) == (
        0,
        f"Added version 1 of '{name}'.\nIt is serving.\n",
    )
    assert server.predict(name, [[0, 0, 0, 0]]) == BIAS.tolist()
    again = add(folder)
    assert (again.returncode, "These files are version 1" in again.stdout) == (0, True)

    broken = add(folder / "m.onnx")
    assert (broken.returncode, "'weights/all', which is missing" in broken.stderr) == (1, True)
    server.change(name, model_version_policy={"specific": {"versions": [1]}})
    unloaded = add(FIXTURES / "linear.tflite")
    assert (unloaded.returncode, "leaves it unloaded" in unloaded.stderr) == (1, True)
    stranger = add(folder, key="wrong")
    assert (stranger.returncode, "unknown or has been revoked" in stranger.stderr) == (1, True)
    assert not (tmp_path / "vinoteca-data").exists()


def test_add_and_list_work_on_the_data_folder(server, name, tmp_path):
    files = models.save(models.adder(7), tmp_path)
    assert run("add", name, *files, "--data-dir", server.data_dir, "--wait").returncode == 0
    assert server.predict(name, [[0, 0, 0, 0]]) == [7] * 4
    assert all(path.exists() for path in files)

    local = run("list", VINOTECA_DATA_DIR=str(server.data_dir)).stdout
    remote = run("list", "--url", server.url, "--api_key", KEY).stdout
    for listing in (local, remote):
        (row,) = (line.split() for line in listing.splitlines() if line.startswith(f"{name} "))
        assert re.fullmatch(r"serving 1 CPU tensor [\d.]+ (KiB|bytes) \d+[sm]", " ".join(row[1:]))


def test_adding_a_working_folder_follows_links_and_leaves_secrets_out(server, name, tmp_path):
    shutil.copy(FIXTURES / "saved_model/saved_model.pb", tmp_path)
    (tmp_path / "variables").symlink_to(FIXTURES / "saved_model/variables")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "vinoteca-data").mkdir()
    for private in (".env", "vinoteca-data/registry.sqlite3", "vinoteca-data/setup.lock"):
        (tmp_path / private).write_text("private")

    added = run("add", name, ".", "--url", server.url, "--api_key", KEY, cwd=tmp_path)
    assert added.returncode == 0, added.stderr
    assert set(server.settled(f"models/{name}/versions/1/")["files"]) == {
        "saved_model.pb",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001",
    }


@pytest.mark.parametrize("command", [["list"], ["manage", "changepassword", "admin"]])
def test_a_command_in_the_wrong_folder_creates_no_registry(tmp_path, command):
    result = run(*command, cwd=tmp_path)
    assert (result.returncode, "There is no registry in" in result.stderr) == (1, True)
    assert not list(tmp_path.iterdir())
