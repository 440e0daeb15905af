"""A tuning's options, trials and verdict. They are stored as JSON, so new fields need defaults."""

from typing import Any

import msgspec

LATENCY, THROUGHPUT = GOALS = ("latency", "throughput")
CLIENTS = {LATENCY: 1, THROUGHPUT: 64}
BUDGET_SECONDS = 180
GENERATION_BUDGET_SECONDS = 600  # Each trial loads the model, and a request takes seconds.
TOKENS = 64
ANSWER_TOKENS = 32

Changes = dict[str, Any]  # The settings that differ from the baseline's, with their whole values.


class TuningOptions(msgspec.Struct, frozen=True, kw_only=True):
    goal: str
    clients: int  # For throughput, the most to try.
    p99_ms: float | None = None
    budget_seconds: int = BUDGET_SECONDS
    shapes: dict[str, tuple[int, ...]] = {}  # Of every input, for a tensor model.
    tokens: int = TOKENS  # In each text or prompt, for the others.


class Point(msgspec.Struct, frozen=True):
    """What a number of callers got, each sending its next request once it had an answer."""

    clients: int
    requests_per_second: float
    p50_ms: float
    p99_ms: float


class Plan(msgspec.Struct, frozen=True):
    changes: Changes
    clients: tuple[int, ...]
    recheck: bool = False


class Trial(msgspec.Struct, frozen=True, kw_only=True):
    changes: Changes
    recheck: bool = False  # One of the rounds that set the leader against the baseline.
    points: tuple[Point, ...] = ()
    error: str = ""  # Why it cannot win.
    seconds: float = 0.0


class Verdict(msgspec.Struct, frozen=True):
    summary: str
    winner: Changes | None = None  # None says to keep the settings.
