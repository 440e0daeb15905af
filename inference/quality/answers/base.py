from collections.abc import Sequence
from typing import Any, NamedTuple, Self


class Agreement(NamedTuple):
    score: float  # From 0 to 1.
    near_tie: bool = False  # The answers differ, but that does not count.

    @property
    def changed(self) -> bool:
        return self.score < 0.99


class Answer:
    """Its `str` is a short text for people."""

    METHOD: str  # Completes "Answers are compared by …".

    def compare(self, baseline: "Answer") -> Agreement:
        return self._agreement(baseline) if type(baseline) is type(self) else Agreement(0)

    def _agreement(self, baseline: Self) -> Agreement:
        raise NotImplementedError

    def accuracy(self, expected: Any, labels: Sequence[str]) -> float:
        """From 0 to 1. `labels` say what a class's index stands for."""
        raise NotImplementedError


def mean(scores: Sequence[float], *counts: int) -> float:
    """`counts` are the numbers of rows in the two answers. A row that one lacks scores 0."""
    return sum(scores) / most if (most := max(counts)) else 1


def plain(label: object) -> str:
    """People write a label in any case, and a folder's name often has no spaces."""
    whole = isinstance(label, float) and label.is_integer()
    return " ".join(str(int(label) if whole else label).replace("_", " ").casefold().split())  # type: ignore[call-overload]
