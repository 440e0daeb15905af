"""Polls a config file and its model folders, for as long as this server holds the lease."""

import time
from contextlib import suppress

from django.db import Error, connection

from registry.errors import Rejected
from registry.models import ConfigFile, Replica, Revision
from registry.ovms.debounce import Debouncer
from registry.ovms.scan import Origin, Scan, scan
from registry.services import config_file
from registry.services.changes import change

TICK_SECONDS = 0.1
_RENEW_SECONDS = config_file.LEASE.total_seconds() / 4


class Watcher:
    def __init__(self, origin: Origin, name: str, poll_seconds: float) -> None:
        """Applies the file once. Raises `Rejected` if it cannot be used."""
        self._origin, self._name, self._poll_seconds = origin, name, poll_seconds
        self._scan = scan(origin)
        self._debouncer = Debouncer(self._scan)
        self._applied: tuple[Scan, frozenset[str], int] | None = None
        self._leased = True
        self._polled_at = self._renewed_at = time.monotonic()
        with change():
            config_file.take_lease(str(origin), name, by_force=True)
            ConfigFile.objects.update(fault="", notes=[])  # So that they are logged again now.
            config_file.retry_failed()
            # In a rollout, the other servers go on with what they have loaded.
            others_running = connection.vendor != "sqlite" and Replica.objects.live().exists()
            config_file.apply(self._scan, cold=not others_running)

    def tick(self) -> None:
        if time.monotonic() - self._renewed_at > _RENEW_SECONDS:
            self._leased = config_file.take_lease(str(self._origin), self._name)
            self._renewed_at = time.monotonic()
        if self._leased and self._is_due():
            self._poll()
            self._apply()

    def close(self) -> None:
        with suppress(Error):  # The lease expires by itself.
            config_file.release_lease(self._name)

    def _is_due(self) -> bool:
        if time.monotonic() - self._polled_at > self._debouncer.wait(self._poll_seconds):
            return True
        # When a check ends, the file may need another check or an old version unloaded. This holds
        # too for checks that a reload, in any process, started and then stopped waiting for.
        if not ConfigFile.objects.filter(settled=False).exists():
            return False
        return not self._applied or self._applied[2] != Revision.current()

    def _poll(self) -> None:
        with suppress(Rejected):  # The last good scan stays in force.
            self._scan = _read(self._origin)
        self._polled_at = time.monotonic()
        self._debouncer.see(self._scan)

    def _apply(self) -> None:
        changing = self._debouncer.changing
        if (state := (self._scan, changing, Revision.current())) == self._applied:
            return
        self._leased = ConfigFile.objects.filter(watcher=self._name).exists()
        if self._leased:
            row = ConfigFile.objects.get()
            if not row.fault or not row.settled:
                config_file.apply(self._scan, changing=changing)
            self._applied = state


def reload(origin: Origin, seconds: float) -> tuple[Scan, bool]:
    """Applies the file now, and waits for its checks. Also returns whether anything changed."""
    deadline = time.monotonic() + seconds
    changed = config_file.apply(found := _read(origin))
    with change():  # One transaction, so no worker starts a retry that the new file cancels.
        config_file.retry_failed()
        config_file.apply(found)
    while True:
        revision = Revision.current()
        changed |= config_file.apply(found)
        # `settled` is not enough: the poller also sets it while it is debouncing a folder.
        done = ConfigFile.objects.get().settled and Revision.current() == revision
        if done or time.monotonic() > deadline:
            return found, changed
        while Revision.current() == revision and time.monotonic() < deadline:
            time.sleep(TICK_SECONDS)
        with suppress(Rejected):  # Scan again, so as not to undo a newer scan by the poller.
            found = _read(origin)


def _read(origin: Origin) -> Scan:
    try:
        found = scan(origin)
    except Rejected as error:
        config_file.note_fault(str(error))
        raise
    config_file.note_fault("")
    return found
