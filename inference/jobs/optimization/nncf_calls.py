"""What quantization and compression share: NNCF, with its telemetry off, and its input."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from inference.engine.errors import LoadError
from inference.engine.graph.reading import read_graph
from inference.engine.runtime import explain, ov, passes  # This switches telemetry off.
from inference.jobs.optimization.quantizers import quantizers
from registry.contract.specs import Source
from registry.errors import Rejected

# isort: split
import nncf

__all__ = ["nncf", "require_floats", "translating_errors", "weight_bits", "with_float_weights"]


@contextmanager
def translating_errors() -> Iterator[None]:
    try:
        yield
    except (Rejected, LoadError):
        raise
    except Exception as error:  # NNCF's errors have no common base.
        raise Rejected(f"NNCF could not optimize this graph: {explain(error)}") from None


def require_floats(source: Source, *, weights_only: bool) -> None:
    model = read_graph(source)
    if weights_only and weight_bits(model) <= 4:
        raise Rejected("Its weights have 4 bits already.")
    if quantizers(model):
        raise Rejected("Its graph is quantized already. Optimize the version in floats.")


def weight_bits(model: ov.Model) -> int:
    """The width that most of the weights have."""
    counts = Counter[int]({32: 0})
    for node in model.get_ops():
        if node.get_type_name() == "Constant":
            counts[node.get_element_type().bitwidth] += math.prod(node.shape)
    return counts.most_common(1)[0][0]


def with_float_weights(model: ov.Model) -> ov.Model:
    """NNCF passes over weights that are compressed already, so they are expanded first."""
    if weight_bits(model) <= 8:
        manager = passes.Manager()
        manager.register_pass(passes.ConstantFolding())
        manager.run_passes(model)
    return model
