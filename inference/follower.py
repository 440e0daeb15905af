"""Keeps a replica's pool in step with the registry, and reports back what it has loaded."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from datetime import timedelta

import msgspec
from django.db import connection
from django.utils import timezone

from inference.engine.pool import Pool
from registry.models import Replica, Revision
from registry.models.replica import HEARTBEAT
from registry.snapshots import build_snapshot

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2


class Follower:
    """The only part of a replica that reads the database. If it cannot, serving goes on as is."""

    def __init__(self, name: str = "") -> None:
        """A replica that keeps its `name` across restarts replaces its own old report."""
        self._name = name or f"{socket.gethostname()}:pid-{os.getpid()}"
        self._stopping = threading.Event()
        self.pool = Pool()
        # Apart, so that a report waiting for a write lock cannot delay a revoked key.
        self._threads = [
            threading.Thread(target=self._repeat, args=[work], name=label, daemon=True)
            for work, label in (
                (self._follow, "vinoteca-follow"),
                (self._report, "vinoteca-report"),
            )
        ]
        self._reported: object = None
        self._reported_at = 0.0
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        Replica.objects.filter(name=self._name).delete()
        self.pool.close()

    def _repeat(self, work: Callable[[], None]) -> None:
        failing = False
        while not self._stopping.is_set():
            try:
                work()
                failing = False
            except Exception:
                if not failing:
                    logger.exception("Cannot reach the registry; serving goes on as it is")
                failing = True
                connection.close()
            self._stopping.wait(POLL_SECONDS)
        connection.close()

    def _follow(self) -> None:
        if Revision.current() != self.pool.snapshot.revision:
            self.pool.apply(build_snapshot())

    def _report(self) -> None:
        state = revision, reports = self.pool.snapshot.revision, self.pool.reports()
        now = time.monotonic()
        if state == self._reported and now - self._reported_at < HEARTBEAT.total_seconds():
            return
        if self._reported is None:
            Replica.objects.filter(seen_at__lt=timezone.now() - timedelta(days=1)).delete()
        Replica.objects.update_or_create(
            name=self._name,
            defaults={
                "revision": revision,
                "servables": msgspec.to_builtins(reports),
                "seen_at": timezone.now(),
            },
        )
        self._reported, self._reported_at = state, now
