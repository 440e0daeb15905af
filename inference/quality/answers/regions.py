"""Answers that mark parts of a text or an image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from inference.quality.answers.base import Agreement, Answer, mean, plain

_LEAST_OVERLAP = 0.5
_MOST = 300  # In one row. Matching them takes time that grows with the square.


class Region(NamedTuple):
    label: str
    sides: tuple[tuple[float, float], ...]  # Its start and end on each axis.
    text: str = ""

    def overlap(self, other: "Region") -> float:
        """The intersection over the union."""
        pairs = zip(self.sides, other.sides, strict=True)
        both = math.prod(max(0, min(a[1], b[1]) - max(a[0], b[0])) for a, b in pairs)
        union = sum(math.prod(end - start for start, end in r.sides) for r in (self, other)) - both
        return both / union if union else float(self.sides == other.sides)


@dataclass
class Regions(Answer):
    METHOD = "the share of boxes or spans that have the same label and overlap by half"

    rows: list[list[Region]]

    def _agreement(self, baseline: Self) -> Agreement:
        pairs = zip(self.rows, baseline.rows, strict=False)
        scores = [_f1(new[:_MOST], old[:_MOST]) for new, old in pairs]
        return Agreement(mean(scores, len(self.rows), len(baseline.rows)))

    def accuracy(self, expected: Any, labels: Sequence[str]) -> float:
        """`expected` names a label or a text that is to be found, or is a list of those."""
        wanted = {*map(plain, expected if isinstance(expected, list) else [expected])}
        found = {
            plain(name) for row in self.rows for each in row for name in (each.label, each.text)
        }
        return len(wanted & found) / len(wanted) if wanted else float(not found)

    def __str__(self) -> str:
        shown = [
            f"{each.label} {each.text or [n for side in each.sides for n in side]}".strip()
            for row in self.rows
            for each in row
        ]
        return "; ".join(shown[:12]) or "nothing"


def _f1(new: list[Region], old: list[Region]) -> float:
    left = list(old)
    for region in new:
        best = max((r for r in left if r.label == region.label), key=region.overlap, default=None)
        if best and region.overlap(best) >= _LEAST_OVERLAP:
            left.remove(best)
    return 2 * (len(old) - len(left)) / (len(new) + len(old)) if new or old else 1
