"""Periodic work of a replica or a worker, which is retried through database outages."""

import logging
import threading
from collections.abc import Callable

from django.db import Error, connection

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5


def repeat(
    work: Callable[[], None], seconds: float, stopping: threading.Event, *, what: str
) -> threading.Thread:
    """Calls `work` every `seconds` on a new thread. `what` completes "Cannot …" in the log."""

    def run() -> None:
        failing = False
        while not stopping.is_set():
            try:
                work()
            except Exception as error:
                if not failing:
                    reason = " ".join(str(error).split())
                    unforeseen = not isinstance(error, Error)
                    logger.warning("Cannot %s for now: %s", what, reason, exc_info=unforeseen)
                failing = True
                connection.close()
            else:
                if failing:
                    logger.info("Able to %s again", what)
                failing = False
            stopping.wait(max(seconds, _RETRY_SECONDS) if failing else seconds)
        connection.close()

    thread = threading.Thread(target=run, name=f"vinoteca: {what}", daemon=True)
    thread.start()
    return thread
