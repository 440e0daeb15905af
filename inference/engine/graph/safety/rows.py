"""Decides whether one row of a batch can affect another row's answer.

It fixes the graph's shapes at a small batch, and follows the rows through it. Each tensor that
depends on a request's values gets a mask, with a bit for each row that an element may depend on.
A mask has its tensor's rank, and the size 1 along axes on which it does not vary.
"""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from inference.engine.graph.safety import operations
from inference.engine.graph.safety.dataflow import reads
from inference.engine.runtime import core, ops, ov

Mask = NDArray[np.uint8]
Masks = dict[int, Mask]  # By input port. A port that depends on no request's values has no mask.


class _Unknown(Exception):
    """We cannot tell which elements an output depends on."""


def find_mixing(model: ov.Model, shapes: Sequence[tuple[int, ...]], rows: int) -> str:
    """Why requests cannot share a batch, as a clause. Empty if they can."""
    graph = model.clone()
    try:
        graph.reshape({n: ov.PartialShape([rows, *shape[1:]]) for n, shape in enumerate(shapes)})
    except RuntimeError:
        return "its graph does not take several rows"
    masks = {
        (node.get_name(), 0): _by_row(rows, len(shape))
        for node, shape in zip(graph.get_parameters(), shapes, strict=True)
    }
    for node in graph.get_ordered_ops():
        try:
            outputs = _follow(node, masks)
        except Exception:  # A case that no rule foresees must not keep the model from loading.
            return f"its {node.get_type_name()} operation might reach another request's row"
        if any((mask & (mask - 1)).any() for mask in outputs):
            return f"its {node.get_type_name()} operation combines the rows of a batch"
        masks |= {(node.get_name(), port): mask for port, mask in enumerate(outputs)}
    for result in graph.get_results():
        mask = masks.get((result.get_name(), 0))
        if mask is not None and (
            tuple(result.shape)[:1] != (rows,) or (mask & ~_by_row(rows, mask.ndim)).any()
        ):
            return "an output does not keep the rows in their places"
    return ""


def _by_row(rows: int, rank: int) -> Mask:
    return np.array([1 << row for row in range(rows)], np.uint8).reshape(-1, *[1] * (rank - 1))


def _follow(node: ov.Node, known: dict[tuple[str, int], Mask]) -> list[Mask]:
    """The masks of a node's outputs. Empty if they depend on no request's values."""
    node.validate_and_infer_types()
    if node.get_type_name() == "ShapeOf":
        # With constants here, positions that are computed from shapes can be evaluated alone.
        shape = np.array(tuple(node.get_input_shape(0)), node.get_element_type().to_dtype())
        node.output(0).replace(ops.constant(shape).output(0))
        return []
    keys = [(value.get_node().get_name(), value.get_index()) for value in node.input_values()]
    masks = {
        port: known[key] for port, key in enumerate(keys) if key in known and reads(node, port)
    }
    if not masks:
        return []
    shapes = [tuple(output.shape) for output in node.outputs()]  # It raises if one is dynamic.
    found = _apply_rule(node, masks)
    outputs = found if isinstance(found, list) else [found] * len(shapes)
    return [_fitted(mask, shape) for mask, shape in zip(outputs, shapes, strict=True)]


def _fitted(mask: Mask, shape: tuple[int, ...]) -> Mask:
    np.broadcast_to(mask, shape)  # It raises if the rule was wrong about the shape.
    return np.reshape(mask, (1,) * (len(shape) - np.ndim(mask)) + np.shape(mask))


def _apply_rule(node: ov.Node, masks: Masks) -> Mask | list[Mask]:
    name = node.get_type_name()

    def is_in(table: dict[str, operations.Ports]) -> bool:
        return name in table and all(port in table[name] for port in masks)

    if is_in(operations.ELEMENTWISE):
        return _union(masks.values())
    if is_in(operations.RESHAPING):
        return _full(node, 0, masks).reshape(tuple(node.shape))
    if name == "Transpose" and is_in(operations.MOVING):
        return masks[0].transpose(_axes(node, 1) or None)
    if is_in(operations.MOVING):
        return _moved(node, masks, operations.MOVING[name])
    if is_in(operations.SCATTERING) and node.get_attributes().get("reduction", "none") == "none":
        return _moved(node, masks, operations.SCATTERING[name])
    if is_in(operations.REDUCING):
        mask = _along(masks[0], axes := _axes(node, 1))
        return mask if node.get_attributes()["keep_dims"] else mask.squeeze(axes)
    if is_in(operations.ALONG_AXES) or (name == "TopK" and masks.keys() == {0}):
        return _along(masks[0], _combined_axes(node))
    if is_in(operations.PER_ITEM):
        items = _union(_along(mask, range(1, mask.ndim)).ravel() for mask in masks.values())
        return [items.reshape(-1, *[1] * (len(output.shape) - 1)) for output in node.outputs()]
    return _apply_special_rule(node, masks)


