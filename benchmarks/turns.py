"""Measures several sides in turns, so that a machine's drift hits them all alike."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from benchmarks.results.table import Progress, figure

T = TypeVar("T")


def take_turns(
    sides: Mapping[str, Callable[[], T]],
    rounds: int,
    rate: Callable[[T], float],
    progress: Progress,
) -> dict[str, list[T]]:
    """Each side's results, after a turn to warm up. Every other round reverses the order."""
    results: dict[str, list[T]] = {name: [] for name in sides}
    for measure in sides.values():
        measure()
    for number in range(rounds):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            results[name].append(sides[name]())
        progress(", ".join(f"{name} {figure(rate(each[-1]))}" for name, each in results.items()))
    return results
