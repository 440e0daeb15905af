"""How much of one core the event loop takes. Near 1, it limits the replica, and no model does."""

import threading
import time

_LEAST_SECONDS = 2  # A shorter burst is no reason to add replicas.


class LoopLoad:
    """Every server runs its event loop on the main thread."""

    def __init__(self) -> None:
        self._share, self._at, self._used = 0.0, time.monotonic(), _cpu_seconds()

    def read(self) -> float:
        """The share since the previous reading."""
        if (seconds := time.monotonic() - self._at) >= _LEAST_SECONDS:
            used = _cpu_seconds()
            self._share = round(min(1.0, (used - self._used) / seconds), 2)
            self._at, self._used = self._at + seconds, used
        return self._share


def _cpu_seconds() -> float:
    if not hasattr(time, "pthread_getcpuclockid"):  # macOS, where more replicas would not help.
        return 0
    return time.clock_gettime(time.pthread_getcpuclockid(threading.main_thread().ident or 0))
