"""Triton's extensions, through its own clients."""

from contextlib import closing

import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException

from tests import models
from tests.ovms.files import put, write
from tests.server import KEY, Server, wait_for

pytestmark = pytest.mark.xdist_group("triton-extensions")

MANAGE = {"authorization": f"Bearer {KEY}"}
PROXIED = {"x-forwarded-for": "192.0.2.1"}  # Loopback then vouches for nobody.
FILED = {"name": "filed", "base_path": "filed"}
_GRPC_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "FAILED_PRECONDITION": 412,
    "INTERNAL": 500,
    "UNIMPLEMENTED": 501,
}


class Client:
    """Either client, with gRPC's answers as plain data."""

    def __init__(self, module, address):
        self.module, self.triton = module, module.InferenceServerClient(address)
        self._plain = {"as_json": True} if module is tritonclient.grpc else {}

    def ask(self, method, *arguments, **options):
        return getattr(self.triton, method)(*arguments, **options, **self._plain)

    def index(self, **options):
        reply = self.ask("get_model_repository_index", **options)
        return reply.get("models", []) if self._plain else reply

    def entries(self, model):
        return [each for each in self.index() if each["name"] == model]

    def classify(self, model, rows, count):
        x = self.module.InferInput("x", np.shape(rows), "FP32")
        x.set_data_from_numpy(np.float32(rows))
        y = self.module.InferRequestedOutput("y", class_count=count)
        return self.triton.infer(model, [x], outputs=[y]).as_numpy("y").tolist()


def outcome(call, *arguments, **options):
    """The status, as HTTP has it, and the error's text."""
    try:
        call(*arguments, **options)
    except InferenceServerException as error:
        status = error.status().removeprefix("StatusCode.")
        return _GRPC_STATUSES.get(status) or int(status), error.message()
    return 200, ""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("triton")


@pytest.fixture(scope="module")
def triton_server(root):
    put(root / "filed" / "1", models.adder(0))
    (root / "filed" / "1" / "labels.txt").write_text("red\nwhite\nrosé\norange\n", "utf-8")
    flags = "--config_path", write(root, FILED), "--file_system_poll_wait_seconds", 0
    with Server(root / "data", *flags, grpc=True) as server:
        server.serve("team/plain", models.save(models.adder(1), root))
        yield server


@pytest.fixture(scope="module")
def keys(triton_server):
    wanted = {scope: {"scopes": [scope]} for scope in ("read", "infer", "publish", "manage")}
    wanted["limited"] = {"scopes": ["manage"], "models": ["filed"]}
    headers = {"nobody": {}}
    with closing(triton_server.log_in()) as admin:
        for who, fields in wanted.items():
            key = admin.post("/api/keys/", json={"name": who, **fields}).json()["key"]
            headers[who] = {"authorization": f"Bearer {key}"}
    wait_for(lambda: triton_server.http.get("/v2", headers=headers[who] | PROXIED).is_success)
    return headers


@pytest.fixture(params=["http", "grpc"])
def client(request, triton_server):
    if request.param == "http":
        one = Client(tritonclient.http, f"127.0.0.1:{triton_server.port}")
    else:
        one = Client(tritonclient.grpc, triton_server.grpc_address)
    with one.triton:
        yield one


def test_the_server_lists_its_extensions(client):
    listed = set(client.ask("get_server_metadata")["extensions"])
    assert listed >= {"classification", "model_configuration", "model_repository", "statistics"}


def test_the_configuration_describes_the_model(client):
    reply = client.ask("get_model_config", "team/plain", "1")
    config = reply.get("config", reply)
    assert (config["name"], config["max_batch_size"]) == ("team/plain", 32)
    (x,) = config["input"]
    assert (x["name"], x["data_type"], list(map(int, x["dims"]))) == ("x", "TYPE_FP32", [4])
    assert "dynamic_batching" in config


def test_statistics_follow_the_requests(client):
    def counts():
        (stats,) = client.ask("get_inference_statistics", "team/plain")["model_stats"]
        success = stats["inference_stats"]["success"]
        return np.int64([stats.get("execution_count", 0), success.get("count", 0)])

    before = counts()
    for _ in range(3):
        client.classify("team/plain", [[0, 0, 0, 0]], 0)
    assert (counts() - before).tolist() == [3, 3]


def test_classes_have_labels_where_the_model_has_a_file_of_them(client):
    rows = [[0.5, -1, 3, 0], [9, 8, 7, 6]]
    assert client.classify("filed", rows, 2) == [
        ["3.000000:2:rosé".encode(), b"0.500000:0:red"],
        [b"9.000000:0:red", b"8.000000:1:white"],
    ]
    assert client.classify("team/plain", rows, 1) == [[b"4.000000:2"], [b"10.000000:0"]]
    assert outcome(client.classify, "filed", rows, -1)[0] == 400


def test_a_model_is_unloaded_and_loaded_again(client, triton_server):
    name = "team/plain"
    client.triton.unload_model(name, headers=MANAGE)
    assert not client.triton.is_model_ready(name)
    reason = f"Model '{name}' is disabled."
    assert client.entries(name) == [
        {"name": name, "version": "1", "state": "UNAVAILABLE", "reason": reason}
    ]
    ready = triton_server.http.post("/v2/repository/index", json={"ready": True}).json()
    assert {"filed", name} & {each["name"] for each in ready} == {"filed"}

    client.triton.load_model(name, headers=MANAGE)
    assert client.classify(name, [[1, 2, 3, 4]], 0) == [[2, 3, 4, 5]]
    assert client.entries(name) == [{"name": name, "version": "1", "state": "READY"}]
    entry = triton_server.api.get("history/").json()["results"][0]
    assert (entry["by"], entry["subject"]) == ("key 'VINOTECA_API_KEY'", name)


