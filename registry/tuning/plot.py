"""Lays out throughput against latency. The latency's axis is logarithmic."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from registry.tuning.records import LATENCY, Point, TuningOptions

WIDTH, HEIGHT = 720, 340
LEFT, RIGHT, TOP, BOTTOM = 72, WIDTH - 24, 20, HEIGHT - 46


class Series(NamedTuple):
    label: str
    role: str
    points: Sequence[Point]


class Dot(NamedTuple):
    x: int
    y: int
    point: Point


class Tick(NamedTuple):
    at: int
    value: float


class Plot(NamedTuple):
    curves: list[tuple[Series, list[Dot]]]
    across: list[Tick]
    up: list[Tick]
    limit: int | None
    measure: str
    frame: dict[str, int]


def lay_out(options: TuningOptions, series: Sequence[Series]) -> Plot | None:
    def latency(point: Point) -> float:
        return point.p50_ms if options.goal == LATENCY else point.p99_ms

    if not (points := [point for each in series for point in each.points]):
        return None
    times = [*map(latency, points), *filter(None, [options.p99_ms])]
    low, high = min(times) / 1.15, max(times) * 1.15
    rates = _even_steps(max(point.requests_per_second for point in points))

    def x(ms: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * math.log(ms / low) / math.log(high / low))

    def y(rate: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * rate / rates[-1])

    return Plot(
        curves=[
            (each, [Dot(x(latency(p)), y(p.requests_per_second), p) for p in each.points])
            for each in series
        ],
        across=[Tick(x(ms), ms) for ms in _round_times(low, high)],
        up=[Tick(y(rate), rate) for rate in rates],
        limit=x(options.p99_ms) if options.p99_ms else None,
        measure="p50" if options.goal == LATENCY else "p99",
        frame={"width": WIDTH, "height": HEIGHT}
        | {"left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM},
    )


def _even_steps(most: float) -> list[float]:
    """From 0 to the first round number that is not below `most`."""
    power = 10.0 ** math.floor(math.log10(most / 5))
    step = next(power * each for each in (1, 2, 5, 10) if power * each * 6 >= most)
    return [step * count for count in range(math.ceil(most / step) + 1)]


def _round_times(low: float, high: float) -> list[float]:
    if high / low < 10:
        steps = _even_steps(high - low)
        first = math.ceil(low / steps[1]) * steps[1]
        return [first + step for step in steps if first + step <= high]
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    digits = (1, 2, 5) if high / low < 3000 else (1,)
    return [
        ms for power in powers for digit in digits if low <= (ms := digit * 10.0**power) <= high
    ]
