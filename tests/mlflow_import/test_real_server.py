"""`vinoteca add` against a real MLflow server on loopback, which asks for a login."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from registry.errors import Rejected
from tests.checkouts import ROOT, call
from tests.server import environment, free_port, run, wait_for
from vinoteca.cli import mlflow_models

pytestmark = pytest.mark.release  # Installing MLflow takes a minute or more.

PASSWORD = "a-password-for-tests"
OFFLINE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
ONES = [[1.0] * 32]


@pytest.fixture(scope="module")
def python():
    """MLflow wants other versions of our dependencies. Its environment is kept between runs."""
    venv, pins = ROOT / ".cache/mlflow", ROOT / "requirements/mlflow.txt"
    if not (venv / "bin/python").exists():
        call(sys.executable, "-m", "venv", venv)
    call(
        venv / "bin/python",
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-compile",
        "-r",
        pins,
    )
    return venv / "bin/python"


@pytest.fixture(scope="module")
def mlflow(python, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    url = f"http://127.0.0.1:{port}"
    login = {
        "MLFLOW_TRACKING_URI": url,
        "MLFLOW_TRACKING_USERNAME": "admin",
        "MLFLOW_TRACKING_PASSWORD": PASSWORD,
    }
    variables = environment(**OFFLINE, HOME=str(folder), PYTHONPATH="")
    own = {
        "MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD,
        "MLFLOW_FLASK_SERVER_SECRET_KEY": "a-secret-for-tests",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    command = [python, "-m", "mlflow", "server", "--app-name", "basic-auth", "--workers", "1"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--backend-store-uri", "sqlite:///db"]

    def answers():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health").is_success

    def run_python(*arguments):
        return subprocess.check_output(
            [python, *arguments], cwd=folder, env=variables | login, text=True
        )

    with subprocess.Popen(
        command, cwd=folder, env=variables | own, start_new_session=True
    ) as process:
        try:
            wait_for(answers, seconds=300, pause=0.5)
            runs = json.loads(
                run_python(Path(__file__).with_name("train.py"), folder).splitlines()[-1]
            )
            yield SimpleNamespace(url=url, login=login, runs=runs, folder=folder, run=run_python)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(autouse=True)
def logged_in(mlflow, monkeypatch, tmp_path):
    for name, value in {**mlflow.login, "HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)


def add(server, name, source, *flags):
    return run("add", name, source, "--wait", "--data_dir", server.data_dir, *flags)


def test_a_registered_model_serves_and_names_its_run(server, mlflow):
    added = add(server, "from-mlflow", "models:/price model@champion", "--tag", "git_sha=mine")
    assert added.returncode == 0, added.stderr
    assert server.predict("from-mlflow", ONES) == [2.0] * 32
    version, run_id = (
        server.api.get("models/from-mlflow/versions/1/").json(),
        mlflow.runs["2"]["id"],
    )
    assert version["notes"] == "Trained on March.\nChecked."
    assert version["metrics"] == {"val/loss": 0.25, "zero": 0}
    assert len(version["files"]) == 2  # The graph and its weights.
    assert (
        version["tags"].items()
        >= {
            "mlflow.model_uri": "models:/price model/1",
            "mlflow.run_id": run_id,
            "mlflow.run_name": "times-2",
            "mlflow.run_url": f"{mlflow.url}/#/experiments/0/runs/{run_id}",
            "review": "passed twice",
            "git_sha": "mine",
        }.items()
    )

    again = add(server, "from-mlflow", mlflow.folder / "downloaded", "--json")
    assert not json.loads(again.stdout)["created"]  # The folder gives the same files.
    assert add(server, "from-mlflow", "models:/price model/2").returncode == 0
    assert server.predict("from-mlflow", ONES) == [3.0] * 32
    assert server.api.get("models/from-mlflow/versions/2/").json()["tags"]["git_sha"] == "4f2a9c1"


def test_every_form_of_address_finds_its_run(mlflow):
    three, five = mlflow.runs["3"], mlflow.runs["5"]
    for address, expected in {
        three["uri"]: three["id"],
        f"runs:/{three['id']}/net": three["id"],
        "models:/price model/3": five["id"],
        "models:/price model/latest": five["id"],
        f"runs:/{five['id']}/old/net": five["id"],
        str(mlflow.folder / "downloaded"): mlflow.runs["2"]["id"],
    }.items():
        with mlflow_models.read(address) as found:
            assert found.tags["mlflow.run_id"] == expected, address
            assert [file.path.stat().st_size for file in found.files[1:]] == [32 * 32 * 4]


@pytest.mark.parametrize(
    ("address", "variables", "words"),
    [
        ("models:/price model/9", {}, "version=9.* not found"),
        ("models:/price model@absent", {}, "alias absent not found"),
        ("models:/price model/Production", {}, "no such version"),
        ("models:/absent/1", {}, "not found"),
        ("models:/price model", {}, "names no one version"),
        (
            "models:/line/1",
            {"MLFLOW_TRACKING_PASSWORD": "wrong"},
            "401. Check MLFLOW_TRACKING_USER",
        ),
        ("models:/line/1", {"MLFLOW_TRACKING_PASSWORD": ""}, "401. It needs a login"),
    ],
)
def test_a_mistake_is_named(monkeypatch, address, variables, words):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Rejected, match=words), mlflow_models.read(address):
        pass


def test_the_lines_in_a_refusal_export_a_scikit_learn_model(server, mlflow):
    refused = add(server, "mlflow-line", "models:/line/1")
    assert refused.returncode == 1
    text, lines = refused.stderr.split("\n\n")
    assert "flavour 'sklearn'" in text
    mlflow.run("-c", lines)
    server.serve("mlflow-line", [mlflow.folder / "model.onnx"])
    reply = server.infer(
        "mlflow-line", {"name": "X", "datatype": "FP32", "shape": [1, 1], "data": [2]}
    )
    assert reply.json()["outputs"][0]["data"] == pytest.approx([5])
