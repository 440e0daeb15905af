"""/metrics over a real pool, with no server around it."""

import asyncio
import time
from contextlib import closing

import httpx
import numpy as np
import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from inference.dataplane.metrics.counters import Metrics
from inference.dataplane.metrics.replica import Disk, Health, RegistryCounts
from inference.dataplane.records import RequestRecord
from inference.engine.errors import NotReady
from inference.engine.lifecycle.pool import Pool
from inference.protocols.metrics.routes import render
from inference.protocols.metrics.shared import SharedMetrics
from inference.protocols.router import Router
from inference.replica.recorder import Recorder
from registry.contract.specs import Absence, Monitoring, Route, Snapshot
from registry.models import Traffic
from registry.ovms.metrics import NAMES
from tests import models
from tests.protocols.replica import services
from tests.server import wait_for

MODEL = {"name": "m", "version": "1"}
PREDICT = ("TensorFlowServing", "Predict", "m", 1, "REST")


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    settings = {"nireq": 2, "plugin_config": {"NUM_STREAMS": 1}}
    return models.spec(models.adder(1), tmp_path_factory.mktemp("m"), name="m", **settings)


@pytest.fixture
def pool(spec):
    with closing(Pool()) as pool:
        load(pool, spec)
        yield pool


def load(pool, spec):
    pool.apply(Snapshot(1, {"m": Route({1: spec})}))
    wait_for(lambda: [each.spec for each in pool.catalogue.servables()] == [spec])


def infer(pool, count, meanwhile=lambda: None):
    """The requests arrive together, and so make one batch."""

    async def ask():
        model = await pool.obtain("m")
        futures = [model.submit({"x": np.zeros((1, 4), np.float32)}) for _ in range(count)]
        meanwhile()
        await asyncio.sleep(0)  # The batch starts, and its end waits for the next turn of the loop.
        meanwhile()
        await asyncio.gather(*futures)

    asyncio.run(ask())


def record(api, method, name, version, interface, **fields):
    return RequestRecord(api, method, interface, name, None, None, version=version, **fields)


class Scrape:
    def __init__(self, *readings):
        families = text_string_to_metric_families(render(list(readings)).decode())
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, series, **labels):
        """The value of the one series that has exactly these labels."""
        (value,) = [
            sample.value
            for sample in self.samples
            if (sample.name.removesuffix("_total"), sample.labels) == (series, labels)
        ]
        return value


def test_a_loaded_model_has_its_series_at_zero(pool):
    scrape = Scrape(Metrics(pool).read())
    for family in ("ovms_requests_success", "ovms_requests_fail"):
        for api, method, model in [
            ("KServe", "ModelInfer", MODEL),
            ("KServe", "ModelMetadata", MODEL),
            ("KServe", "ModelReady", {"name": "m"}),
            ("TensorFlowServing", "Predict", MODEL),
            ("TensorFlowServing", "GetModelMetadata", MODEL),
            ("TensorFlowServing", "GetModelStatus", {"name": "m"}),
        ]:
            assert scrape(family, api=api, method=method, interface="REST", **model) == 0
    for family, labels in {
        "ovms_request_time_us": MODEL | {"interface": "REST"},
        "ovms_inference_time_us": MODEL,
        "ovms_wait_for_infer_req_time_us": MODEL,
    }.items():
        bounds = [s.labels["le"] for s in scrape.samples if s.name == f"{family}_bucket"]
        assert bounds == [*(str(int(10 * 1.8**power)) for power in range(33)), "+Inf"]
        assert scrape(f"{family}_sum", **labels) == scrape(f"{family}_count", **labels) == 0
    assert (scrape("ovms_streams", **MODEL), scrape("ovms_infer_req_queue_size", **MODEL)) == (1, 2)


def test_gauges_follow_requests_from_the_queue_to_their_slot(pool):
    metrics, seen = Metrics(pool), []

    def look():
        scrape = Scrape(metrics.read())
        seen.append(
            [scrape(f"ovms_{g}", **MODEL) for g in ("current_requests", "infer_req_active")]
        )

    infer(pool, 3, look)
    look()
    assert seen == [[3, 0], [3, 1], [0, 0]]


def test_what_the_slots_did_outlives_a_reload_and_an_unload(pool, spec):
    infer(pool, 3)
    load(pool, replace(spec, job=2))
    infer(pool, 1)
    pool.apply(Snapshot(2))
    wait_for(lambda: not list(pool.catalogue.servables()))
    scrape = Scrape(Metrics(pool).read())
    for family in ("ovms_inference_time_us", "ovms_wait_for_infer_req_time_us"):
        assert scrape(f"{family}_count", **MODEL) == 4
        assert scrape(f"{family}_sum", **MODEL) > 0
    sizes = [scrape("vinoteca_batch_size_bucket", le=le, **MODEL) for le in ("1", "2", "4")]
    assert (sizes, scrape("vinoteca_batch_size_sum", **MODEL)) == ([1, 1, 2], 4)


def test_only_inference_is_timed_and_charted(pool, db):
    metrics, labels = Metrics(pool), MODEL | {"interface": "REST"}
    metrics.finished(record(*PREDICT, started=time.monotonic() - 900))
    metrics.finished(record("KServe", "ModelMetadata", "m", 1, "REST"))
    metrics.finished(record("KServe", "ModelReady", "m", 0, "REST", status=503))
    scrape = Scrape(metrics.read())
    assert scrape("ovms_requests_success", api="KServe", method="ModelMetadata", **labels) == 1
    ready = {"api": "KServe", "method": "ModelReady", "interface": "REST", "name": "m"}
    assert scrape("ovms_requests_fail", **ready) == 1
    bounds = ("819308872", "1474755971", "+Inf")
    assert [scrape("ovms_request_time_us_bucket", le=le, **labels) for le in bounds] == [0, 1, 1]
    Recorder(pool, metrics).sample(last=True)
    assert Traffic.objects.values_list("requests", "errors").get(name="m") == (1, 0)


