"""Keeps a pool in step with a config file and its folders."""

import logging
import threading
from collections.abc import Container

from msgspec.structs import replace

from inference.engine.lifecycle.pool import Pool
from inference.protocols.tfs.reload import Applied
from registry.contract.specs import Grant, Snapshot
from registry.errors import Rejected
from registry.ovms.debounce import Debouncer
from registry.ovms.planner import relevant_errors
from registry.ovms.scan import Origin, Scan, scan
from vinoteca.embedded.checks import Checks
from vinoteca.embedded.routes import Routes

logger = logging.getLogger(__name__)


class FileFollower:
    def __init__(self, origin: Origin, pool: Pool, checks: Checks, keys: dict[str, Grant]) -> None:
        self._origin, self._pool, self._checks, self._keys = origin, pool, checks, keys
        self._routes = Routes(checks)
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._logged: list[str] = []
        self._thread: threading.Thread | None = None

    def reload(self) -> Applied:
        """Also tries failed versions again. Raises `Rejected` if the file cannot be used."""
        with self._lock:
            self._last = scan(self._origin)
            self._checks.forget_failures()
            return self._apply(self._last, changing=())

    def start_polling(self, seconds: float) -> None:
        if seconds:
            self._thread = threading.Thread(
                target=self._poll, args=[seconds], name="vinoteca-poll", daemon=True
            )
            self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def _poll(self, seconds: float) -> None:
        debouncer = Debouncer(self._last)
        while not self._stopping.wait(debouncer.wait(seconds)):
            with self._lock:
                try:
                    debouncer.see(found := scan(self._origin))
                    self._apply(found, debouncer.changing)
                except Exception as error:
                    unforeseen = not isinstance(error, Rejected)
                    if (note := f"Nothing has changed. {error}") not in self._logged:
                        self._logged.append(note)
                        logger.error("%s", note, exc_info=unforeseen)

    def _apply(self, found: Scan, changing: Container[str]) -> Applied:
        before = self._pool.snapshot
        routes = self._routes.of(found, before.routes, changing)
        now = Snapshot(before.revision, routes, self._keys, monitoring=found.monitoring)
        if changed := now != before or before.revision < 0:
            self._pool.apply(replace(now, revision=before.revision + 1))
        faults = found.problems + [
            f"'{name}': {routes[name].problem}" for name in found.entries if routes[name].problem
        ]
        warnings = [f"'{name}': {w}" for name, each in found.entries.items() for w in each.warnings]
        for note in faults + warnings:
            if note not in self._logged:
                logger.warning("In %s, %s", self._origin, note)
        self._logged = faults + warnings
        for name, entry in found.entries.items():
            outcomes = {n: self._checks.outcomes.get((name, n)) for n in entry.versions}
            errors = {number: outcome.error for number, outcome in outcomes.items() if outcome}
            relevant = relevant_errors(entry, errors, routes[name].specs.keys())
            faults += [f"'{name}': {error}" for error in relevant]
        return Applied(changed, self._pool.snapshot.revision, [*found.entries], faults)
