"""Checks that a trial's answers match the baseline's, within the precision of each."""

from typing import NamedTuple

import numpy as np

from inference.engine.datatypes import Tensor
from inference.engine.workload import Answer

# As a share of the output's largest value. A precision that is not listed gets the loosest.
_TOLERANCES = {"f32": 1e-3, "float32": 1e-3, "float64": 1e-3, "f16": 1e-2, "float16": 1e-2}
_LOOSEST_TOLERANCE = 5e-2


class Answers(NamedTuple):
    values: list[Answer]
    precision: str  # What the device computed in.


def disagreement(baseline: Answers, trial: Answers) -> str:
    for old, new in zip(baseline.values, trial.values, strict=True):
        if isinstance(old, str) or isinstance(new, str):
            if old != new:
                return f"Its greedy answer differs from the baseline's: {new!r}, not {old!r}."
            continue
        for number, (before, after) in enumerate(zip(old, new, strict=True), 1):
            precisions = baseline.precision, trial.precision, before.dtype.name
            tolerance = max(_TOLERANCES.get(each, _LOOSEST_TOLERANCE) for each in precisions)
            if fault := _difference(before, after, tolerance):
                return f"Its output {number} differs from the baseline's {fault}."
    return ""


def _difference(old: Tensor, new: Tensor, tolerance: float) -> str:
    if old.shape != new.shape:
        return f"in shape: {list(new.shape)}, not {list(old.shape)}"
    if old.dtype.kind in "biuO":
        return "" if np.array_equal(old, new) else "in values that must be exact"
    old, new = old.astype(np.float64), new.astype(np.float64)
    finite = np.isfinite(old)
    if not np.isfinite(new[finite]).all() or not np.array_equal(old[~finite], new[~finite], True):
        return "in which values are finite"
    gap = np.abs(old[finite] - new[finite]).max(initial=0)
    allowed = tolerance * np.abs(old[finite]).max(initial=0)
    return f"by {gap:.2g}, where {allowed:.2g} is allowed" if gap > allowed else ""
