"""The worker that `vinoteca serve` starts beside itself."""

import logging
import subprocess
import threading
import time

from inference.children import module_command

logger = logging.getLogger(__name__)

_STOP_SECONDS = 5


class SupervisedWorker:
    """Starts a Celery worker, and another whenever it exits."""

    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="vinoteca-worker", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _supervise(self) -> None:
        delay = 0.5
        while not self._stopping.is_set():
            started = time.monotonic()
            code = self._run_once()
            if code is not None:
                delay = 1 if time.monotonic() - started > 60 else min(2 * delay, 30)
                logger.error(
                    "The worker exited with code %d; starting another in %g s", code, delay
                )
                self._stopping.wait(delay)

    def _run_once(self) -> int | None:
        """Returns the exit code, or None if we stopped it."""
        command = module_command("vinoteca", "worker", "--supervised")
        # Its own session keeps Ctrl-C from reaching it twice; its stdin is its lifeline.
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as worker:
            while not self._stopping.wait(0.2):
                if worker.poll() is not None:
                    return worker.returncode
            assert worker.stdin
            worker.stdin.close()
            try:
                worker.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                worker.kill()
        return None
