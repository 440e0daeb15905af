"""`--replicas`, `--strict_readiness` and `--memory_budget`, each on a server of its own."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil
import pytest

from inference.engine.runtime import ops
from tests import models
from tests.server import VINOTECA, Server, alive, run, tensor, wait_for

pytestmark = pytest.mark.full

ZEROS = [[0, 0, 0, 0]]
ANEW = httpx.Limits(max_keepalive_connections=0)


def replicas_of(server):
    return server.processes("replica")


def is_listening(process):
    return any(each.status == "LISTEN" for each in process.net_connections())


def call_anew(server, times):
    """Each call has a connection of its own, so that any replica may take it."""
    with httpx.Client(base_url=server.url, limits=ANEW, timeout=60, trust_env=False) as client:
        for _ in range(times):
            reply = client.post("/v2/models/m/infer", json={"inputs": [tensor("x", ZEROS)]})
            assert reply.json()["outputs"][0]["data"] == [1] * 4


def test_replicas_share_a_port_add_up_their_metrics_and_outlive_one_another(asgi_server, tmp_path):
    with Server(tmp_path / "data", "--server", asgi_server, "--replicas", 2) as server:
        wait_for(lambda: server.metric("vinoteca_replicas") == 2)
        server.serve("m", models.save(models.adder(1), tmp_path))
        wait_for(lambda: server.metric("vinoteca_model_replicas", name="m") == 2)
        wait_for(lambda: all(map(is_listening, replicas_of(server))))
        call_anew(server, 40)  # So many that neither can have answered them all.
        wait_for(lambda: server.metric("ovms_requests_success", name="m") == 40)
        second_server = run("serve", "--rest_port", server.port, "--replicas", 2)
        assert "Address already in use" in second_server.stderr

        versions = ("vinoteca_wanted_versions", "vinoteca_loaded_versions")
        assert [server.metric(each, name="m") for each in versions] == [2, 2]
        assert server.metric("vinoteca_workers", status="live") == 1

        server.api = httpx.Client(headers=server.api.headers, limits=ANEW, trust_env=False)
        (first := replicas_of(server)[0]).kill()
        wait_for(lambda: not first.is_running())  # Its socket closes with its last thread.
        call_anew(server, 8)
        wait_for(lambda: len(replicas_of(server)) == 2)
        call_anew(server, 30)  # While the new one starts.
        wait_for(lambda: server.metric("ovms_requests_success", name="m") == 78)

        children = server.descendants()
        # Linux may give a signal to any thread, and does if the process was suspended.
        os.kill(psutil.Process(server.process.pid).threads()[-1].id, signal.SIGTERM)
        assert server.process.wait(30) == 0
        assert not any(map(alive, children))
        assert "Traceback" not in server.log


def test_auto_starts_a_replica_for_each_core_and_they_end_with_a_killed_parent(tmp_path):
    cores = sorted(os.sched_getaffinity(0))[:2]
    program = ["taskset", "--cpu-list", ",".join(map(str, cores)), *VINOTECA]
    with Server(tmp_path, "--replicas", "auto", "--no_worker", program=program) as server:
        children = server.descendants()
        assert len(children) == 2
        server.process.kill()
        wait_for(lambda: not any(map(alive, children)))


def test_strict_readiness_holds_out_for_every_enabled_model(tmp_path):
    def ready():
        return server.http.get("/v2/health/ready")

    with Server(tmp_path / "data", "--strict_readiness") as server:
        server.serve("good", models.save(models.adder(1), tmp_path))
        server.serve("lazy", models.save(models.adder(1), tmp_path), load_on_demand=True)
        assert ready().status_code == 200
        server.add("bad", models.save(models.crasher(), tmp_path))
        wait_for(lambda: ready().status_code == 503)
        assert ready().json()["error"] == "Not every enabled model is serving: bad."
        assert server.http.get("/v2/health/live").status_code == 200
        server.change("bad", enabled=False)
        wait_for(lambda: ready().status_code == 200)


def test_a_swap_that_does_not_fit_says_so_and_can_unload_first_without_an_error(tmp_path):
    def heavy(amount):
        weights = np.full((4096, 4096), amount / 4096, np.float32)
        weights += np.eye(4096, dtype=np.float32) / 1000
        model = models.unary(lambda x: ops.matmul(x, weights, False, False), (1, 4096))
        return models.save(model, tmp_path)

    def answer():
        return round(server.predict("m", [[1] * 4096])[0])

    with Server(tmp_path / "data") as server:
        size = server.serve("m", heavy(1))["memory"]
    with Server(tmp_path / "data", "--memory_budget", int(size * 1.5)) as server:
        second = server.add("m", heavy(2))
        assert "so the two do not fit together. Set unload_first" in second["detail"]
        assert answer() == 1
        with ThreadPoolExecutor(1) as client:
            calling = client.submit(wait_for, lambda: answer() == 2)
            model = server.change("m", unload_first=True)
            calling.result()
        assert (model["serving"], model["error"]) == ([2], "")
