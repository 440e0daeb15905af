"""What the commands do is tested through --url. `test_local.py` covers what differs without it."""

import json
import sqlite3
from contextlib import closing

import pytest
from click.shell_completion import ShellComplete
from PIL import Image

from tests import classifiers, models, task_models
from tests.cli.calling import data, ok, refusal, remote, rows
from tests.quality.test_serving import swapped, traffic
from tests.server import KEY, free_port, wait_for
from vinoteca.cli import main

pytestmark = pytest.mark.full

ZEROS = [[0, 0, 0, 0]]


def adder(tmp_path, amount):
    return models.save(models.adder(amount), tmp_path)


def key_for(server, *scopes, **fields):
    body = {"name": "commands", "scopes": scopes, **fields}
    return server.log_in().post("/api/keys/", json=body).json()["key"]


def words(*arguments, start=""):
    shell = ShellComplete(main, {}, "vinoteca", "_VINOTECA_COMPLETE")
    return [each.value for each in shell.get_completions(list(arguments), start)]


def test_a_release_from_upload_to_deletion(server, name, tmp_path):
    about = "--tag", f"git_sha={name}", "--metric", "top1=0.5", "--note", "[b]First[/b]\ntry"
    assert data(server, "add", name, *adder(tmp_path, 1), *about, "--wait")["version"] == 1
    assert "no other live version" in refusal(server, "promote", name, 1, "--canary", 10)
    assert ok(server, "set", name, "require_promotion=True") == "require_promotion is now true.\n"
    assert "It is not live" in remote(server, "add", name, *adder(tmp_path, 2), "--wait").stderr

    assert "90% v1, 10% v2" in ok(server, "promote", name, 2, "--canary", "10%")
    assert data(server, "promote", name, "v2")["versions"] == {"2": 100}
    assert server.predict(name, ZEROS) == [2] * 4
    assert data(server, "rollback", name)["versions"] == {"1": 90, "2": 10}
    ok(server, "rollback", name)
    assert server.predict(name, ZEROS) == [1] * 4
    ok(server, "promote", name, 2, "--alias", "next")
    assert data(server, "run", f"{name}@next", json.dumps(ZEROS)) == {"predictions": [[2] * 4]}
    assert "takes tensors" in refusal(server, "run", name, "hello")

    shown = rows(ok(server, "show", name))
    for row in (["live", "v1"], ["next", "v2"], ["require_promotion", "true"], ["top1", "0.5"]):
        assert row in shown
    assert ["notes", "[b]First[/b]"] in shown and ["x", "FP32", "[-1,", "4]"] in shown
    assert [each["version"] for each in data(server, "show", name)["versions"]] == [2, 1]
    ok(server, "annotate", name, 1, "--tag", "team=wine", "--metric", "top1=")
    (found,) = data(server, "list", "--tag", f"git_sha={name}", "--tag", "team")
    assert (found["version"], found["metrics"], found["notes"]) == (1, {}, "[b]First[/b]\ntry")
    assert f"of {name} v2: succeeded" in ok(server, "logs", name, 2)
    wait_for(lambda: f"{name} v1" in ok(server, "logs", name, "--requests"), pause=0.2)
    assert data(server, "status", name, key=key_for(server, "read", models=[name]))["ok"]
    where = "--url", server.url, "--api_key", KEY
    assert words("show", *where, start=name[:-2]) == [name]
    assert words("promote", *where, name) == ["2", "1"]

    assert "give --yes" in refusal(server, "rm", name, code=2)
    assert "The alias 'next' uses version 2" in refusal(server, "rm", name, 2, "--yes")
    ok(server, "rm", name, "--alias", "next", "--yes")
    ok(server, "rm", name, 2, "--yes")
    assert ok(server, "rm", name, "--yes") == f"Deleted '{name}' and its 1 version.\n"
    assert server.api.get(f"models/{name}/").status_code == 404


def test_an_mlflow_folder_brings_its_run_and_the_command_line_wins(server, name, tmp_path):
    models.linear_onnx(tmp_path / "model.onnx")
    (tmp_path / "MLmodel").write_text("flavors:\n  onnx:\n    data: model.onnx\nrun_id: 7b1c\n")
    ok(server, "add", name, tmp_path, "--tag", "team=wine")
    assert data(server, "show", name, 1)["tags"] == {"mlflow.run_id": "7b1c", "team": "wine"}
    ok(server, "add", name, tmp_path, "--tag", "mlflow.run_id=mine")
    assert data(server, "show", name, 1)["tags"]["mlflow.run_id"] == "mine"


def test_settings_that_fail_their_check_fail_the_command(server, name, tmp_path):
    server.serve(name, adder(tmp_path, 1))
    assert "max_batch_size: " in refusal(server, "set", name, "max_batch_size=many")
    assert "keeps its last good settings" in refusal(server, "set", name, "shape.nothing=(1,4)")
    report = remote(server, "status", name, "--json")
    assert (report.exit_code, json.loads(report.stdout)["ok"]) == (1, False)
    ok(server, "set", name, "description=Still broken")
    assert data(server, "set", name, "shape=", "max_batch_size=4")["error"] == ""


