"""A Triton model repository: its labels are used, and the rest of config.pbtxt gets a warning."""

import httpx
import pytest

from registry.errors import StorageFailed
from registry.ovms import triton_config
from tests import onnx_models
from tests.engine.test_reading import checked
from tests.ovms import files
from tests.server import tensor, wait_for
from vinoteca import Server

GRAPH = "(float[N,3] x) => (float[N,3] y, float[N,3] z) { y = Softmax(x)  z = Neg(x) }"
CONFIG = """
name: "wines"  backend: "onnxruntime"  max_batch_size: 8
input [{ name: "x" data_type: TYPE_FP32 dims: [3] reshape: { shape: [3] } }]
output [{ name: "y" data_type: TYPE_FP32 dims: [3] label_filename: "%s" }]
"""
IGNORED = (
    "Of config.pbtxt, only label_filename is used. These are ignored: max_batch_size, "
    "input.reshape, backend."
)
ENTRY = {"name": "wines", "base_path": "wines"}


def repository(root, config=CONFIG % "kinds.txt", labels=b"red\nwhite\nrose\n"):
    onnx_models.write(root / "1", GRAPH)
    (root / "config.pbtxt").write_text(config)
    (root / "kinds.txt").write_bytes(labels)
    return root


def classes(http, model, output, count=2):
    asked = [{"name": output, "parameters": {"classification": count}}]
    body = {"inputs": [tensor("x", [[0, 1, 2]])], "outputs": asked}
    return http.post(f"/v2/models/{model}/infer", json=body).json()["outputs"][0]["data"]


def test_an_output_has_its_labels_and_follows_their_file(tmp_path):
    root = repository(tmp_path / "wines")
    config = files.write(tmp_path, ENTRY)
    with (
        Server(config, rest_port=0, file_system_poll_wait_seconds=0) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{server.rest_port}", trust_env=False) as http,
    ):
        assert classes(http, "wines", "y") == ["0.665241:2:rose", "0.244728:1:white"]
        assert [each.count(":") for each in classes(http, "wines", "z")] == [1, 1]
        (root / "kinds.txt").write_text("\nblanc")
        wanted = ["0.665241:2", "0.244728:1:blanc", "0.090031:0"]
        http.post("/v1/config/reload")
        wait_for(lambda: classes(http, "wines", "y", 3) == wanted)


def test_an_upload_has_its_labels_and_the_warning(tmp_path):
    repository(tmp_path, CONFIG % "kinds.txt" + 'output { name: "w" label_filename: "kinds.txt" }')
    info = checked(tmp_path / "1/model.onnx", root=str(tmp_path)).info
    assert info.output_labels == {"y": ("red", "white", "rose")}
    assert info.warning.startswith(IGNORED)
    assert info.warning.endswith("has labels for 'w', but there is no such output.")


def test_files_saved_on_windows_are_read(tmp_path):
    root = repository(tmp_path / "wines", labels="\ufeffred\r\nwhite\r\nrosé\r\n\r\n".encode())
    (root / "config.pbtxt").unlink()
    (root / "Config.pbtxt").write_text(CONFIG % "KINDS.txt", "utf-8-sig", newline="\r\n")
    entry = files.look(tmp_path, ENTRY).entries["wines"]
    assert entry.versions[1].labels == {"y": ("red", "white", "rosé")}
    assert entry.warnings == (IGNORED,)


@pytest.mark.parametrize(
    ("config", "labels", "words"),
    [
        (CONFIG % "gone.txt", b"", "'gone.txt' is missing"),
        (CONFIG % "../config.json", b"", "is not a path inside the model's folder"),
        (CONFIG % "kinds.txt", "red".encode("utf-16"), "is not UTF-8 text"),
        ("output [{", b"", "config.pbtxt is ignored. It does not parse"),
        ("\nfrom_the_future: 1", b"", "fields that are not known, the first on line 2"),
    ],
)
def test_what_cannot_be_used_is_a_warning_and_fails_nothing(tmp_path, config, labels, words):
    repository(tmp_path / "wines", config, labels)
    entry = files.look(tmp_path, ENTRY).entries["wines"]
    assert (entry.chosen, entry.versions[1].labels) == ([1], {})
    assert words in entry.warnings[-1]


def test_an_outage_of_the_bucket_is_not_taken_for_missing_labels():
    def read(name):
        if name == triton_config.FILE:
            return b'output [{name: "y" label_filename: "labels.txt"}]'
        raise StorageFailed("Cannot read the bucket.", transient=True)

    with pytest.raises(StorageFailed):
        triton_config.read_config(read)
