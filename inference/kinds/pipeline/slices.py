"""Splits a pipeline's tensors along axis 0, and stacks the pieces again."""

from collections import defaultdict

import numpy as np

from inference.engine.datatypes import Tensor
from inference.engine.errors import InvalidInput, NoResult
from registry.pipelines.definition import MAX_SLICES

Tensors = dict[str, Tensor]
Slices = dict[tuple[int, ...], Tensors]  # Keyed by the slice's index under each demultiplexer.


def split(whole: Slices, count: int, subject: str) -> Slices:
    """A `count` of 0 accepts any number of slices."""
    slices = {}
    for place, tensors in whole.items():
        lengths = {len(tensor) if tensor.ndim else -1 for tensor in tensors.values()}
        length = max(lengths)
        if len(lengths) > 1 or not 0 <= length <= MAX_SLICES or count not in (0, length):
            shapes = ", ".join(f"'{name}' {list(each.shape)}" for name, each in tensors.items())
            wanted = count or f"the same number, up to {MAX_SLICES:,}, of"
            raise InvalidInput(f"{subject} must give {wanted} slices on axis 0, but has {shapes}.")
        if not length:
            raise NoResult(f"{subject} gave no slices.")
        for index in range(length):
            slices[*place, index] = {name: each[index, ...] for name, each in tensors.items()}
    return slices


def gather(slices: Slices, subject: str) -> Slices:
    """Undoes the innermost split."""
    groups: defaultdict[tuple[int, ...], list[Tensors]] = defaultdict(list)
    for place, tensors in slices.items():
        groups[place[:-1]].append(tensors)
    return {
        place: {name: _stacked([each[name] for each in group], name, subject) for name in group[0]}
        for place, group in groups.items()
    }


def _stacked(parts: list[Tensor], name: str, subject: str) -> Tensor:
    if len(shapes := sorted({part.shape for part in parts})) > 1:
        raise InvalidInput(
            f"{subject} cannot gather '{name}': its slices have the shapes {list(shapes[0])} and "
            f"{list(shapes[-1])}."
        )
    return np.stack(parts)
