import time
from bisect import bisect_left
from collections import Counter
from functools import partial

import numpy as np
import pytest

from inference.dataplane.metrics.counters import Metrics
from inference.dataplane.records import HUNG_UP, RequestRecord
from inference.replica.recorder import Recorder
from registry.contract.latency import BOUNDS, FINENESS, percentile_ms
from registry.models import ApiKey, Traffic
from registry.reports import traffic
from registry.services.keys import create_key


@pytest.mark.parametrize("share", [0.5, 0.95, 0.99])
def test_percentiles_are_close_to_the_true_ones(share):
    microseconds = np.random.default_rng(0).lognormal(8, 1, 20_000)
    counts = Counter(bisect_left(BOUNDS, each) for each in microseconds)
    true = np.quantile(microseconds, share) / 1000
    assert percentile_ms(counts, share) == pytest.approx(true, rel=0.03)


def test_ovmss_buckets_are_among_ours():
    assert BOUNDS[::FINENESS] == [int(10 * 1.8**power) for power in range(33)]


class Replica:
    """The counting parts of one, on a pool in which three requests wait."""

    def __init__(self):
        self.snapshot = type("Snapshot", (), {"routes": {"m"}})
        self.metrics = Metrics(self)
        self.recorder = Recorder(self, self.metrics)

    def queues(self):
        return {("m", 1): 3}


def test_replicas_are_added_up_and_nothing_is_counted_twice(db, monkeypatch):
    now = [1_000_000_000]
    monkeypatch.setattr(time, "time", lambda: now[0])
    grant = create_key(name="k", scopes=["infer"], by="t")[0].grant
    replicas = [Replica(), Replica()]
    for _ in range(2):
        for version, replica in enumerate(replicas, 1):
            request = partial(
                RequestRecord, "KServe", "ModelInfer", "REST", "m", None, grant, version=version
            )
            for _ in range(4):
                replica.metrics.admitted(grant)
                replica.metrics.finished(request(started=time.monotonic() - 0.1 * version))
            replica.metrics.finished(request(status=500))
            replica.metrics.finished(request(status=HUNG_UP))
            replica.metrics.tokens(request(), 5, 10)
        now[0] += 5
        for replica in replicas:
            replica.recorder.sample()

    now[0] += 1
    *earlier, point = traffic.series()
    assert (len(earlier), any(each["requests"] for each in earlier)) == (359, False)
    assert point == traffic.series("m")[-1]
    expected = {"requests_per_second": 2.4, "errors": 4, "tokens_per_second": 4, "queue": 6}
    assert point | expected == point
    assert traffic.by_version("m")[1].p95_ms < traffic.by_version("m")[2].p50_ms
    assert ApiKey.objects.values_list("requests", "tokens").get() == (16, 60)

    now[0] += 3700
    for _ in range(2):
        now[0] += 5
        replicas[0].recorder.sample()
    assert {row.at for row in Traffic.objects.all()} == {now[0] - 6}
