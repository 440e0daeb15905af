"""Adds up an evaluation's figures, and keeps the examples that are worth showing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

import numpy as np

from inference.jobs.evaluation.previews import preview, short
from inference.quality.answers.base import Agreement, Answer
from registry.contract.examples import Example
from registry.contract.gates import Difference, Figures, Result

MAX_SHOWN = 60
_ORDER = ("failed", "changed", "near tie", "wrong", "same")


class Outcome(NamedTuple):
    answer: Answer | None
    seconds: float
    error: str = ""

    def __str__(self) -> str:
        return short(self.error or str(self.answer or "It answered."))


@dataclass
class _Side:
    accuracies: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    errors: int = 0

    def add(self, outcome: Outcome, expected: object, labels: Sequence[str]) -> float | None:
        self.errors += bool(outcome.error)
        self.seconds += [] if outcome.error else [outcome.seconds]
        if expected is None:
            return None
        self.accuracies.append(outcome.answer.accuracy(expected, labels) if outcome.answer else 0)
        return self.accuracies[-1]

    def figures(self) -> Figures:
        times = np.percentile(self.seconds, [50, 95]) * 1000 if self.seconds else (None, None)
        p50, p95 = (each and float(f"{each:.3g}") for each in times)
        accuracy = fmean(self.accuracies) if self.accuracies else None
        return Figures(accuracy=accuracy, errors=self.errors, p50_ms=p50, p95_ms=p95)


class Scores:
    def __init__(
        self, labels: Sequence[str], own_labels: Sequence[str], *, shows_all: bool
    ) -> None:
        """`labels` are the baseline's. They hold for both versions, if both have the same ones."""
        self._labels = labels
        self._own_labels = labels if set(labels) == set(own_labels) else own_labels
        self._shows_all, self._count, self._method = shows_all, 0, ""
        self._own, self._baseline = _Side(), _Side()
        self._agreements: list[Agreement] = []
        self._shown: dict[str, list[Difference]] = {verdict: [] for verdict in _ORDER}

    def add(self, example: Example, own: Outcome, baseline: Outcome | None) -> None:
        self._count += 1
        accuracy, agreement = self._own.add(own, example.expected, self._own_labels), None
        if baseline is not None:
            self._baseline.add(baseline, example.expected, self._labels)
            if baseline.answer:
                agreement = own.answer.compare(baseline.answer) if own.answer else Agreement(0)
                self._agreements.append(agreement)
                self._method = self._method or baseline.answer.METHOD
        verdict = _verdict(own, agreement, accuracy)
        if len(shown := self._shown[verdict]) < MAX_SHOWN and (
            verdict != "same" or self._shows_all
        ):
            text, picture = preview(example.input)
            shown.append(
                Difference(
                    place=short(example.place),
                    verdict=verdict,
                    input=text,
                    picture=picture,
                    expected="" if example.expected is None else short(str(example.expected)),
                    before="" if baseline is None else str(baseline),
                    after=str(own),
                    score=agreement and agreement.score,
                )
            )

    def result(self, nan_outputs: tuple[str, ...]) -> Result:
        agreements, had_baseline = self._agreements, self._baseline != _Side()
        return Result(
            examples=self._count,
            own=self._own.figures(),
            baseline=self._baseline.figures() if had_baseline else None,
            agreement=fmean(each.score for each in agreements) if agreements else None,
            changed=sum(each.changed for each in agreements),
            near_ties=sum(each.near_tie for each in agreements),
            method=self._method,
            nan_outputs=nan_outputs,
        )

    def differences(self) -> tuple[Difference, ...]:
        return tuple(each for verdict in _ORDER for each in self._shown[verdict])[:MAX_SHOWN]


def _verdict(own: Outcome, agreement: Agreement | None, accuracy: float | None) -> str:
    if own.error:
        return "failed"
    if agreement and (agreement.changed or agreement.near_tie):
        return "changed" if agreement.changed else "near tie"
    return "wrong" if accuracy is not None and accuracy < 0.99 else "same"
