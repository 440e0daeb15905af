"""Ends a child process when its parent dies, however that happens.

The parent holds the other end of the child's standard input, which closes when the parent dies.
"""

import fcntl
import os
import signal
import threading
from collections.abc import Callable


def watch_parent(on_death: Callable[[], None]) -> None:
    def wait() -> None:
        # The raw descriptor, since a thread blocked in sys.stdin upsets the interpreter's exit.
        while os.read(0, 4096):
            pass
        on_death()

    threading.Thread(target=wait, name="vinoteca-parent-watch", daemon=True).start()


def die_with_parent() -> None:
    """On Linux, SIGIO ends this process even while native code holds the GIL. Any input raises
    that signal too, so the parent must never write to our standard input."""
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, fcntl.fcntl(0, fcntl.F_GETFL) | os.O_ASYNC)
    watch_parent(lambda: os._exit(0))
