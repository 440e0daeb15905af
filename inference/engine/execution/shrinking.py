"""Returns the memory that an unusually large request made a compiled model take.

OpenVINO's buffers only ever grow. Filling memory takes time, so a long inference stands for a large
one, whether its sizes or its values made it so.
"""

import threading
import time
import weakref
from collections.abc import Callable

QUIET_SECONDS = 3.0
_LEAST_SECONDS = 0.02


class Shrinker:
    """Calls `shrink` on a thread, once no inference has been half as long as the longest for
    `QUIET_SECONDS`. So steady traffic keeps its buffers. If `shrink` returns False, it is
    called again later."""

    def __init__(self, shrink: Callable[[], bool]) -> None:
        self._shrink = weakref.WeakMethod(shrink)
        self._lock = threading.Lock()
        self._longest = self._due = 0.0
        self._timer: threading.Timer | None = None

    def ran(self, seconds: float) -> None:
        if seconds < _LEAST_SECONDS or seconds < self._longest / 2:
            return
        with self._lock:
            self._longest, self._due = max(self._longest, seconds), time.monotonic() + QUIET_SECONDS
            if not (self._timer and self._timer.is_alive()):
                self._wait(QUIET_SECONDS)

    def _wait(self, seconds: float) -> None:
        self._timer = timer = threading.Timer(seconds, self._on_timer)
        timer.name, timer.daemon = "vinoteca-shrink", True
        timer.start()

    def _on_timer(self) -> None:
        with self._lock:
            if (left := self._due - time.monotonic()) > 0:
                self._wait(left)
                return
            self._longest, self._timer = 0.0, None
        if (shrink := self._shrink()) and not shrink():
            self.ran(_LEAST_SECONDS)
