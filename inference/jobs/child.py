"""Runs a job's work in a child process, holding the job's lease meanwhile."""

import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec
from django.utils import timezone

from inference.jobs.lease import Lease
from inference.jobs.messages import Message
from inference.process.children import module_command

_decode = msgspec.json.Decoder(Message, dec_hook=lambda _, text: Path(text)).decode


def run_child(lease: Lease, module: str, request: object, *, noun: str, seconds: int) -> Message:
    """Returns the child's last message. If it ends without one, the error says how it ended."""
    command = module_command(f"{__package__}.{module}")
    job, pipe, step = lease.job, subprocess.PIPE, ""
    with (
        tempfile.TemporaryFile() as stderr,
        # A session of its own, so that Ctrl-C on the worker is not mistaken for a crash.
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=stderr, bufsize=0, start_new_session=True
        ) as child,
    ):
        assert child.stdin and child.stdout and job.started_at
        try:
            with suppress(BrokenPipeError):  # How it ended says more.
                child.stdin.write(msgspec.json.encode(request) + b"\n")
            for message in _messages(child.stdout, lease, noun, seconds):
                if not message.step and message.progress is None:
                    return message
                job.progress = message.progress
                if message.step:
                    job.step = step = message.step
                    elapsed = timezone.now() - job.started_at
                    job.log += f"{elapsed.total_seconds():6.2f} s  {step}\n"
            code = child.wait()
        finally:
            child.kill()
        stderr.seek(max(0, stderr.seek(0, 2) - 4000))
        job.log += stderr.read().decode(errors="replace").replace("\0", "")
    return Message(error=_ending(code, noun, step))


def _messages(output: IO[bytes], lease: Lease, noun: str, seconds: int) -> Iterator[Message]:
    """`output` is unbuffered, so polling its descriptor misses nothing."""
    poller = select.poll()
    poller.register(output, select.POLLIN)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        lease.keep()
        if poller.poll(100):
            line = output.readline()
            if not line.endswith(b"\n"):
                return
            yield _decode(line)
    yield Message(error=f"The {noun} did not end within {seconds} s.")


def _ending(code: int, noun: str, step: str) -> str:
    """Advice on the model is only for a child that said what it was doing with it."""
    during = step and f" while {step[0].lower()}{step[1:]}"
    if code == -signal.SIGKILL:
        advice = step and " Free some, or use a smaller model, then reload it."
        return f"The {noun} was killed{during}, most likely for lack of memory.{advice}"
    if code < 0 and step:
        return (
            f"OpenVINO crashed ({signal.strsignal(-code)}){during}. The model is damaged or hits "
            "a fault in OpenVINO; export it again."
        )
    cause = f"crashed ({signal.strsignal(-code)})" if code < 0 else "ended with an error"
    return f"The {noun} {cause}{during}. The job's log has the details."
