"""Answers that choose a class, or put documents in order."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from inference.quality.answers.base import Agreement, Answer, mean, plain

NEAR_TIE = 0.9  # The second class is at least this likely, relative to the first.
_EQUAL_SCORES = 0.01
_MOST_DOCUMENTS = 100  # The number of pairs grows with the square.


@dataclass
class Classes(Answer):
    METHOD = "their top class"

    rows: list[dict[str, float]]  # The likeliest labels with their probabilities, best first.

    def _agreement(self, baseline: Self) -> Agreement:
        pairs = list(zip(self.rows, baseline.rows, strict=False))
        tipped = [(new, old) for new, old in pairs if _top(new) != _top(old)]
        wrong = sum(not (_is_close(new, old) and _is_close(old, new)) for new, old in tipped)
        score = mean([len(pairs) - wrong], len(self.rows), len(baseline.rows))
        return Agreement(score, near_tie=len(tipped) > wrong)

    def accuracy(self, expected: Any, labels: Sequence[str]) -> float:
        if not isinstance(expected, list):
            expected = [expected]
        elif len(expected) > len(self.rows) == 1 and {*map(type, expected)} <= {int, float}:
            expected = [expected.index(max(expected))]  # One value for each class.
        pairs = zip(self.rows, expected, strict=False)
        right = [_names(_top(row), wanted, labels) for row, wanted in pairs]
        return mean(right, len(self.rows), len(expected))

    def __str__(self) -> str:
        return "; ".join(f"{_top(row)} ({row[_top(row)]:.0%})" for row in self.rows[:8])


def _top(row: dict[str, float]) -> str:
    return next(iter(row))


def _is_close(row: dict[str, float], other: dict[str, float]) -> bool:
    return row.get(_top(other), -1) >= NEAR_TIE * row[_top(row)]


def _names(label: str, expected: object, labels: Sequence[str]) -> bool:
    wanted = plain(expected)
    is_index = wanted.isascii() and wanted.isdecimal() and len(wanted) < 10 and wanted not in labels
    if is_index and int(wanted) < len(labels):
        wanted = plain(labels[int(wanted)])
    return wanted in map(plain, [label, *label.split(",")])  # ImageNet's labels list synonyms.


@dataclass
class Order(Answer):
    METHOD = "the share of pairs of documents that are in the same order"

    scores: dict[int, float]  # By the document's index, best first.

    def _agreement(self, baseline: Self) -> Agreement:
        old, new = baseline.scores, self.scores
        pairs = list(itertools.combinations(itertools.islice(old, _MOST_DOCUMENTS), 2))
        if not pairs:
            return Agreement(float([*old] == [*new]))
        gaps = [(old[a] - old[b], new.get(a, -1) - new.get(b, -1)) for a, b in pairs]
        turned = [max(before, -after) for before, after in gaps if after <= 0 and before != after]
        wrong = sum(gap > _EQUAL_SCORES for gap in turned)
        return Agreement(1 - wrong / len(pairs), near_tie=len(turned) > wrong)

    def accuracy(self, expected: Any, labels: Sequence[str]) -> float:
        """`expected` is the best document's index, or a list of the first few."""
        wanted = expected if isinstance(expected, list) else [expected]
        return float([*self.scores][: len(wanted)] == wanted)

    def __str__(self) -> str:
        return ", ".join(f"#{index} ({score:.2f})" for index, score in [*self.scores.items()][:8])
