"""Triton's model configuration and statistics, for the cases that need no registry."""

import time

import msgspec
import pytest
from tritonclient.grpc import service_pb2

from inference.dataplane.metrics.replica import ReplicaMetrics
from inference.protocols.kserve.statistics import model_statistics
from tests import models
from tests.protocols.replica import route, serving
from tests.server import tensor

X = tensor("x", [[1, 2, 3, 4]])


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    stock = {
        "rows": models.adder(1),
        "fixed": models.adder(1, [1, 4]),
        "ranged": models.adder(1, "[1..8,2..3]"),
        "vector": models.adder(1, [-1]),
        "pictures": models.adder(1, [-1, 3, 8, 8]),
        "texts": models.passthrough([-1, 1], "BYTES"),
    }
    routes = {name: route(name, folder, model) for name, model in stock.items()}
    routes["two"] = route("two", folder, models.adder(1), models.adder(2))
    routes["total"] = route("total", folder, models.accumulator(), stateful=True)
    with serving(routes) as one:
        yield one


@pytest.mark.parametrize(
    ("model", "largest", "given"),
    [
        ("rows", 32, ["TYPE_FP32", [4], "FORMAT_NONE"]),
        ("fixed", 0, ["TYPE_FP32", [1, 4], "FORMAT_NONE"]),
        ("ranged", 8, ["TYPE_FP32", [-1], "FORMAT_NONE"]),
        ("vector", 0, ["TYPE_FP32", [-1], "FORMAT_NONE"]),
        ("pictures", 32, ["TYPE_FP32", [3, 8, 8], "FORMAT_NCHW"]),
        ("texts", 32, ["TYPE_STRING", [1], "FORMAT_NONE"]),
        ("total", 0, ["TYPE_FP32", [1, 2], "FORMAT_NONE"]),
    ],
)
def test_dims_leave_out_the_batch_axis_where_there_is_one(replica, model, largest, given):
    config = replica.get(f"/v2/models/{model}/config").json()
    assert config["max_batch_size"] == largest
    assert [config["input"][0][key] for key in ("data_type", "dims", "format")] == given
    assert config["output"][0]["dims"] == given[1]
    message = service_pb2.ModelConfigResponse(config=config).config
    assert message.HasField("sequence_batching") == (model == "total")


def test_statistics_count_each_version_on_every_protocol(replica):
    before = time.time()
    replica.infer("two", X)
    replica.predict("two", instances=X["data"])
    replica.infer("two", tensor("x", [[1]]))
    replica.get("/v2/models/two")

    reply = replica.get("/v2/models/two/stats").json()
    idle, used = reply["model_stats"]
    assert [idle[key] for key in ("version", "inference_count", "last_inference")] == ["1", 0, 0]
    assert [used[key] for key in ("version", "inference_count", "execution_count")] == ["2", 2, 2]
    assert before - 1 < used["last_inference"] / 1000 < time.time() + 1
    stats = used["inference_stats"]
    assert [stats[key]["count"] for key in ("success", "fail", "queue")] == [2, 1, 2]
    assert stats["success"]["ns"] > stats["compute_infer"]["ns"] > 0
    (batches,) = used["batch_stats"]
    assert (batches["batch_size"], batches["compute_infer"]) == (1, stats["compute_infer"])
    assert service_pb2.ModelStatisticsResponse(**reply).model_stats[1].inference_count == 2
    assert replica.get("/v2/models/two/versions/1/stats").json()["model_stats"] == [idle]
    assert len(replica.get("/v2/models/stats").json()["model_stats"]) == 9


def test_statistics_add_up_the_replicas(replica):
    replica.infer("rows", X)
    posted = msgspec.json.decode(
        msgspec.json.encode(replica.plane.metrics.read()), type=ReplicaMetrics
    )
    (both,) = model_statistics([("rows", 1)], [posted, posted.counters_only()])
    assert both["execution_count"] == both["inference_stats"]["success"]["count"] == 2


@pytest.mark.parametrize("path", ["nothing", "rows/versions/2"])
@pytest.mark.parametrize("question", ["config", "stats"])
def test_what_does_not_serve_has_neither(replica, path, question):
    assert replica.get(f"/v2/models/{path}/{question}").json()["code"] == "model_not_found"


def test_a_model_named_stats_keeps_its_metadata(tmp_path):
    with serving({"stats": route("stats", tmp_path, models.adder(1))}) as one:
        assert one.get("/v2/models/stats").json()["name"] == "stats"


def test_without_a_registry_there_is_an_index_but_no_loading(replica):
    entry = {"name": "fixed", "version": "1", "state": "READY"}
    assert replica.post("/v2/repository/index").json()[0] == entry
    assert replica.post("/v2/repository/index", json={"ready": 1}).status_code == 400
    assert replica.get("/v2/repository/index").status_code == 405
    for action in ("load", "unload"):
        reply = replica.post(f"/v2/repository/models/fixed/{action}")
        assert (reply.status_code, reply.json()["code"]) == (501, "not_implemented")
