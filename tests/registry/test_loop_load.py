"""The dashboard says when the event loop is the limit."""

import time
from types import SimpleNamespace

from inference.replica import loop_load
from registry.admin.boards import Dashboard
from registry.models import Replica, Traffic
from registry.models.traffic import EVERY_MODEL
from registry.reports.traffic import last_step
from registry.services import processes


def test_the_load_is_the_main_threads_cpu_time_over_the_time_passed(monkeypatch):
    now = [0]
    monkeypatch.setattr(loop_load, "time", SimpleNamespace(**vars(time)))
    loop_load.time.monotonic = lambda: now[0]
    load, started = loop_load.LoopLoad(), time.thread_time()
    while time.thread_time() < started + 0.2:
        pass
    now[0] = 2
    assert load.read() == 0.1
    now[0] = 4
    assert load.read() == 0


def test_a_busy_replica_is_named_while_there_is_traffic(admin_user):
    def figures():
        return Dashboard(admin_user, "", "").html()["figures"]

    for name, load in (("strained", 0.9), ("relaxed", 0.5)):
        processes.beat(Replica, name, revision=0, servables=[], loop_load=load)
    assert "event loop" not in figures()
    counts = {"requests": 1, "errors": 0, "tokens": 0, "queue": 0, "latencies": {"1": 1}}
    Traffic.objects.create(at=last_step() - 10, name=EVERY_MODEL, version=0, **counts)
    assert "is the limit on strained." in figures()
