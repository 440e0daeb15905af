"""Gates, the log and rollouts on a running server."""

import shutil
import threading
from contextlib import contextmanager

import numpy as np
import pytest

from tests import classifiers, models
from tests.quality import files
from tests.server import KEY, Server, run, tensor, wait_for

X = tensor("x", [[1, 2, 3, 4]])
QUICK = {"steps": [50], "step_seconds": 0, "min_requests": 10}


def swapped(folder):
    return classifiers.letters(folder, ("b", "a"))


def ended(server, route):
    return wait_for(
        lambda: (b := server.api.get(route).json())["state"] not in ("queued", "running") and b
    )


@contextmanager
def traffic(call):
    """Yields the replies."""
    stop, replies = threading.Event(), []

    def loop():
        while not stop.wait(0.02):
            replies.append(call())

    (thread := threading.Thread(target=loop)).start()
    try:
        yield replies
    finally:
        stop.set()
        thread.join()


def test_a_version_with_swapped_labels_is_held_by_its_gate(server, name, tmp_path):
    server.serve(name, classifiers.letters(tmp_path / "1"))
    (table := tmp_path / "set.csv").write_text("text;label\na a b;0\nb;1\n")
    assert files.send(server, name, table).json()["labelled"] == 2
    server.change(name, gate={"test_set": "golden", "min_accuracy": 0.9})

    held = run(
        "add", name, swapped(tmp_path / "2"), "--wait", "--url", server.url, VINOTECA_API_KEY=KEY
    )
    assert held.returncode == 1 and "Version 2 is held. Its accuracy is 0.0%" in held.stderr
    version = server.api.get(f"models/{name}/versions/2/").json()
    assert (version["state"], version["status"]) == ("ready", "held")
    # Until the replica has polled, it says that the version is being evaluated.
    wait_for(lambda: server.http.get(f"/v2/models/{name}/versions/2").status_code == 404)
    (listed,) = server.api.get("evaluations/", params={"model": name, "version": 2}).json()[
        "results"
    ]
    found = server.api.get(f"evaluations/{listed['id']}/").json()
    assert [found[key] for key in ("accuracy", "baseline_accuracy", "agreement")] == [0, 1, 0]
    shown = [(each["input"], each["before"][0], each["after"][0]) for each in found["differences"]]
    assert shown == [("a a b", "a", "b"), ("b", "b", "a")]


@pytest.mark.full
def test_an_upload_that_gives_only_nan_is_held_unless_the_live_version_does_too(
    server, name, tmp_path
):
    def root(shift):  # Invented inputs are below 1.
        model = models.unary(lambda x: models.ops.sqrt(models.ops.subtract(x, np.float32(shift))))
        return server.add(name, models.save(model, tmp_path))

    assert root(2)["serving"] and root(3)["serving"] and root(0)["serving"]
    assert "only NaN for 'y'" in root(4)["detail"]
    assert server.predict(name, [[4] * 4]) == [2] * 4


@pytest.mark.full
def test_a_captured_request_is_found_replayed_and_kept(server, name, tmp_path):
    server.serve(name, models.save(models.adder(1), tmp_path))

    def logged(request_id, *inputs):
        server.infer(name, *inputs, headers={"x-request-id": f"{name}-{request_id}"})
        query = {"request_id": f"{name}-{request_id}"}
        return wait_for(lambda: server.api.get("requests/", params=query).json()["results"])[0]

    plain, failed = logged("plain", X), logged("failed", tensor("z", [1]))
    assert [plain[key] for key in ("model", "version", "status", "request")] == [name, 1, 200, None]
    assert failed["status"] == 400 and "'z'" in failed["error"]
    assert (
        "not kept" in server.api.post(f"requests/{plain['id']}/replay/", json={"version": 1}).text
    )

    server.change(name, capture_percent=100, require_promotion=True)
    server.add(name, models.save(models.adder(2), tmp_path))
    entry = logged("captured", X)
    assert entry["request"]["inputs"][0]["data"] == [1, 2, 3, 4]
    assert entry["response"]["outputs"][0]["data"] == [2, 3, 4, 5]
    replay = server.api.post(f"requests/{entry['id']}/replay/", json={"version": 2}).json()
    (difference,) = ended(server, f"evaluations/{replay['id']}/")["differences"]
    assert (difference["before"], difference["after"]) == ("y: [2, 3, 4, 5]", "y: [3, 4, 5, 6]")

    kept = {"test_set": "kept", "expected": [3, 4, 5, 6]}
    server.api.post(f"requests/{entry['id']}/keep/", json=kept).raise_for_status()
    order = {"model": name, "version": 2, "test_set": "kept"}
    found = ended(
        server, f"evaluations/{server.api.post('evaluations/', json=order).json()['id']}/"
    )
    assert (found["accuracy"], found["baseline_accuracy"]) == (1, 0)

    key = (
        server.log_in().post("/api/keys/", json={"name": name, "scopes": ["publish"]}).json()["key"]
    )
    for route, private in [
        (f"requests/{entry['id']}/", ["request", "response", "error"]),
        (f"evaluations/{replay['id']}/", ["differences"]),
    ]:
        seen = server.api.get(route, headers={"authorization": f"Bearer {key}"}).json()
        assert {seen[each] for each in private} == {None}


@pytest.mark.full
def test_rollouts_refuse_a_wrong_version_and_carry_a_right_one_through_a_restart(tmp_path):
    def classify(server):
        return server.http.post("/v1/classify", json={"model": "m", "texts": "a a b", "top_k": 1})

    def start(server, folder):
        number = server.add("m", folder)["version"]
        reply = server.api.post("rollouts/", json={"model": "m", "version": number, **QUICK})
        return f"rollouts/{reply.raise_for_status().json()['id']}/"

    with Server(tmp_path / "data") as server:
        server.serve("m", classifiers.letters(tmp_path / "1"))
        server.change("m", require_promotion=True)
        files.send(server, "m", files.lines(tmp_path / "a.jsonl", {"request": {"texts": "a"}}))
        with traffic(lambda: classify(server)) as replies:
            wrong = ended(server, start(server, swapped(tmp_path / "2")))
            assert wrong["state"] == "rolled_back" and "on 0.0% of" in wrong["reason"]
            right = start(server, classifiers.letters(tmp_path / "3", note="retrained"))
            wait_for(lambda: server.api.get(right).json()["percent"])
        assert {reply.json()["data"][0]["labels"][0]["label"] for reply in replies} == {"a"}

    for command in ("backup", "restore"):
        assert run(command, tmp_path / "b.zip", "--data_dir", tmp_path / "data").returncode == 0
        if command == "backup":
            shutil.rmtree(tmp_path / "data")
    with Server(tmp_path / "data") as server, traffic(lambda: classify(server)):
        assert ended(server, right)["state"] == "promoted"
        assert server.api.get("models/m/").json()["live"] == {"3": 100}
        order = {"model": "m", "version": 2, "test_set": "golden"}
        started = server.api.post("evaluations/", json=order).json()
        assert ended(server, f"evaluations/{started['id']}/")["agreement"] == 0
