"""Orders, verdicts and the optimized version's place among the others, on the database alone."""

import json

import pytest

from registry.contract.gates import Figures, Result
from registry.contract.optimizations import Attempt, Findings, Limits
from registry.errors import Rejected
from registry.exporting import export_to
from registry.importers import Incoming, build_package
from registry.importers import Limits as UploadLimits
from registry.models import Evaluation, Model, Optimization, Traffic
from registry.reports import traffic
from registry.services import gates, jobs, optimizations
from registry.services.models import update_model
from registry.services.releases import delete_alias, roll_back, set_alias
from registry.services.versions import add_version, delete_version
from registry.storage import store
from tests import models
from tests.registry.conftest import pass_job, upload  # noqa: F401


def model():
    return Model.objects.get(name="m")


def attempt(agreement, speedup=None, accuracy=1, errors=0):
    own = Figures(accuracy=accuracy, errors=errors)
    result = Result(agreement=agreement, own=own, baseline=Figures(accuracy=1))
    return Attempt(description="INT8", size=1, result=result, speedup=speedup)


def findings(*attempts):
    return Findings(calibrated=5, judged=5, size=4, attempts=attempts)


def start(**order):
    return optimizations.start_optimization(model(), by="test", **{"test_set": "golden"} | order)


@pytest.fixture
def original(upload):  # noqa: F811
    upload(1, passes=True)
    model().test_sets.create(name="golden")


@pytest.fixture
def optimized(original, tmp_path):
    job = jobs.claim(start().pk, worker="test")
    files = [Incoming(path.name, path) for path in models.save(models.adder(7), tmp_path)]
    with store.staging() as scratch:
        package = build_package(files, scratch, UploadLimits(1 << 20))
        optimizations.finish(job, findings(attempt(1, 2)), (package, store.keep(package.root)))
    pass_job(model().versions.get(number=2).jobs.get())


@pytest.mark.parametrize(
    ("tried", "said"),
    [
        (attempt(0.99, 1.1), "INT8 is 1.10 times as fast, and agrees with the original on 99.0%"),
        (attempt(0.99, 1.09), "Nothing was added. The fastest variant within the limit is 1.09"),
        (attempt(0.98, 2), "Nothing was added. The closest variant drops by 2.0%"),
        (attempt(1, 2, accuracy=0.95), "Nothing was added. The closest variant drops by 5.0%"),
        (attempt(1, 2, errors=1), "Nothing was added. Every variant failed."),
    ],
)
def test_a_variant_wins_only_if_it_is_both_faster_and_within_the_limit(tried, said):
    assert findings(tried).summary(Limits()).startswith(said)
    assert tried.wins(Limits()) == said.startswith("INT8")


@pytest.mark.parametrize(
    ("order", "said"),
    [
        ({"max_drop": 5}, "from 0 to 1"),
        ({"max_drop": float("nan")}, "from 0 to 1"),
        ({"min_speedup": -1}, "Give a ratio"),
        ({"test_set": "other"}, "It has: golden"),
        ({"test_set": ""}, "capture_percent"),
        ({"version": 9}, "Version 9 is not ready"),
    ],
)
def test_a_bad_order_is_refused(original, order, said):
    with pytest.raises(Rejected, match=said):
        start(**order)


@pytest.mark.parametrize("policy", [{"latest": {}}, {"latest": {"num_versions": 2}}, {"all": {}}])
def test_an_optimized_version_is_loaded_but_not_live_until_it_is_promoted(optimized, policy):
    update_model(model(), by="test", model_version_policy=policy)
    assert (model().plan().live, model().plan().wanted) == ({1: 100}, {1, 2})
    assert set_alias(model(), "default", {"2": 100}, by="test").plan().live == {2: 100}
    assert roll_back(model(), by="test").plan().live == {1: 100}
    with pytest.raises(Rejected, match="Name version 1"):
        start(version=2)


def test_uploads_rollbacks_and_exports_pass_over_it(optimized, upload, tmp_path):  # noqa: F811
    export_to(tmp_path / "out")
    (entry,) = json.loads((tmp_path / "out/config.json").read_text())["model_config_list"]
    assert entry["config"]["model_version_policy"] == {"specific": {"versions": [1]}}
    assert not upload(1).created
    upload(3, passes=True)
    assert model().plan().wanted == {3}
    assert roll_back(model(), by="test").plan().live == {1: 100}


def test_a_version_with_a_reused_number_inherits_no_records(optimized, tmp_path):
    gates.queue_evaluation(model().versions.get(number=1), by="test", baseline=2)
    counts = {"requests": 5, "errors": 0, "tokens": 0, "queue": 0, "latencies": {}}
    Traffic.objects.create(at=traffic.last_step() - 5, name="m", version=2, **counts)
    delete_version(model().versions.get(number=2), by="test")
    assert (Optimization.objects.get().version, Evaluation.objects.get().baseline) == (2, 2)

    files = [Incoming(path.name, path) for path in models.save(models.adder(8), tmp_path)]
    add_version(name="m", files=files, number=2, by="test")
    assert (Optimization.objects.get().version, Evaluation.objects.get().baseline) == (None, None)
    assert {number: it.requests for number, it in traffic.by_version("m").items()} == {0: 5}


def test_it_does_not_take_over_from_an_original_that_is_deleted(optimized):
    original = model().versions.get(number=1)
    with pytest.raises(Rejected, match="Promote version 2 first"):
        delete_version(original, by="test")
    set_alias(model(), "default", {"2": 100}, by="test")
    delete_version(original, by="test")
    with pytest.raises(Rejected, match="only optimized versions"):
        delete_alias(model(), "default", by="test")
    assert model().plan().live == {2: 100}