def test_replicas_add_up_and_a_dead_one_keeps_only_its_counters(pool, tmp_path):
    infer(pool, 1)
    SharedMetrics(tmp_path / "0", Metrics(pool)).read()
    scrape = Scrape(*SharedMetrics(tmp_path / "1", Metrics(pool)).read())
    assert scrape("ovms_inference_time_us_count", **MODEL) == scrape("ovms_streams", **MODEL) == 2
    scrape = Scrape(
        *(readings := SharedMetrics(tmp_path / "1", Metrics(pool)).read())
    )  # Its successor.
    assert scrape("ovms_inference_time_us_count", **MODEL) == 3
    assert scrape("ovms_streams", **MODEL) == scrape("vinoteca_replicas") == 2
    assert [reading.live for reading in readings] == [True, True, False]


def test_replicas_show_the_registry_and_the_disk_once_and_the_worst_of_their_views(pool, tmp_path):
    def read(number, counts, free):
        health = Health(counts, {"data": Disk(free, 100)})
        return SharedMetrics(tmp_path / str(number), Metrics(pool, lambda: health)).read()

    read(0, RegistryCounts(3, {"live": 1}, {"failed": 1}), free=40)
    scrape = Scrape(*read(1, RegistryCounts(0, {"live": 1}, {"failed": 1}), free=50))
    assert (scrape("vinoteca_database_up"), scrape("vinoteca_revision_lag")) == (1, 3)
    assert scrape("vinoteca_workers", status="live") == scrape("vinoteca_jobs", state="failed") == 1
    disk = [scrape(f"vinoteca_disk_{word}_bytes", folder="data") for word in ("free", "size")]
    assert (disk, scrape("vinoteca_wanted_versions", name="m")) == ([40, 100], 2)
    assert Scrape(*read(2, None, free=50))("vinoteca_database_up") == 0


def test_a_replica_that_cannot_post_still_answers_a_scrape(pool, tmp_path):
    assert (
        Scrape(*SharedMetrics(tmp_path / "gone" / "0", Metrics(pool)).read())("vinoteca_replicas")
        == 1
    )


def test_wanted_and_loaded_differ_only_where_something_is_amiss(pool, spec):
    def unreadable(name, version=1):
        source = replace(spec.source, path="gone.xml", cache_dir=f"{spec.source.cache_dir}-gone")
        return replace(spec, name=name, version=version, source=source, version_id=2)

    def versions():
        return {name: (v.wanted, v.loaded) for name, v in Metrics(pool).read().models.items()}

    def follow(revision, **routes):
        pool.apply(Snapshot(revision, routes))
        wait_for(lambda: pool.settled_revision == revision)

    assert versions() == {"m": (1, 1)}
    follow(2, m=Route({2: unreadable("m", 2)}))  # The outgoing version goes on answering.
    assert versions() == {"m": (1, 0)}
    follow(3, m=Route({1: unreadable("m")}))  # And so does the copy with older settings.
    assert versions() == {"m": (1, 0)}
    assert Scrape(Metrics(pool).read())("vinoteca_model_replicas", device="CPU", **MODEL) == 1

    follow(
        4,
        lazy=Route({1: replace(spec, name="lazy")}, on_demand=True),
        lame=Route({1: unreadable("lame")}, on_demand=True),
        empty=Route({}),
        new=Route({}, {1: Absence("Checking.", pending=True)}),
        failed=Route({}, {1: Absence("Failed.", failed=True)}),
        misspelt=Route({}, problem="No such folder."),
        off=Route({}, {1: Absence("Disabled.")}, enabled=False),
    )
    resting = dict.fromkeys(("lazy", "lame", "empty", "new"), (0, 0))
    broken = dict.fromkeys(("failed", "misspelt"), (1, 0))
    assert versions() == resting | broken
    asyncio.run(pool.obtain("lazy"))
    with pytest.raises(NotReady):
        asyncio.run(pool.obtain("lame"))
    assert versions() == resting | broken | {"lazy": (1, 1), "lame": (1, 0)}


def test_any_name_survives_as_a_label(pool):
    metrics, name = Metrics(pool), 'a"b\\n\né'
    metrics.finished(record("KServe", "ModelInfer", name, 1, "REST"))
    labels = {"interface": "REST", "name": name, "version": "1"}
    assert Scrape(metrics.read())("ovms_request_time_us_count", **labels) == 1


def test_monitoring_picks_the_families_or_switches_them_off(pool):
    router = Router(services(pool))

    def get(**monitoring):
        pool.apply(replace(pool.snapshot, monitoring=Monitoring(**monitoring)))
        client = httpx.AsyncClient(transport=httpx.ASGITransport(router))
        return asyncio.run(client.get("http://localhost/metrics"))

    def families(**monitoring):
        text = get(**monitoring).text
        assert "\nvinoteca_replicas 1\n" in text
        return {f.name for f in text_string_to_metric_families(text) if f.name.startswith("ovms_")}

    assert families() == set(NAMES)
    assert families(metrics_list=("ovms_streams",)) == {"ovms_streams"}
    assert families(metrics_list=()) == set()
    off = get(enable=False)
    assert (off.status_code, "--metrics_enable" in off.json()["error"]) == (400, True)
