import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests import models
from tests.server import Server, alive, environment, run, wait_for

ROOT = Path(__file__).parents[2]
ZEROS = [[0, 0, 0, 0]]


@pytest.mark.full
def test_a_first_start_prints_what_works_and_ctrl_c_ends_everything(asgi_server, tmp_path):
    flags = ["--server", asgi_server, "--example"]
    with Server(tmp_path, *flags, seed=False) as server:
        curl = wait_for(lambda: re.search(r"curl .*'\n", server.log))[0]
        output = subprocess.run(curl, shell=True, capture_output=True, check=True).stdout
        assert json.loads(output)["outputs"][0]["data"] == [32, 212]
        assert f"{server.url}/admin/" in server.log
        password = re.search(r"Password: +(\S+)", server.log)[1]
        assert server.log_in(password).delete("/api/models/example/").status_code == 204

        children = server.descendants()
        assert children
        os.killpg(server.process.pid, signal.SIGINT)  # As a terminal does.
        assert server.process.wait(30) == 0
        assert not any(map(alive, children))
        assert not re.search("Traceback|Warning|WARNING|ERROR", server.log)

    with Server(tmp_path, *flags, seed=False) as server:
        assert password not in server.log
        assert server.log_in(password).get("/api/models/").json()["results"] == []


@pytest.mark.full
def test_a_bad_edit_does_not_survive_a_restart_as_an_outage(tmp_path):
    with Server(tmp_path / "data") as server:
        server.serve("m", models.save(models.adder(1), tmp_path))
        assert server.change("m", shape={"z": "(1,4)"})["error"]
    assert server.process.returncode == 0

    with Server(tmp_path / "data") as server:
        assert server.predict("m", ZEROS) == [1] * 4
        assert "names 'z'" in server.settled("models/m/")["error"]


def test_a_port_in_use_is_reported_before_anything_is_stored(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run(
            "serve", "--rest-port", taken.getsockname()[1], "--data_dir", tmp_path / "data"
        )
    assert (result.returncode, "Address already in use" in result.stderr) == (1, True)
    assert not (tmp_path / "data").exists()


class Runserver(Server):
    def arguments(self, flags):
        return ["runserver", "--noreload", self.port]


@pytest.mark.full
def test_runserver_serves_with_a_separate_worker(tmp_path):
    data = tmp_path / "data"
    command = [sys.executable, "-m", "vinoteca", "worker", "--data_dir", data]
    with (
        Runserver(data, program=[sys.executable, ROOT / "manage.py"]) as server,
        subprocess.Popen(command, env=environment()) as worker,
    ):
        try:
            files = models.save(models.adder(1), tmp_path)
            assert run("add", "m", *files, "--data_dir", data, "--wait").returncode == 0
            assert server.predict("m", ZEROS) == [1] * 4
            assert server.http.get("/static/registry/admin.css").status_code == 200
        finally:
            worker.terminate()
    assert worker.returncode == 0


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("vinoteca.cli", ["django", "celery", "openvino"]),
        ("inference.protocols.kserve.routes", ["django", "celery", "openvino_telemetry"]),
    ],
)
def test_imports_stay_light_and_send_no_telemetry(module, absent):
    script = f"import sys, {module}; print([name for name in {absent} if sys.modules.get(name)])"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert result.stdout == "[]\n", result.stderr
