"""The commands on a data folder, each as a process of its own."""

import json
import os
import pty
import subprocess
from contextlib import closing, contextmanager, suppress

import pytest

from tests import language_models, models
from tests.hub import Hub
from tests.server import VINOTECA, _skip_migrations, environment, run, wait_for
from tests.text.conftest import SCRIPTS, TEMPLATE

pytestmark = pytest.mark.full


def ok(*arguments, **variables):
    done = run(*arguments, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def terminal(*arguments, **variables):
    """Yields a function that waits for a text, types a line, and returns what was shown."""
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shown = bytearray()

    def has_shown(text):
        with suppress(BlockingIOError):
            shown.extend(os.read(ours, 1 << 16))
        return text.encode() in shown

    def after(text, line):
        wait_for(lambda: has_shown(text))
        before = shown.decode()
        shown.clear()
        os.write(ours, f"{line}\n".encode())
        return before

    command = [*VINOTECA, *map(str, arguments)]
    with subprocess.Popen(command, env=environment(**variables), **streams) as process:
        try:
            yield after, process
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_keys_are_made_and_revoked_on_the_servers_machine(server, name):
    def status(key):
        return server.http.get(
            "/api/models/", headers={"Authorization": f"Bearer {key}"}
        ).status_code

    # These commands have no use for the variable.
    here = "--data_dir", server.data_dir
    key = ok("keys", "create", name[:90], "--scope", "read", *here, VINOTECA_URL=server.url).strip()

    def last_use():
        """A read is not recorded while another process writes, so it may take a second one."""
        assert status(key) == 200
        listed = json.loads(ok("keys", "list", "--json", *here))
        return next(each["last_used_at"] for each in listed if each["name"] == name[:90])

    wait_for(last_use)
    with terminal("keys", "revoke", name[:90], *here) as (after, process):
        after("[y/N]", "y")
        assert process.wait(60) == 0
    assert status(key) == 401
    history = server.log_in().get("/api/history/").json()["results"]
    assert {entry["by"] for entry in history if entry["subject"] == name[:90]} == {"command line"}


def test_the_name_of_the_command_line_gives_a_request_nothing(server):
    headers = {"Authorization": "Bearer command line", "Remote-User": "command line"}
    assert server.http.get("/api/keys/", headers=headers).status_code == 401
    assert server.http.get("/api/keys/?_force_auth_user=command+line").status_code == 401


def test_a_folder_with_no_server_checks_evaluates_and_runs(tmp_path):
    _skip_migrations(tmp_path / "data")
    here = {"VINOTECA_DATA_DIR": str(tmp_path / "data")}
    ok("add", "m", *models.save(models.adder(1), tmp_path), **here)
    late = run("add", "m", *models.save(models.adder(2), tmp_path), "--wait", "--timeout=0", **here)
    assert (late.returncode, "No worker is running. Waiting" in late.stderr) == (1, True), late
    ok("promote", "m", 1, **here)
    assert json.loads(ok("run", "m", "[[0, 0, 0, 0]]", **here)) == {"predictions": [[1] * 4]}

    request = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 4], "data": [0] * 4}]}
    (file := tmp_path / "set.jsonl").write_text(json.dumps({"request": request}))
    differs = run("evaluate", "m", "--file", file, "--min_agreement", 1, **here)
    assert (differs.returncode, "It agrees with the live" in differs.stderr) == (1, True), differs
    assert "is still" in run("evaluate", "m", "--timeout=0", **here).stderr
    broken = run("set", "m", "shape.nothing=(1,4)", **here)
    assert (broken.returncode, "version 1 fails with them" in broken.stderr) == (1, True), broken
    assert not list((tmp_path / "data/tmp").iterdir())

    typed = {"_VINOTECA_COMPLETE": "bash_complete", "COMP_WORDS": "vinoteca rm ", "COMP_CWORD": "2"}
    code = "from vinoteca.cli import main; main(prog_name='vinoteca')"
    words = subprocess.check_output([VINOTECA[0], "-c", code], env=environment(**here, **typed))
    assert words == b"plain,m\n"


def test_run_pulls_a_model_and_chats_with_no_server(tmp_path):
    (tmp_path / "hub").mkdir()
    language_models.parrot(tmp_path / "hub/tiny-F16.gguf", SCRIPTS, TEMPLATE)
    with closing(Hub()) as hub:
        hub.publish("team/parrot", tmp_path / "hub")
        variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home"), "HF_TOKEN": ""}
        command = "run", "team/parrot", "--data_dir", tmp_path / "data"
        with terminal(*command, **variables) as (after, process):
            assert "Pulling team/parrot" in after(">>> ", "[hello]")
            assert "Hello, world!" in after(">>> ", "/bye")
            assert process.wait(60) == 0
