"""A folder in which the replicas of one port post their readings."""

import logging
import threading
import time
from pathlib import Path

import msgspec

from inference.dataplane.metrics.counters import Metrics
from inference.dataplane.metrics.replica import ReplicaMetrics

logger = logging.getLogger(__name__)

POST_SECONDS = 0.5
_GONE_SECONDS = 5


class SharedMetrics:
    """A dead replica's file stays, so that the sum of a counter never falls."""

    def __init__(self, place: Path, metrics: Metrics) -> None:
        """`place` is the folder and the replica's number."""
        self._own = place.with_suffix(f".{time.monotonic_ns():020}.json")
        self._metrics = metrics
        self._posting = threading.Lock()
        threading.Thread(target=self._keep_posting, name="vinoteca-metrics", daemon=True).start()

    def read(self) -> list[ReplicaMetrics]:
        """It blocks. Ours is first, and as it was posted, or the next scrape might see less."""
        try:
            readings = [msgspec.json.decode(self._post(), type=ReplicaMetrics)]
        except OSError:  # A full disk is when a scrape matters most.
            readings = [self._metrics.read()]
        paths = sorted(self._own.parent.glob("*.json"))
        latest = {path.name.partition(".")[0]: path for path in paths}.values()
        for path in (path for path in paths if path != self._own):
            reading = msgspec.json.decode(path.read_bytes(), type=ReplicaMetrics)
            gone = path not in latest or time.time() - path.stat().st_mtime > _GONE_SECONDS
            readings.append(reading.counters_only() if gone else reading)
        return readings

    def _post(self) -> bytes:
        with self._posting:
            draft = self._own.with_suffix(".draft")
            draft.write_bytes(posted := msgspec.json.encode(self._metrics.read()))
            draft.replace(self._own)
        return posted

    def _keep_posting(self) -> None:
        failing = False
        while True:
            try:
                self._post()
                failing = False
            except OSError as error:
                if not failing:
                    logger.warning("The other replicas cannot see this one's metrics: %s", error)
                failing = True
            time.sleep(POST_SECONDS)
