"""The warm job: inspects one version in a child process, holding the job's lease meanwhile."""

import logging
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from typing import IO

import msgspec

from inference.jobs.messages import Message
from registry import snapshots
from registry.models import Job
from registry.services import jobs
from registry.specs import Source

logger = logging.getLogger(__name__)

TIME_LIMIT_SECONDS = 3600
_RENEW_SECONDS = jobs.LEASE.total_seconds() / 5


class _Interrupted(Exception):
    """The worker is stopping, or the job is no longer its own."""


def run_warm_job(job_id: int, *, worker: str, stopping: threading.Event) -> None:
    job = None if stopping.is_set() else jobs.claim(job_id, worker=worker)
    if job is None:
        return
    settings = job.version.model.settings
    try:
        outcome = _inspect(job, snapshots.source(job.version, settings), stopping)
    except _Interrupted:
        jobs.release(job)
        return
    except OSError as error:
        outcome = Message(error=f"The worker could not run the check: {error}")
    if outcome.findings:
        jobs.succeed(job, settings=settings, findings=outcome.findings)
        logger.info("%s is ready", job.version)
    else:
        jobs.fail(job, error=outcome.error)
        logger.warning("%s failed its check: %s", job.version, outcome.error)


def _inspect(job: Job, source: Source, stopping: threading.Event) -> Message:
    # -P keeps the current folder off the import path; it may well hold an inference.py.
    command = [sys.executable, "-P", "-m", "inference.jobs.inspector"]
    pipe, started, step = subprocess.PIPE, time.monotonic(), "Starting"
    with (
        tempfile.TemporaryFile() as stderr,
        # A session of its own, so that Ctrl-C on the worker is not mistaken for a crash.
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=stderr, bufsize=0, start_new_session=True
        ) as child,
    ):
        assert child.stdin and child.stdout
        try:
            child.stdin.write(msgspec.json.encode(source) + b"\n")
            for message in _messages(child.stdout, job, stopping):
                if not message.step:
                    return message
                step = message.step
                job.log += f"{time.monotonic() - started:6.2f} s  {step}\n"
            code = child.wait()
        finally:
            child.kill()
        stderr.seek(max(0, stderr.seek(0, 2) - 4000))
        job.log += stderr.read().decode(errors="replace").replace("\0", "")
    return Message(error=_crash(code, step[0].lower() + step[1:]))


def _messages(output: IO[bytes], job: Job, stopping: threading.Event) -> Iterator[Message]:
    """`output` is unbuffered, so polling its descriptor misses nothing."""
    poller = select.poll()
    poller.register(output, select.POLLIN)
    started = renewed = time.monotonic()
    while not stopping.is_set():
        now = time.monotonic()
        if now - started > TIME_LIMIT_SECONDS:
            yield Message(error=f"The check did not end within {TIME_LIMIT_SECONDS} s.")
        if now - renewed > _RENEW_SECONDS:
            if not jobs.renew(job):
                break
            renewed = now
        if poller.poll(100):
            line = output.readline()
            if not line.endswith(b"\n"):
                return
            yield msgspec.json.decode(line, type=Message)
    raise _Interrupted


def _crash(code: int, step: str) -> str:
    if code == -signal.SIGKILL:
        return (
            f"The check was killed while {step}, most likely for lack of memory. Free some, or "
            "use a smaller model, then reload it."
        )
    if code < 0:
        return (
            f"OpenVINO crashed ({signal.strsignal(-code)}) while {step}. The model is damaged or "
            "hits a fault in OpenVINO; export it again."
        )
    return f"The check ended with an error while {step}. The job's log has the details."
