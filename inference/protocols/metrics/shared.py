"""A folder in which the replicas of one port share their metrics, as one JSON file each."""

import logging
import threading
import time
from pathlib import Path

import msgspec

from inference.dataplane.metrics.counters import Metrics
from inference.dataplane.metrics.replica import ReplicaMetrics

logger = logging.getLogger(__name__)

WRITE_SECONDS = 0.5
_GONE_SECONDS = 5


class SharedMetrics:
    """A dead replica's file stays, so that the sum of a counter never falls."""

    def __init__(self, place: Path, metrics: Metrics) -> None:
        """`place` is the shared folder joined with the replica's number."""
        self._own = place.with_suffix(f".{time.monotonic_ns():020}.json")
        self._metrics = metrics
        self._writing = threading.Lock()
        threading.Thread(target=self._keep_writing, name="vinoteca-metrics", daemon=True).start()

    def read(self) -> list[ReplicaMetrics]:
        """Every replica's metrics, with this replica's first. It blocks.

        This replica reports exactly what it wrote to its file. Otherwise the next scrape, which
        another replica may answer, could show lower counters.
        """
        try:
            replicas = [msgspec.json.decode(self._write(), type=ReplicaMetrics)]
        except OSError:  # A full disk is when a scrape matters most.
            replicas = [self._metrics.read()]
        paths = sorted(self._own.parent.glob("*.json"))
        latest = {path.name.partition(".")[0]: path for path in paths}.values()
        for path in (path for path in paths if path != self._own):
            replica = msgspec.json.decode(path.read_bytes(), type=ReplicaMetrics)
            gone = path not in latest or time.time() - path.stat().st_mtime > _GONE_SECONDS
            replicas.append(replica.counters_only() if gone else replica)
        return replicas

    def _write(self) -> bytes:
        with self._writing:
            draft = self._own.with_suffix(".draft")
            draft.write_bytes(written := msgspec.json.encode(self._metrics.read()))
            draft.replace(self._own)
        return written

    def _keep_writing(self) -> None:
        failing = False
        while True:
            try:
                self._write()
                failing = False
            except OSError as error:
                if not failing:
                    logger.warning("The other replicas cannot see this one's metrics: %s", error)
                failing = True
            time.sleep(WRITE_SECONDS)
