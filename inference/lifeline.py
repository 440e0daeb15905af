"""Ends a child process when its parent dies, however that happens.

The parent holds the other end of the child's standard input, and the system closes it.
"""

import os
import threading
from collections.abc import Callable


def watch_parent(on_death: Callable[[], None]) -> None:
    def wait() -> None:
        # The raw descriptor, since a thread blocked in sys.stdin upsets the interpreter's exit.
        while os.read(0, 4096):
            pass
        on_death()

    threading.Thread(target=wait, name="vinoteca-lifeline", daemon=True).start()
