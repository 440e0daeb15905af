"""MLflow's folders, and what is checked before its server answers."""

import pickle
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from registry.errors import Rejected, Unreachable
from tests import models
from tests.server import free_port
from vinoteca.cli import mlflow_models

ONNX = "flavors:\n  onnx:\n    data: model.onnx\n  python_function: {}\nrun_id: 7b1c\n"


def refusal(source):
    with pytest.raises(Rejected) as raised, mlflow_models.read(str(source)):
        pass
    return raised.value


@pytest.fixture(autouse=True)
def no_login(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("URI", "USERNAME", "PASSWORD", "TOKEN"):
        monkeypatch.delenv(f"MLFLOW_TRACKING_{name}", raising=False)


@pytest.mark.parametrize(
    ("name", "content"),
    [("MLmodel", ONNX.encode()), ("MLMODEL", ONNX.replace("\n", "\r\n").encode("utf-8-sig"))],
    ids=["as written", "from Windows"],
)
def test_a_folder_gives_its_graph_and_its_run(tmp_path, name, content):
    models.linear_onnx(tmp_path / "model.onnx")
    assert not mlflow_models.recognizes(str(tmp_path))
    (tmp_path / name).write_bytes(content)
    (tmp_path / "input_example.json").write_text("[1]")
    for source in map(str, (tmp_path, tmp_path / name)):
        assert mlflow_models.recognizes(source)
        with mlflow_models.read(source) as found:
            assert [file.name for file in found.files] == ["model.onnx"]
            assert found.tags == {"mlflow.run_id": "7b1c"}


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ("flavors: {python_function: {}, sklearn: {}}", "skl2onnx.to_onnx(model, rows)"),
        ("flavors: {python_function: {}, xgboost: {}}", "onnxmltools.convert_xgboost("),
        ("flavors: {python_function: {}, prophet: {}}", "flavour 'prophet'"),
        ("flavors: {python_function: {}}", "mlflow.onnx.log_model"),
        (ONNX, "lacks its file 'model.onnx'"),
        (ONNX.replace("model.onnx", "../model.onnx"), "points outside"),
        ("", "lists no flavors"),
        ("flavors: [", "not YAML"),
    ],
)
def test_any_other_folder_is_refused_with_what_to_do(tmp_path, manifest, words):
    (tmp_path / "MLmodel").write_text(manifest)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps("never read"))
    assert words in str(refusal(tmp_path))


def test_a_wrong_address_is_named_without_its_password(monkeypatch):
    assert "Set MLFLOW_TRACKING_URI" in str(refusal("models:/m/1"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://me:secret@127.0.0.1/db")
    assert "secret" not in str(refusal("models:/m/1"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{(port := free_port())}")
    assert isinstance(error := refusal("models:/m/1"), Unreachable)
    assert str(error).startswith(f"Cannot reach MLflow at http://127.0.0.1:{port}: ")


def test_a_token_goes_to_a_proxy_whose_login_page_is_not_taken_for_mlflow(monkeypatch, tmp_path):
    seen = []

    class LoginPage(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers["Authorization"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n<html>Log in</html>")

    with HTTPServer(("127.0.0.1", 0), LoginPage) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{proxy.server_port}/ml/")
        monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "abc\n")
        assert "not as MLflow does" in str(refusal("models:/a&b@c"))
        (tmp_path / ".mlflow").mkdir()
        saved = "[mlflow]\nmlflow_tracking_username = a\nmlflow_tracking_password = b\n"
        (tmp_path / ".mlflow/credentials").write_text(saved)
        refusal("models:/a&b@c")
        proxy.shutdown()
    route = "/ml/api/2.0/mlflow/registered-models/alias?name=a%26b&alias=c"
    assert seen == [(route, "Bearer abc"), (route, "Basic YTpi")]
