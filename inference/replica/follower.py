"""Keeps a replica's pool in step with the registry, and reports back what it has loaded."""

import logging
import math
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from django.conf import settings
from django.db import Error, connection

from inference.dataplane.metrics.counters import Metrics
from inference.engine import machine, memory
from inference.engine.lifecycle.manager import Options
from inference.engine.lifecycle.pool import Pool
from inference.process import cores
from inference.quality.observer import Observer
from inference.replica.health_reader import READ_SECONDS, HealthReader
from inference.replica.log_writer import WRITE_SECONDS, LogWriter
from inference.replica.loop_load import LoopLoad
from inference.replica.recorder import SAMPLE_SECONDS, Recorder
from inference.routines import repeat
from registry.contract import devices
from registry.contract.serving import DEFAULTS
from registry.models import Replica, Revision
from registry.models.processes import HEARTBEAT
from registry.services import processes, webhooks
from registry.snapshots import RouteCache, build_snapshot
from registry.storage import copies, leftovers

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2


class Follower:
    """The only part of a replica that reads the database. In an outage, serving goes on as is."""

    def __init__(self, name: str = "", replicas: int = 1, broker: Path | None = None) -> None:
        """A replica that keeps its `name` across restarts replaces its own old report."""
        self._name = name or f"{socket.gethostname()}:pid-{os.getpid()}"
        self._stopping = threading.Event()
        self._routes = RouteCache()
        self._reported: object = None
        self._reported_at = 0.0
        self._logged_machine = False
        budget = settings.MEMORY_BUDGET or memory.default_budget(replicas)
        options = Options(
            memory_budget=budget,
            replicas=replicas,
            broker=broker,
            sequence_scan_seconds=settings.SEQUENCE_CLEANER_POLL_WAIT_MINUTES * 60,
            isolates=True,
            fetch=copies.fetch_for_loading,
        )
        self.pool = Pool(options)
        health = HealthReader(self.pool)
        self.metrics = Metrics(self.pool, health.latest)
        self._recorder = Recorder(self.pool, self.metrics)
        self.observer = Observer(self.pool, self.metrics)
        self._log = LogWriter(self.observer, self.metrics)
        self._loop_load = LoopLoad()
        # By version: a count of faults, and when it was announced.
        self._announced: dict[tuple[str, int], tuple[int, float]] = {}
        # Separate threads, so that a report waiting for a write lock cannot delay a revocation.
        self._threads = [
            repeat(self._follow, POLL_SECONDS, self._stopping, what="follow the registry"),
            repeat(self._report, POLL_SECONDS, self._stopping, what="report to the registry"),
            repeat(self._recorder.sample, SAMPLE_SECONDS, self._stopping, what="record traffic"),
            repeat(self._log.write, WRITE_SECONDS, self._stopping, what="log requests"),
            repeat(leftovers.sweep, leftovers.SWEEP_SECONDS, self._stopping, what="tidy the disk"),
            repeat(health.read_registry, READ_SECONDS, self._stopping, what="count jobs"),
            repeat(health.read_disks, READ_SECONDS, self._stopping, what="measure the disk"),
        ]

    def close(self) -> None:
        self._stopping.set()
        deadline = time.monotonic() + 2  # A thread may be stuck on a frozen database.
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        connection.close()  # The old connection could hang, but connecting anew has a timeout.
        with suppress(Error):  # If this fails, the heartbeat expires by itself.
            processes.leave(Replica, self._name)
            self._recorder.sample(last=True)
            self._log.write()
        self.pool.close()

    def _follow(self) -> None:
        if Revision.current() != self.pool.snapshot.revision:
            self.pool.apply(build_snapshot(self._routes))

    def _report(self) -> None:
        catalogue = self.pool.catalogue  # Its revision is the one that requests are routed by.
        state = revision, reports = catalogue.snapshot.revision, catalogue.reports(self.pool.faults)
        now = time.monotonic()
        if state == self._reported and now - self._reported_at < HEARTBEAT.total_seconds():
            return
        if not self._logged_machine:  # On this thread, since listing devices loads their drivers.
            self._logged_machine = True
            _log_machine()
        processes.beat(
            Replica,
            self._name,
            revision=revision,
            servables=msgspec.to_builtins(reports),
            devices=machine.present_devices(),
            memory_budget=self.pool.options.memory_budget,
            loop_load=self._loop_load.read(),
        )
        self._reported, self._reported_at = state, now
        self._announce_faults(now)

    def _announce_faults(self, now: float) -> None:
        """A version that keeps crashing is announced once a minute."""
        for (name, version), faults in self.pool.faults.items():
            count, at = self._announced.get((name, version), (0, -math.inf))
            if faults.total > count and now - at > 60:
                text = f"{name} version {version} has crashed on {self._name}. {faults.last}"
                webhooks.announce("version.crashed", name, version, text, reason=faults.last)
                self._announced[name, version] = faults.total, now


def _log_machine() -> None:
    if note := devices.unused_gpus(DEFAULTS.target_device, machine.present_devices()):
        logger.info("%s", note)
    if limit := cores.thread_limit():
        logger.info(
            "The CPU quota is %g, so this process limits each model's threads to %d",
            cores.quota(),
            limit,
        )