def test_a_load_waits_for_the_check_and_loads_what_waits_for_demand(triton_server, root):
    triton_server.api.post("models/", json={"name": "lazy", "load_on_demand": True})
    triton_server.upload("lazy", models.save(models.adder(1), root)).raise_for_status()
    assert triton_server.http.post("/v2/repository/models/lazy/load", headers=MANAGE).is_success
    assert triton_server.metric("vinoteca_model_replicas", name="lazy") == 1


@pytest.mark.full
def test_a_load_that_waits_does_not_keep_the_server_from_stopping(tmp_path):
    with Server(tmp_path / "data", "--no_worker", grpc=True) as server:
        server.upload("late", models.save(models.adder(1), tmp_path)).raise_for_status()
        with (
            tritonclient.grpc.InferenceServerClient(server.grpc_address) as client,
            pytest.raises(InferenceServerException, match="DEADLINE_EXCEEDED"),
        ):
            client.load_model("late", headers=MANAGE, client_timeout=1)
        server.process.terminate()
        server.process.wait(30)


def test_a_load_says_why_the_model_does_not_serve(client, triton_server, name, root):
    load = client.triton.load_model
    assert outcome(load, name, headers=MANAGE)[0] == 404
    triton_server.api.post("models/", json={"name": name}).raise_for_status()
    assert outcome(load, name, headers=MANAGE) == (
        500,
        f"Model '{name}' does not serve. Model '{name}' has no versions yet.",
    )
    assert [each["state"] for each in client.entries(name)] == ["UNAVAILABLE"]


def test_a_load_checks_a_failed_model_again(triton_server, root):
    triton_server.api.post("models/", json={"name": "misshapen", "shape": {"z": "(1,4)"}})
    version = triton_server.add("misshapen", models.save(models.adder(1), root))
    jobs = triton_server.api.get("jobs/").json()["count"]
    reply = triton_server.http.post("/v2/repository/models/misshapen/load", headers=MANAGE).json()
    assert reply["code"] == "load_failed"
    assert reply["error"].endswith(f"failed its check: {version['error']}")
    assert triton_server.api.get("jobs/").json()["count"] == jobs + 1


def test_a_load_takes_neither_settings_nor_files(client):
    for given in ({"config": "{}"}, {"files": {"file:1/model.onnx": b"graph"}}):
        status, text = outcome(client.triton.load_model, "team/plain", headers=MANAGE, **given)
        assert (status, "/api/models/" in text) == (400, True)


def test_the_config_file_decides_about_its_models(triton_server, root, keys):
    with tritonclient.grpc.InferenceServerClient(triton_server.grpc_address) as triton:
        write(root, FILED, {"name": "later", "base_path": "filed"})
        triton.load_model("filed", headers=keys["limited"])
        assert not triton.is_model_ready("later")
        triton.load_model("later", headers=MANAGE)
        assert triton.is_model_ready("later")
        assert outcome(triton.unload_model, "later", headers=MANAGE) == (
            412,
            "'later' belongs to the config file. To unload it, remove its entry.",
        )
        write(root, FILED)
        status, text = outcome(triton.load_model, "later", headers=MANAGE)
        assert (status, "no longer in the config file" in text) == (412, True)
        triton.unload_model("later", headers=MANAGE)


@pytest.mark.parametrize(
    ("method", "extra", "statuses"),
    [
        # nobody, read, infer, publish, manage, and manage for other models
        ("get_model_config", PROXIED, [401, 200, 200, 200, 200, 403]),
        ("get_inference_statistics", PROXIED, [401, 200, 403, 200, 200, 403]),
        ("unload_model", {}, [401, 403, 403, 403, 200, 403]),
        ("load_model", {}, [401, 403, 403, 403, 200, 403]),
    ],
)
def test_each_call_needs_its_scope(client, keys, method, extra, statuses):
    call = getattr(client.triton, method)
    found = [outcome(call, "team/plain", headers=key | extra)[0] for key in keys.values()]
    client.triton.load_model("team/plain", headers=MANAGE)
    assert found == statuses


def test_lists_show_a_key_only_its_models(client, keys):
    assert outcome(client.index, headers=PROXIED)[0] == 401
    assert {each["name"] for each in client.index(headers=keys["infer"])} >= {"filed", "team/plain"}
    assert [each["name"] for each in client.index(headers=keys["limited"])] == ["filed"]
    stats = client.ask("get_inference_statistics", headers=keys["limited"])["model_stats"]
    assert [each["name"] for each in stats] == ["filed"]


@pytest.mark.parametrize(
    ("method", "arguments", "extension"),
    [
        ("get_system_shared_memory_status", (), "system shared memory"),
        ("register_system_shared_memory", ("region", "/key", 8), "system shared memory"),
        ("unregister_cuda_shared_memory", (), "CUDA shared memory"),
        ("get_trace_settings", (), "trace"),
        ("get_trace_settings", ("team/plain",), "trace"),
        ("update_log_settings", ({"log_info": True},), "logging"),
    ],
)
def test_what_is_not_offered_is_refused_by_name(client, method, arguments, extension):
    status, text = outcome(getattr(client.triton, method), *arguments)
    assert (status, f"Triton's {extension} extension" in text) == (501, True)
