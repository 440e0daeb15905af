"""Runs a job's work in a child process, holding the job's lease meanwhile."""

import tempfile
import time
from contextlib import closing

from django.utils import timezone

from inference.jobs.lease import Lease
from inference.jobs.messages import Message
from inference.process.children import Child, ChildEnded


def run_child(lease: Lease, module: str, request: object, *, noun: str, seconds: int) -> Message:
    """Returns the child's final message or, if it sends none, an error that says how it ended."""
    job, step, deadline = lease.job, "", time.monotonic() + seconds
    assert job.started_at
    with tempfile.TemporaryFile() as log, closing(Child(f"{__package__}.{module}", log)) as child:
        child.send(request)
        while time.monotonic() < deadline:
            lease.keep()
            try:
                messages: list[Message] = child.receive(Message, timeout=0.1)
            except ChildEnded as ended:
                log.seek(max(0, log.seek(0, 2) - 4000))
                job.log += log.read().decode(errors="replace").replace("\0", "")
                return Message(error=_explain(ended, noun, step))
            for message in messages:
                if not message.step and message.progress is None:
                    return message
                job.progress = message.progress
                if message.step:
                    job.step = step = message.step
                    elapsed = timezone.now() - job.started_at
                    job.log += f"{elapsed.total_seconds():6.2f} s  {step}\n"
    return Message(error=f"The {noun} did not end within {seconds} s.")


def _explain(ended: ChildEnded, noun: str, step: str) -> str:
    """The model is blamed only if the child had reported a step of its work on the model."""
    during = step and f" while {step[0].lower()}{step[1:]}"
    if ended.killed:
        advice = step and " Free some, or use a smaller model, then reload it."
        return f"The {noun} was killed{during}, most likely for lack of memory.{advice}"
    if ended.signal and step:
        return (
            f"OpenVINO {ended}{during}. The model is damaged or hits a fault in OpenVINO; export "
            "it again."
        )
    return f"The {noun} {ended}{during}. The job's log has the details."
