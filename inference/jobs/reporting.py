"""The inside of a job's child process: it reads one request, and writes `Message`s."""

import os
import sys
from collections.abc import Callable
from typing import TypeVar

import msgspec

from inference.engine.errors import LoadError
from inference.jobs.messages import Message
from inference.process.children import claim_output
from inference.process.parent_watch import watch_parent
from registry.errors import Rejected

T = TypeVar("T")
Report = Callable[[Message], None]


def serve(kind: type[T], work: Callable[[T, Report], Message]) -> None:
    send = claim_output()
    request = msgspec.json.decode(sys.stdin.buffer.readline(), type=kind)
    watch_parent(lambda: os._exit(1))
    try:
        send(work(request, send))
    except (LoadError, Rejected, OSError) as error:
        send(Message(error=str(error)))
