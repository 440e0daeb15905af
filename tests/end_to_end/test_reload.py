import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests import models
from tests.server import tensor, wait_for

ZEROS = [[0, 0, 0, 0]]


@pytest.fixture
def adder(tmp_path):
    return lambda *arguments: models.save(models.adder(*arguments), tmp_path)


def test_versions_are_replaced_under_load_without_a_wrong_or_failed_reply(server, name, adder):
    server.serve(name, adder(1000))
    done, seen = threading.Event(), set()

    def call(client_number):
        with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client:
            for count in itertools.takewhile(lambda _: not done.is_set(), range(200_000)):
                rows = [[client_number, count % 100, row, 0] for row in range(1 + count % 3)]
                reply = client.post(
                    f"/v2/models/{name}/infer", json={"inputs": [tensor("x", rows)]}
                )
                assert reply.status_code == 200, reply.text
                version = int(reply.json()["model_version"])
                expected = [value + 1000 * version for row in rows for value in row]
                assert reply.json()["outputs"][0]["data"] == expected
                seen.add(version)

    with ThreadPoolExecutor(6) as clients:
        calls = [clients.submit(call, number) for number in range(6)]
        try:
            wait_for(lambda: seen)
            for version in (2, 3, 4, 5):
                server.serve(name, adder(1000 * version))
                wait_for(lambda: version in seen or any(c.done() for c in calls))  # noqa: B023
            server.change(name, nireq=2)
        finally:
            done.set()
        for finished in calls:
            finished.result()
    assert seen == {1, 2, 3, 4, 5}


def test_settings_take_effect_with_no_restart(server, name, adder):
    server.serve(name, adder(1, [1, 2, 1, 3]))
    assert not server.api.get(f"models/{name}/versions/1/").json()["batchable"]

    settings = {"batch_size": -1, "layout": "NHWC:NCHW", "nireq": 2, "target_device": "AUTO:CPU"}
    model = server.change(name, plugin_config={"PERFORMANCE_HINT": "THROUGHPUT"}, **settings)
    assert (model["status"], model["error"]) == ("serving", "")
    assert server.http.get(f"/v2/models/{name}").json()["inputs"][0]["shape"] == [-1, 1, 3, 2]
    assert server.predict(name, [[[[0, 10], [1, 11], [2, 12]]]] * 2) == [1, 2, 3, 11, 12, 13] * 2
    assert server.api.get(f"models/{name}/versions/1/").json()["batchable"]


def test_a_bad_edit_keeps_the_old_settings_serving_and_says_why(server, name, adder):
    server.serve(name, adder(1))
    model = server.change(name, target_device="GPU.57")
    assert (model["status"], model["serving"]) == ("serving", [1])
    assert "keeps its last good settings. No worker has GPU.57" in model["error"]
    assert server.predict(name, ZEROS) == [1] * 4
    assert "No worker has GPU.57" in server.log_in().get("/admin/registry/model/").text

    assert server.change(name, target_device="CPU")["error"] == ""


def test_mending_the_settings_retries_the_upload_that_they_failed(server, name, adder):
    assert "has no rank" in server.add(name, adder(1, "..."))["error"]
    assert server.change(name, shape="(-1,4)")["serving"] == [1]


def test_a_file_that_crashes_openvino_fails_its_own_job_only(server, name, adder, tmp_path):
    server.serve(name, adder(1))
    worker = server.descendants()[0]
    version = server.add(name, models.save(models.crasher(), tmp_path))
    assert version["state"] == "failed"
    assert "OpenVINO crashed" in version["error"] and "while compiling for CPU" in version["error"]

    assert server.predict(name, ZEROS) == [1] * 4
    route = f"/v2/models/{name}/versions/2"
    wait_for(lambda: "OpenVINO crashed" in server.http.get(route).text)
    assert server.http.get(route).status_code == 404
    assert server.serve(name, adder(3))["version"] == 3
    assert worker.is_running()


def test_the_policy_and_the_enabled_switch_decide_what_is_loaded(server, name, adder):
    def metadata(version=""):
        return server.http.get(f"/v2/models/{name}{version}")

    def await_report(*versions):
        """A report trails the replica, and one from before an unload would pass for the reload."""
        wait_for(lambda: server.api.get(f"models/{name}/").json()["serving"] == list(versions))

    server.serve(name, adder(1))
    server.serve(name, adder(2))
    await_report(2)
    assert metadata("/versions/1").status_code == 404
    assert (
        "ready, but the model's version policy (latest) leaves it unloaded"
        in (metadata("/versions/1").json()["error"])
    )

    assert server.change(name, model_version_policy={"all": {}})["serving"] == [1, 2]
    assert [server.predict(f"{name}{v}", ZEROS)[0] for v in ("/versions/1", "")] == [1, 2]

    server.change(name, model_version_policy={"specific": {"versions": [1]}})
    wait_for(lambda: metadata().json()["versions"] == ["1"])
    assert server.predict(name, ZEROS) == [1] * 4

    server.change(name, enabled=False)
    wait_for(lambda: "is disabled" in metadata().text)
    assert metadata("/ready").status_code == 404
    await_report()
    assert server.change(name, enabled=True)["serving"] == [1]
    assert server.predict(name, ZEROS) == [1] * 4

    assert server.api.delete(f"models/{name}/").status_code == 204
    wait_for(lambda: "no model named" in metadata().text)


def test_reload_runs_a_job_and_loads_the_model_anew(server, name, adder):
    server.serve(name, adder(1))
    (job,) = server.api.post(f"models/{name}/reload/").json()["jobs"]
    assert server.settled(f"models/{name}/")["status"] == "serving"
    job = server.api.get(f"jobs/{job}/").json()
    assert (job["state"], "Compiling for CPU" in job["log"]) == ("succeeded", True)
    assert server.log.count(f"Loaded '{name}' version 1") == 2
