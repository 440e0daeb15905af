"""Remembers input shapes that fail whatever their values, so that each costs one recompilation."""

from inference.engine.execution.compiled import read_unchanged
from inference.engine.execution.slot import Inputs, WithState
from inference.engine.graph.warmup import Shapes
from inference.engine.runtime import ov
from registry.contract.specs import Spec

_MAX_REMEMBERED = 1000


class RefusedShapes:
    """Any thread may call it: the dictionary is replaced, never changed."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._reasons: dict[Shapes, str] = {}

    def reason(self, inputs: Inputs) -> str | None:
        return self._reasons.get(_shapes(inputs)) if self._reasons else None

    def learn(self, inputs: Inputs, reason: str) -> bool:
        """Call it with inputs that have just failed. Returns whether their shapes alone caused the
        failure, and if so remembers the shapes."""
        if isinstance(inputs, WithState):
            return False  # What fails with one sequence's state may suit another's.
        shapes = _shapes(inputs)
        model = read_unchanged(self._spec)
        try:
            model.reshape({index: ov.PartialShape(shape) for index, shape in enumerate(shapes)})
        except RuntimeError:
            kept = self._reasons if len(self._reasons) < _MAX_REMEMBERED else {}
            self._reasons = {**kept, shapes: reason}
            return True
        return False


def _shapes(inputs: Inputs) -> Shapes:
    return tuple(tensor.shape for tensor in inputs)
