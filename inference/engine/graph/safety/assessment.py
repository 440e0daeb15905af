"""Decides whether a graph may run in the server's process, and whether it may be batched."""

import math

from msgspec.structs import replace

from inference.engine.graph.safety import dataflow, operations, rows
from inference.engine.runtime import ov
from registry.contract.specs import ModelInfo, Safety, Signature

# A graph whose sizes are bounded, but so loosely that one row may take this, counts as unbounded.
_MAX_ROW_BYTES = 256 << 20


def assess(model: ov.Model, info: ModelInfo) -> ModelInfo:
    """Adds `safety` to the info. A model stays batchable only if its graph agrees."""
    writer = _write_by_index(model)
    risk, growth = writer or _risky_operation(model) or unbounded_input(info.signature), 0.0
    if not risk:
        risk, growth = _measure_growth(model, info.signature)
    mixing = ""
    if info.batchable:
        # At a single size, a rotation of the rows by that size would look like no change.
        inputs = info.signature.inputs
        counts = {min(spec.shape[0].nearest(n) for spec in inputs if spec.shape) for n in (3, 8)}
        found = (rows.find_mixing(model, info.example_shapes, count) for count in sorted(counts))
        mixing = next(filter(None, found), "")
        if mixing and writer:
            # Otherwise the message would name the guard that we added to the write.
            mixing = writer
    safety = Safety(risk=risk, writes_by_index=bool(writer), mixing=mixing, bytes_per_value=growth)
    # `quick` was measured for a batch of limited size, and an unbatched request has no such limit.
    info = replace(info, batchable=False, quick=False) if mixing else info
    return replace(info, safety=safety)


def _write_by_index(model: ov.Model) -> str:
    for graph in dataflow.with_bodies(model):
        variable = dataflow.from_request(graph)
        for node in graph.get_ops():
            name = node.get_type_name()
            if (ports := operations.WRITING_BY_INDEX.get(name)) and (
                ports & dataflow.ports_from(node, variable)
            ):
                return f"a request can decide where its {name} operation writes"
    return ""


def _risky_operation(model: ov.Model) -> str:
    variable, from_values = dataflow.from_request(model), dataflow.from_values(model)
    for node in model.get_ordered_ops():
        if node.get_name() not in variable:
            continue
        name, varying = node.get_type_name(), dataflow.ports_from(node, variable)
        if (ports := operations.VALUE_INDEPENDENT.get(name)) is None:
            return f"its {name} operation may take time or memory that depends on a request"
        steered = any(port not in ports for port in dataflow.ports_from(node, from_values))
        if steered or (name in operations.UNCHECKED_READS and 1 in varying):
            return f"a request can decide which memory its {name} operation uses"
        if name in operations.DIVIDING and 1 in varying and not node.get_element_type().is_real():
            return f"a request can make its {name} operation divide an integer by zero"
    return ""


def unbounded_input(signature: Signature) -> str:
    for spec in signature.inputs:
        open_axes = spec.shape is None or any(size.high < 0 for size in spec.shape[1:])
        if open_axes or spec.datatype == "BYTES":
            return f"its input '{spec.name}' can be of any size"
    return ""


def _measure_growth(model: ov.Model, signature: Signature) -> tuple[str, float]:
    """The risk in its tensors' sizes, if any, and the bytes that it takes for each input value."""
    if not model.is_dynamic() and not model.get_variables():
        return "", 0.0
    graph = model.clone()
    variable = dataflow.from_request(graph)
    try:
        values, small = _resize(graph, signature, 2), _sizes(graph, variable)
        _, large = _resize(graph, signature, 4), _sizes(graph, variable)
    except RuntimeError:
        return "the sizes of its tensors cannot be worked out in advance", 0.0
    if any(size > 2 * small.get(name, size) for name, size in large.items()):
        return "its memory grows faster than the number of rows", 0.0
    peak = 2 * max(small.values(), default=0)  # An operation holds its input and its output.
    is_loose = any(not size.fixed for spec in signature.inputs for size in (spec.shape or ())[1:])
    if is_loose and peak / 2 > _MAX_ROW_BYTES:
        return "its largest inputs take much memory", 0.0
    return "", peak / max(values, 1)


def _resize(graph: ov.Model, signature: Signature, count: int) -> int:
    """Gives the graph `count` rows of its largest inputs. Returns how many values those hold."""
    shapes = [
        [size.high if size.high >= 0 else max(count, size.low) for size in spec.shape or ()]
        for spec in signature.inputs
    ]
    graph.reshape({index: ov.PartialShape(shape) for index, shape in enumerate(shapes)})
    return sum(map(math.prod, shapes))


def _sizes(graph: ov.Model, names: set[str]) -> dict[str, int]:
    """The bytes of each named node. Raises `RuntimeError` if a shape is still dynamic."""
    return {
        node.get_name(): _bytes_of(node) for node in graph.get_ops() if node.get_name() in names
    }


def _bytes_of(node: ov.Node) -> int:
    size: int = sum(math.prod(each.shape) * each.get_element_type().size for each in node.outputs())
    if node.get_type_name() == "ScaledDotProductAttention":
        # It scores each query against each key.
        size += 4 * math.prod(list(node.shape)[:-1]) * list(node.get_input_shape(1))[-2]
    return size
