"""Answers that are tensors or vectors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from inference.engine.datatypes import Tensor
from inference.engine.scores import softmax
from inference.quality.answers.base import Agreement, Answer, plain
from inference.quality.answers.classes import Classes
from registry.contract.specs import ModelInfo

TOLERANCE = 0.01  # As a share of an output's largest value.
_NAMES_SCORES = re.compile("logit|prob|softmax", re.I)
_NAMES_CLASS = re.compile(r"(output_)?(label|class(es)?)", re.I)
_MOST_ROWS, _KEPT_CLASSES = 4096, 5


@dataclass
class Values(Answer):
    METHOD = f"their values, within {TOLERANCE:.0%} of each output's largest"

    outputs: dict[str, Tensor]

    def _agreement(self, baseline: Self) -> Agreement:
        pairs = ((self.outputs.get(name), old) for name, old in baseline.outputs.items())
        return Agreement(float(all(new is not None and _is_close(new, old) for new, old in pairs)))

    def accuracy(self, expected: Any, labels: Sequence[str]) -> float:
        """`expected` is for the first output, or else is an object with a key for each."""
        wanted = expected if isinstance(expected, dict) else {next(iter(self.outputs)): expected}
        pairs = ((self.outputs.get(name), values) for name, values in wanted.items())
        return float(all(got is not None and _is_right(got, values) for got, values in pairs))

    def __str__(self) -> str:
        return "; ".join(f"{name}: {_shown(each)}" for name, each in [*self.outputs.items()][:4])


def _is_close(new: Tensor, old: Tensor) -> bool:
    if new.shape != old.shape or old.dtype.kind in "biuO" or new.dtype.hasobject:
        return np.array_equal(new, old)
    new, old = new.astype(np.float64), old.astype(np.float64)
    largest = np.abs(old[np.isfinite(old)]).max(initial=0)
    return np.allclose(new, old, rtol=0, atol=TOLERANCE * largest + 1e-6, equal_nan=True)


def _is_right(got: Tensor, expected: Any) -> bool:
    try:
        wanted = np.ravel(np.array(expected, object if got.dtype.hasobject else np.float64))
    except (ValueError, TypeError):
        return False
    if got.dtype.hasobject:
        return [*map(plain, wanted)] == [plain(each.decode(errors="replace")) for each in got.flat]
    values = got.ravel().astype(np.float64)
    if got.size == 1 and type(expected) is int and expected in (0, 1) and 0 <= values[0] <= 1:
        return bool(round(values[0]) == expected)  # The probability of one of two classes.
    return _is_close(values, wanted)


def _shown(tensor: Tensor) -> str:
    first = tensor.ravel()[:8].tolist()
    texts = (v.decode(errors="replace")[:80] if isinstance(v, bytes) else f"{v:.4g}" for v in first)
    return f"[{', '.join(texts)}{', …' * (tensor.size > 8)}]"


@dataclass
class Vectors(Answer):
    METHOD = "the cosine of their vectors"

    rows: Tensor

    def _agreement(self, baseline: Self) -> Agreement:
        if self.rows.shape != baseline.rows.shape:
            return Agreement(0)
        lengths = np.linalg.norm(self.rows, axis=-1) * np.linalg.norm(baseline.rows, axis=-1)
        cosines = (self.rows * baseline.rows).sum(axis=-1) / lengths.clip(1e-30)
        cosines[(self.rows == baseline.rows).all(axis=-1)] = 1
        return Agreement(float(np.nan_to_num(cosines).clip(0, 1).mean()))

    def accuracy(self, expected: Any, labels: Sequence[str]) -> float:
        try:
            wanted = np.array(expected, np.float64).reshape(self.rows.shape)
        except (ValueError, TypeError):
            return 0
        return self._agreement(type(self)(wanted)).score

    def __str__(self) -> str:
        return _shown(self.rows)


@dataclass
class Heads(Answer):
    """A model's classes, and its other outputs."""

    METHOD = "their top class, and their other outputs' values"

    parts: list[Answer]

    def _agreement(self, baseline: Self) -> Agreement:
        if len(self.parts) != len(baseline.parts):
            return Agreement(0)
        found = [new.compare(old) for new, old in zip(self.parts, baseline.parts, strict=True)]
        return Agreement(min(each.score for each in found), any(each.near_tie for each in found))

    def accuracy(self, expected: Any, labels: Sequence[str]) -> float:
        return self.parts[0].accuracy(expected, labels)

    def __str__(self) -> str:
        return "; ".join(map(str, self.parts))


def of_tensors(outputs: dict[str, Tensor], info: ModelInfo, *, expects_class: bool) -> Answer:
    """An output is classes if it has labels, is named or looks like scores of classes, or is the
    first that can be when the example expects a class."""
    labelled = info.output_labels | ({c.output: c.labels} if (c := info.classifier) else {})
    parts: list[Answer] = []
    others = {}
    for name in sorted(outputs, key=lambda name: (name not in labelled, not _is_class(name))):
        tensor, labels = outputs[name], labelled.get(name, info.labels)
        # A classical model gives a label, and scores that only say the same again.
        if _is_class(name) and tensor.dtype.kind in "iuO" and 0 < tensor.size <= _MOST_ROWS:
            texts = (
                v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in tensor.flat
            )
            if len(outputs) <= 2 and all(_is_finite(each) for each in outputs.values()):
                return parts[0] if parts else Classes([{text: 1} for text in texts])
        if (rows := _score_rows(tensor)) is not None:
            shares = rows.min() >= 0 and np.allclose(rows.sum(axis=1), 1, atol=0.01)
            labels = labels if len(labels) == rows.shape[1] else ()
            if labels or shares or (expects_class and not parts) or _NAMES_SCORES.search(name):
                parts.append(_classes(rows if shares else softmax(rows), labels))
                continue
        others[name] = tensor
    if not parts:
        return Values(outputs)
    parts += [Values(others)] if others else []
    return parts[0] if len(parts) == 1 else Heads(parts)


def _is_finite(tensor: Tensor) -> bool:
    return tensor.dtype.hasobject or bool(np.isfinite(tensor).all())


def _is_class(name: str) -> bool:
    return bool(_NAMES_CLASS.fullmatch(name))


def _score_rows(tensor: Tensor) -> Tensor | None:
    shape = list(tensor.shape)
    while len(shape) > 2 and shape[-1] == 1:
        shape.pop()
    if tensor.dtype.kind in "biuO" or not (0 < len(shape) <= 3 and tensor.size and shape[-1] > 1):
        return None
    rows = tensor.reshape(-1, shape[-1])
    if len(rows) > _MOST_ROWS or not np.isfinite(rows := rows.astype(np.float64)).all():
        return None
    return rows


def _classes(probabilities: Tensor, labels: Sequence[str]) -> Classes:
    best = (-probabilities).argsort(axis=1, kind="stable")[:, :_KEPT_CLASSES].tolist()
    rows: list[dict[str, float]] = []
    for row, places in zip(probabilities, best, strict=True):
        rows.append({})
        for place in places:  # Two classes may have the same label.
            rows[-1].setdefault(labels[place] if labels else str(place), float(row[place]))
    return Classes(rows)
