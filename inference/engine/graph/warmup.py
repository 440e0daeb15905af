"""Makes synthetic inputs for a model, and uses them to learn whether it can be batched."""

from collections.abc import Iterator

import numpy as np

from inference.engine.datatypes import DTYPES, FLOATS, Tensor, strings
from inference.engine.execution.slot import AnySlot, Outputs
from registry.contract.specs import Signature, TensorSpec

Shapes = tuple[tuple[int, ...], ...]


def likely_shapes(signature: Signature) -> Iterator[Shapes]:
    """Guesses for the sizes that the model leaves open, the likeliest first."""
    guesses = [((1, 3, 224, 224), 8), ((1, 224, 224, 3), 64), ((1, 1, 64, 64), 1)]
    shapes = (tuple(_guess(spec, *guess) for spec in signature.inputs) for guess in guesses)
    return iter(dict.fromkeys(shapes))


def invent_inputs(
    signature: Signature, shapes: Shapes, seed: int = 0, integers: int = 2
) -> list[Tensor]:
    """Seed 0 is the safest input. Higher seeds are larger, so that they stand out in a batch."""
    random = np.random.default_rng(seed)
    tensors = []
    for spec, shape in zip(signature.inputs, shapes, strict=True):
        if spec.datatype == "BYTES":
            words = [b"word %d" % n for n in random.integers(100, size=shape).flat]
            tensors.append(strings(words).reshape(shape))
            continue
        if spec.datatype in FLOATS:
            values = np.asarray(random.random(shape)) * (1 + seed)
        elif spec.datatype == "UINT8":
            values = np.asarray(random.integers(min(256, 64 * (1 + seed)), size=shape))
        else:
            # Ids, masks and segment numbers all accept 0 and 1.
            values = np.asarray(random.integers(integers, size=shape)) if seed else np.ones(shape)
        tensors.append(values.astype(DTYPES[spec.datatype]))
    return tensors


def nan_outputs(signature: Signature, outputs: Outputs) -> tuple[str, ...]:
    """The outputs that have values, and no value but NaN."""
    pairs = zip(signature.outputs, outputs, strict=True)
    floats = ((spec.name, each) for spec, each in pairs if spec.datatype in FLOATS and each.size)
    return tuple(name for name, each in floats if np.isnan(each).all())


def rows_are_independent(slot: AnySlot, signature: Signature, shapes: Shapes) -> bool:
    """Whether each row of a batch gets the answer that it would get alone."""
    # Strings are padded to the longest, so one long text would inflate a whole batch.
    if signature.takes_strings:
        return False
    if slot.stateful or not signature.inputs or not _has_batch_axis(signature):
        return False
    size = min(spec.shape[0].nearest(3) for spec in signature.inputs if spec.shape)
    rows = [invent_inputs(signature, shapes, seed) for seed in range(size)]
    # These need not make sense to the model, only differ, since their own answers are not read.
    others = [invent_inputs(signature, shapes, size + n, integers=100) for n in range(size - 1)]
    alone = [slot.run([row]) for row in rows]
    together = slot.run(rows)
    among_others = slot.run([rows[0], *others])
    if any(output.shape[:1] != (size,) for output in together + among_others):
        return False
    # Another batch size may pick other kernels, so that match is loose. Other neighbours in a
    # batch of the same size may change nothing, so that match is tight.
    return all(
        _agree(outputs, _row(together, index), 2e-2) for index, outputs in enumerate(alone)
    ) and _agree(_row(together, 0), _row(among_others, 0), 1e-6)


def _guess(spec: TensorSpec, image: tuple[int, ...], length: int) -> tuple[int, ...]:
    shape = spec.shape or ()
    sizes = image if len(shape) == 4 else (1, *[length] * len(shape))
    return tuple(dimension.nearest(size) for dimension, size in zip(shape, sizes, strict=False))


def _has_batch_axis(signature: Signature) -> bool:
    return all(
        spec.shape and spec.shape[0].allows(1) and spec.shape[0].allows(2)
        for spec in signature.inputs
    )


def _row(outputs: Outputs, index: int) -> Outputs:
    return [output[index : index + 1] for output in outputs]


def _agree(first: Outputs, second: Outputs, tolerance: float) -> bool:
    for a, b in zip(first, second, strict=True):
        if a.shape != b.shape:
            return False
        if a.dtype.kind in "biuO":
            if not np.array_equal(a, b):
                return False
            continue
        a, b = a.astype(np.float64), b.astype(np.float64)
        scale = np.abs(a[np.isfinite(a)]).max(initial=0)
        # NaNs would match whatever the model does, so they count as disagreement.
        if not np.allclose(a, b, rtol=0, atol=tolerance * scale):
            return False
    return True
