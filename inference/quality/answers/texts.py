"""Answers that are text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Self

import numpy as np

from inference.quality.answers.base import Agreement, Answer


def _words(text: object) -> list[str]:
    """Without case or punctuation. Chinese and Japanese count by character."""
    return re.findall(r"[\u3040-\u9fff]|(?:[^\W\u3040-\u9fff]|')+", str(text).casefold())


@dataclass
class Transcript(Answer):
    METHOD = "one minus their word error rate"

    text: str

    def _agreement(self, baseline: Self) -> Agreement:
        return Agreement(self.accuracy(baseline.text, ()))

    def accuracy(self, expected: Any, labels: Sequence[str]) -> float:
        heard, wanted = np.array(_words(self.text), object), _words(expected)
        steps = edits = np.arange(len(heard) + 1)
        for count, word in enumerate(wanted, 1):  # Levenshtein's table, a row at a time.
            best = np.minimum(edits[1:] + 1, edits[:-1] + (heard != word))
            edits = np.minimum.accumulate(np.append(count, best) - steps) + steps
        return max(0, 1 - int(edits[-1]) / max(len(wanted), 1))

    def __str__(self) -> str:
        return self.text


@dataclass
class Generated(Answer):
    METHOD = "the share of greedy tokens before their first difference"

    text: str
    tokens: list[int]

    def _agreement(self, baseline: Self) -> Agreement:
        if self.text == baseline.text:  # Their vocabularies may differ.
            return Agreement(1)
        pairs = zip(self.tokens, baseline.tokens, strict=False)
        same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        return Agreement(same / max(len(self.tokens), len(baseline.tokens), 1))

    def accuracy(self, expected: Any, labels: Sequence[str]) -> float:
        """The answer must hold the expected words, in a row."""
        if not (wanted := _words(expected)):
            return float(str(expected) in self.text)
        return float(f" {' '.join(wanted)} " in f" {' '.join(_words(self.text))} ")

    def __str__(self) -> str:
        return self.text
