"""kill -9, of each kind of process."""

import json
import socket
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from registry.storage.locks import lock_beside
from tests import language_models
from tests.faults.probes import child, folder_of, gives
from tests.server import KEY, Server, alive, environment, wait_for

pytestmark = pytest.mark.full


def kill(server):
    """Returns once its other processes have ended too."""
    others = server.descendants()
    assert others
    server.process.kill()
    wait_for(lambda: not any(map(alive, others)), seconds=30)


def test_at_any_point_an_upload_or_a_deletion_happens_wholly_or_not_at_all(adder, tmp_path):
    command = [sys.executable, "-m", "tests.faults.crash_points", *adder(1)]
    variables = environment(VINOTECA_DATA_DIR=str(tmp_path / "data"))
    outcomes = json.loads(subprocess.check_output(command, env=variables, timeout=300))
    for operation in ("upload", "delete"):  # Kills left litter on both sides of the commit.
        assert [True, False] in outcomes[operation] and [True, True] in outcomes[operation]


def test_a_server_killed_amid_an_upload_a_check_and_a_swap_loses_nothing(adder, tmp_path):
    data = tmp_path / "data"
    with Server(data) as server:
        server.serve("swapped", adder(1))
        server.serve("swapped", adder(2))
        wait_for(lambda: len(server.servables("swapped")) == 1)
        (entry,) = (data / "cache" / folder_of(server, "swapped")).glob("*/")
        sending = socket.create_connection(("127.0.0.1", server.port))
        with closing(sending), lock_beside(entry):  # Version 1 cannot end its load.
            server.api.post("models/swapped/rollback/").raise_for_status()
            sending.sendall(
                b"POST /api/models/cut/versions/ HTTP/1.1\r\nHost: localhost\r\n"
                b"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 9000000\r\n"
                b"Authorization: Bearer %s\r\n\r\n%s" % (KEY.encode(), bytes(5_000_000))
            )
            server.upload("checked", adder(3)).raise_for_status()
            child(server, "inference.jobs.check.child").suspend()
            assert gives(server, "swapped", 2)
            kill(server)
    (data / "tmp/tmpcut.upload.bin").write_bytes(b"as a kill leaves it while a form is parsed")

    with Server(data) as server:
        assert gives(server, "swapped", 1)
        wait_for(lambda: gives(server, "checked", 3))
        assert server.api.get("models/cut/").status_code == 404
        assert not list((data / "tmp").iterdir())
        assert len(list((data / "models").iterdir())) == 3


def test_a_killed_worker_check_or_language_model_ends_in_service_or_a_reason(adder, tmp_path):
    with Server(tmp_path / "data") as server:
        orphaned = server.upload("orphaned", adder(1)).json()["job"]
        check, worker = child(server, "inference.jobs.check.child"), child(server, "worker")
        check.suspend()  # So that it cannot end first.
        worker.kill()
        check.resume()
        server.upload("unannounced", adder(2)).raise_for_status()
        for message in (server.data_dir / "broker").glob("*.msg"):
            message.unlink(missing_ok=True)
        wait_for(lambda: not alive(check))

        server.upload("killed", adder(3)).raise_for_status()
        child(server, "inference.jobs.check.child").kill()
        failed = server.settled("models/killed/versions/1/")
        assert (failed["state"], "The check was killed" in failed["error"]) == ("failed", True)

        server.upload("talker", [language_models.babbler(tmp_path / "m.gguf")]).raise_for_status()
        child(server, "inference.kinds.generation.child").kill()
        assert "Its process was killed" in server.settled("models/talker/")["error"]
        server.api.post("models/talker/reload/").raise_for_status()
        body = {"model": "talker", "prompt": "a", "max_tokens": 2}
        wait_for(lambda: server.http.post("/v3/completions", json=body).is_success)

        wait_for(lambda: gives(server, "orphaned", 1) and gives(server, "unannounced", 2))
        assert server.api.get(f"jobs/{orphaned}/").json()["attempts"] == 2
        kill(server)


def test_a_child_that_never_lets_go_of_the_gil_still_ends_with_its_parent():
    script = """
import itertools, os
from inference.process.parent_watch import die_with_parent
die_with_parent()
max(itertools.chain(map(os.write, [1], [b"!"]), itertools.repeat(0)))
"""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", script], stdin=pipe, stdout=pipe) as process:
        try:
            assert process.stdout.read(1)
            before = psutil.Process(process.pid).cpu_times().user
            wait_for(lambda: psutil.Process(process.pid).cpu_times().user > before + 0.05)
            process.stdin.close()  # As the system does for a parent that dies.
            assert process.wait(30) < 0
        finally:
            process.kill()
