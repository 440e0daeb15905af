"""When a traced request waited for a model, and when it ran. Times are by `time.monotonic`."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

import msgspec

from registry.contract.specs import Spec

P = ParamSpec("P")
T = TypeVar("T")

MAX_RUNS = 100  # A pipeline may split one request into thousands of slices.


class Run(msgspec.Struct, gc=False):
    """One pass through a model's queue. A time stays 0 if the request does not get that far."""

    model: str
    version: int
    arrived: float
    started: float = 0.0
    ended: float = 0.0
    batch_size: int = 0  # The number of requests that ran together.
    first_text: float = 0.0  # Of a language model.


class Timeline:
    """The runs of one request. A pipeline, a long list of texts or a recording has several."""

    def __init__(self, parent: object) -> None:
        self.parent = parent  # The caller's place in its trace. Only the tracer reads this.
        self.runs: list[Run] = []
        self.omitted = 0

    def add(self, spec: Spec, arrived: float | None = None) -> Run | None:
        if len(self.runs) >= MAX_RUNS:
            self.omitted += 1
            return None
        self.runs.append(run := Run(spec.name, spec.version, arrived or time.monotonic()))
        return run


# None unless tracing is on. The tasks that a request starts inherit its timeline.
current: ContextVar[Timeline | None] = ContextVar("timeline", default=None)


def timed(spec: Spec, work: Callable[P, T]) -> Callable[P, T]:
    """For work that is about to wait for a thread. It is a run of the current request."""
    if not ((line := current.get()) and (run := line.add(spec))):
        return work

    def noting_times(*arguments: P.args, **options: P.kwargs) -> T:
        run.started = time.monotonic()
        try:
            return work(*arguments, **options)
        finally:
            run.ended = time.monotonic()

    return noting_times
