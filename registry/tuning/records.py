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
    clients: int  # For the throughput goal, the most clients to try.
    p99_ms: float | None = None
    budget_seconds: int = BUDGET_SECONDS
    shapes: dict[str, tuple[int, ...]] = {}  # The shape of every input, for a tensor model.
    tokens: int = TOKENS  # The length of each text or prompt, for a text model.


class Point(msgspec.Struct, frozen=True):
    """One measurement, in which each client sends its next request once it has an answer."""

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
    recheck: bool = False  # Part of the final rounds, which compare the leader with the baseline.
    points: tuple[Point, ...] = ()
    error: str = ""  # Why the trial failed, and so cannot win.
    seconds: float = 0.0


class Verdict(msgspec.Struct, frozen=True):
    summary: str
    winner: Changes | None = None  # None means that the current settings should stay.
