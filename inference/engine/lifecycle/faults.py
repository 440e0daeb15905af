"""Remembers the model processes that ended unexpectedly, for the metrics and the dashboard."""

import threading
import time

from registry.contract.specs import Faults, Spec


class FaultLog:
    """Any thread may call it. Its counts outlive reloads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_version: dict[tuple[str, int], Faults] = {}

    def record(self, spec: Spec, cause: str, description: str) -> None:
        key = spec.name, spec.version
        with self._lock:
            counts = self._by_version.get(key, Faults()).counts
            counts = counts | {cause: counts.get(cause, 0) + 1}
            self._by_version[key] = Faults(counts, description, int(time.time()))

    def read(self) -> dict[tuple[str, int], Faults]:
        return self._by_version.copy()
