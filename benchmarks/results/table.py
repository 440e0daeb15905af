"""What every benchmark hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Ratio:
    """Vinoteca's median rate over a peer's. It gets a bar in the chart."""

    work: str
    against: str
    reached: float
    target: float | None = None


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    rounds: object = None  # Every figure behind the rows, in types that JSON or msgspec knows.
    ratios: Sequence[Ratio] = ()

    def markdown(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        return "\n".join([f"## {self.title}\n", *(f"| {' | '.join(row)} |" for row in lines)])


def figure(value: float) -> str:
    """Three digits or more."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def median_and_range(values: Sequence[float]) -> tuple[str, str]:
    return figure(median(values)), f"{figure(min(values))}-{figure(max(values))}"