def _apply_special_rule(node: ov.Node, masks: Masks) -> Mask:
    match node.get_type_name():
        case "MatMul":
            return _product(node, masks)
        case "Einsum":
            return _einsum(node, masks)
        case "ScaledDotProductAttention":
            return _union(_along(m, range(max(0, m.ndim - 2), m.ndim)) for m in masks.values())
        case "Interpolate" if masks.keys() == {0}:
            sizes = enumerate(zip(node.get_input_shape(0), node.shape, strict=True))
            return _along(masks[0], [axis for axis, (old, new) in sizes if old != new])
        case "Gather" if 2 not in masks:
            return _gathered(node, masks)
        case "GatherElements":
            return _union(
                [_along(masks[0], [node.get_attributes()["axis"]]), masks[1]]
                if 0 in masks
                else [masks[1]]
            )
        case "GatherND" if masks.keys() == {1}:
            mask = _along(masks[1], [-1])[..., 0]
            return mask.reshape(mask.shape + (1,) * (len(node.shape) - mask.ndim))
        case "OneHot" if masks.keys() == {0}:
            return np.expand_dims(masks[0], node.get_attributes()["axis"])
    raise _Unknown


def _combined_axes(node: ov.Node) -> Sequence[int]:
    attributes = node.get_attributes()
    if "axis" in attributes:
        return [attributes["axis"]]
    if node.get_input_size() > 1:
        return _axes(node, 1)
    # The first version of MVN works on each item, unless it lists axes. CumSum's default axis is 0.
    if node.get_type_name() == "MVN":
        return attributes["reduction_axes"] or range(1, len(node.shape))
    return [0]


def _product(node: ov.Node, masks: Masks) -> Mask:
    ranks, attributes = [len(node.get_input_shape(port)) for port in (0, 1)], node.get_attributes()
    parts = []
    for port, mask in masks.items():
        if ranks[port] == 1:
            parts.append(_along(mask, [0]))
            continue
        if attributes["transpose_b" if port else "transpose_a"]:
            mask = mask.swapaxes(-1, -2)
        mask = _along(mask, [inner := -2 if port else -1])
        parts.append(mask.squeeze(inner) if ranks[1 - port] == 1 else mask)
    return _union(parts)


def _einsum(node: ov.Node, masks: Masks) -> Mask:
    """On booleans, NumPy's sum of products says whether any term is true."""
    ones = [np.ones((1,) * len(value.shape), bool) for value in node.input_values()]
    equation = node.get_attributes()["equation"]
    return _union(
        np.einsum(equation, *ones[:port], (mask & bit) > 0, *ones[port + 1 :]) * bit
        for port, mask in masks.items()
        for bit in np.unique(mask)
    )


def _gathered(node: ov.Node, masks: Masks) -> Mask:
    """A request chooses the indices, so it may read anything along the axis."""
    indices, rank = masks[1], len(node.get_input_shape(0))
    axis, shared = _axes(node, 2)[0] % rank, node.get_attributes().get("batch_dims", 0)
    shared += indices.ndim if shared < 0 else 0
    data = _along(masks.get(0, np.zeros((1,) * rank, np.uint8)), [axis])
    before, after = data.shape[:axis], data.shape[axis + 1 :]
    own = indices.shape[shared:]
    spread = indices.shape[:shared] + (1,) * (axis - shared) + own + (1,) * len(after)
    return _union([data.reshape(before + (1,) * len(own) + after), indices.reshape(spread)])


def _moved(node: ov.Node, masks: Masks, data_ports: operations.Ports) -> list[Mask]:
    """Runs the operation itself, on the masks in place of its data."""
    sources = {port: v for port, v in enumerate(node.input_values()) if port in data_ports}
    values = [_full(node, port, masks) for port in sources]
    parameters = [ops.parameter(value.shape, np.uint8) for value in values]
    _connect(node, {port: each.output(0) for port, each in zip(sources, parameters, strict=True)})
    moved = _evaluate(node.outputs(), parameters, values)
    _connect(node, sources)
    return moved


def _connect(node: ov.Node, sources: dict[int, ov.Output]) -> None:
    for port, source in sources.items():
        node.input(port).replace_source_output(source)
    node.validate_and_infer_types()


def _axes(node: ov.Node, port: int) -> tuple[int, ...]:
    source = node.input_value(port)
    if source.get_node().get_type_name() == "Constant":
        return tuple(source.get_node().get_data().ravel().tolist())
    return tuple(_evaluate([source], [], [])[0].ravel().tolist())


def _evaluate(
    outputs: list[ov.Output], parameters: list[ov.Node], values: list[Mask]
) -> list[Mask]:
    compiled = core().compile_model(ov.Model(outputs, parameters), "CPU", {"NUM_STREAMS": "0"})
    return list(compiled([value.copy() for value in values]).to_tuple())


def _full(node: ov.Node, port: int, masks: Masks) -> Mask:
    return np.broadcast_to(masks.get(port, np.uint8(0)), tuple(node.get_input_shape(port)))


def _along(mask: Mask, axes: Iterable[int]) -> Mask:
    combined: Mask = np.bitwise_or.reduce(mask, axis=tuple(axes), keepdims=True)
    return combined


def _union(masks: Iterable[Mask]) -> Mask:
    return reduce(np.bitwise_or, masks)