def test_a_gate_decides_the_exit_code_of_an_evaluation_and_a_promotion(server, name, tmp_path):
    server.serve(name, classifiers.letters(tmp_path / "1"))
    (table := tmp_path / "golden.csv").write_text("text,label\na a b,0\nb,1\n")
    assert "no test set" in refusal(server, "evaluate", name)
    found = data(server, "evaluate", name, "--file", table, "--min_accuracy", 1)
    assert (found["test_set"], found["accuracy"], found["passed"]) == ("golden", 1, True)

    ok(server, "set", name, "gate.test_set=golden", "gate.min_accuracy=0.9")
    ok(server, "add", name, swapped(tmp_path / "2"))
    assert "Give --reason" in refusal(server, "promote", name, 2)
    assert "Its accuracy is 0.0%, below 90.0%" in refusal(server, "evaluate", name)
    ok(server, "promote", name, 2, "--reason", "The labels were wrong.")
    assert rows(ok(server, "run", name, "a a"))[1][1] == "b"


def test_a_rollout_succeeds_only_if_the_version_ends_up_live(server, name, tmp_path):
    server.serve(name, classifiers.letters(tmp_path / "1"))
    server.change(name, require_promotion=True)
    server.add(name, swapped(tmp_path / "2"))
    server.add(name, classifiers.letters(tmp_path / "3", note="retrained"))
    quick = "--rollout", "--steps", "100", "--step_seconds", 1, "--min_requests", 5
    quick += "--max_p95_ratio", 100

    assert "was stopped" in refusal(server, "promote", name, 3, *quick, "--timeout", 0)
    ok(server, "promote", name, 3, *quick, "--no_wait")
    assert data(server, "rollback", name)["versions"] == {"1": 100}
    with traffic(lambda: server.http.post(f"/v1/tasks/{name}", json={"inputs": "a"})):
        assert "was rolled back. It agreed" in refusal(server, "promote", name, 2, *quick)
        assert data(server, "promote", name, 3, *quick)["state"] == "promoted"


def test_a_photo_gets_its_labels_also_with_a_key_that_can_only_infer(server, name, tmp_path):
    server.serve(name, classifiers.colours(tmp_path / "model"))
    Image.new("RGB", (20, 10), "blue").save(photo := tmp_path / "Photo.PNG")
    assert [row[1] for row in rows(ok(server, "run", name, photo, "-p", "top_k=1"))] == [
        "LABEL",
        "blue",
    ]
    piped = data(server, "run", name, input=photo.read_bytes(), key=key_for(server, "infer"))
    assert piped[0]["label"] == "blue"


def test_a_question_is_answered_from_a_file(server, name, tmp_path):
    server.serve(name, task_models.reader(tmp_path / "model"))
    (context := tmp_path / "context.txt").write_text("a s b e c")
    assert ok(server, "run", name, "q", context) == "s b e\n"
    assert "Give a question, and then" in refusal(server, "run", name, "q", code=2)


@pytest.mark.parametrize("command", ["show", "rm", "rollback", "logs", "status", "evaluate"])
def test_a_failure_is_json_too(server, command):
    done = remote(server, command, "no-such-model", "--json")
    error = {"error": "There is no model named 'no-such-model'.", "code": "not_found"}
    assert (done.exit_code, json.loads(done.stdout)) == (1, error)


def test_a_wrong_address_or_scope_is_named(server):
    assert "Cannot reach" in refusal(server, "list", "--url", f"127.0.0.1:{free_port()}")
    assert "--url is empty" in refusal(server, "list", "--url", "", code=2)
    assert "needs an API key" in refusal(server, "list", key="")
    assert "this request needs" in refusal(server, "list", key=key_for(server, "infer"))
    assert "A key cannot see or make keys" in refusal(
        server, "keys", "create", "k", "--scope", "read"
    )


def test_a_folder_beside_the_variable_is_never_a_silent_choice(server, tmp_path):
    done = remote(server, "list", "--data_dir", tmp_path)
    assert (done.exit_code, "--data_dir is not used" in done.stderr) == (0, True)
    assert "VINOTECA_URL is set" in refusal(server, "rm", "m", "-y", "--data_dir", tmp_path, code=2)


def test_a_change_is_done_only_once_every_replica_has_read_it(server, name):
    server.api.post("models/", json={"name": name}).raise_for_status()
    limited = key_for(server, "manage", models=[name])
    with closing(
        sqlite3.connect(server.data_dir / "registry.sqlite3", 60, isolation_level=None)
    ) as db:
        db.execute(
            "INSERT INTO registry_replica (name, devices, seen_at, stopped, revision, servables, "
            "memory_budget) VALUES ('stuck', '{}', '2999-01-01 00:00:00', 0, 0, '[]', 0)"
        )
        try:
            late = refusal(server, "set", name, "nireq=1", "--timeout", 1, key=limited)
            assert "has not read it" in late
        finally:
            db.execute("DELETE FROM registry_replica WHERE name = 'stuck'")
    ok(server, "set", name, "nireq=2", key=limited)


def test_an_error_does_not_control_the_terminal(server, name):
    assert "\\x1b]0;x\\x07" in refusal(server, "run", name, "a", "-o", "\x1b]0;x\x07/a.wav", code=2)


def test_a_shell_completes_settings_and_is_silent_on_a_failure(server):
    assert words("set", "m", start="require") == ["require_promotion="]
    assert words("show", "--url", server.url, "--api_key", "wrong") == []
