from tests import models
from tests.server import tensor, wait_for

ZEROS = [[0, 0, 0, 0]]


def test_an_on_demand_model_is_loaded_by_a_request_counted_and_unloaded(server, name, tmp_path):
    settings = {"load_on_demand": True, "idle_unload_seconds": 0}
    version = server.serve(name, models.save(models.adder(1), tmp_path), **settings)
    assert (version["status"], version["devices"]) == ("standby", [])
    assert server.http.get(f"/v2/models/{name}/ready").status_code == 200
    assert server.http.get(f"/v2/models/{name}").json()["versions"] == ["1"]
    assert server.metric("vinoteca_model_replicas", name=name) == 0

    assert [server.predict(name, ZEROS) for _ in range(3)] == [[1] * 4] * 3
    assert server.infer(name, tensor("z", ZEROS)).status_code == 400
    assert server.infer(f"{name}-not", tensor("x", ZEROS)).status_code == 404
    labels = {"name": name, "version": "1"}
    assert server.metric("vinoteca_model_replicas", device="CPU", **labels) == 1
    assert server.metric("ovms_requests_success", api="KServe", method="ModelInfer", **labels) == 3
    assert server.metric("ovms_requests_fail", **labels) == 1
    assert server.metric("ovms_request_time_us_bucket", le="+Inf", **labels) == 3
    assert f"{name}-not" not in server.http.get("/metrics").text
    (loaded,) = wait_for(lambda: [s for s in server.servables(name) if s["state"] == "serving"])
    assert (loaded["device"], loaded["from_cache"]) == ("CPU", True)

    server.change(name, idle_unload_seconds=1)
    wait_for(lambda: server.api.get(f"models/{name}/").json()["status"] == "standby")
    assert server.predict(name, ZEROS) == [1] * 4


def test_metrics_are_guarded_like_inference(server):
    foreign = {"Host": "models.example.com"}
    assert server.http.get("/metrics", headers=foreign).status_code == 401
    assert server.api.get(f"{server.url}/metrics", headers=foreign).status_code == 200
