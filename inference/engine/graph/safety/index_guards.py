"""Keeps indices within their tensors, since OpenVINO's CPU plugin does not check them.

An index for a read is clamped. An index for a write is clamped too, and an extra output of the
graph then reports it, so that the request fails.
"""

from functools import reduce

import numpy as np

from inference.engine.graph.safety import dataflow
from inference.engine.graph.safety.operations import LISTING_AXES, SCATTERING, UNCHECKED_READS
from inference.engine.runtime import ops, ov

_HAS_FLAG = "vinoteca_index_flag"  # In a model's runtime info.


def guard_indices(model: ov.Model) -> None:
    """A loop's or a branch's body has no way to report, so its indices are only clamped."""
    flags, *_ = [_guard_graph(graph) for graph in dataflow.with_bodies(model)]
    if flags:
        model.add_results([ops.result(reduce(ops.logical_or, flags))])
    # An uploaded graph may carry such an entry of its own, which must not count.
    if flags or model.has_rt_info(_HAS_FLAG):
        model.set_rt_info("yes" if flags else "no", _HAS_FLAG)


def own_outputs(model: ov.Model) -> list[ov.Output]:
    """The model's outputs, without the flag, which is the last."""
    flagged = model.has_rt_info(_HAS_FLAG) and model.get_rt_info(_HAS_FLAG).astype(str) == "yes"
    outputs: list[ov.Output] = model.outputs
    return outputs[:-1] if flagged else outputs


def _guard_graph(graph: ov.Model) -> list[ov.Node]:
    """Returns scalars that are true if a write would have left its tensor."""
    guarded = (*UNCHECKED_READS, *SCATTERING, *LISTING_AXES)
    nodes = [node for node in graph.get_ops() if node.get_type_name() in guarded]
    variable, flags = dataflow.from_request(graph) if nodes else set(), []
    for node in nodes:
        name, varying = node.get_type_name(), dataflow.ports_from(node, variable)
        if name in LISTING_AXES:
            port, excluded = LISTING_AXES[name]
            if port in varying:
                rank = ops.squeeze(ops.shape_of(ops.shape_of(node.input_value(0))), np.int64(0))
                flags.append(_clamp(node, port, ops.subtract(rank, np.int64(excluded))))
            continue
        can_stray = 1 in varying or node.get_input_partial_shape(0).is_dynamic
        if can_stray and (sizes := _sizes(node)) is not None:
            flags += _crop_to_data(node) if name == "ScatterElementsUpdate" else []
            strayed = _clamp(node, 1, sizes)
            flags += [strayed] if name in SCATTERING else []
    return flags


def _clamp(node: ov.Node, port: int, sizes: ov.Node) -> ov.Node:
    """Clamps the indices at a port. Returns a scalar that is true if that changed any."""
    indices = node.input_value(port)
    if indices.get_element_type() not in (ov.Type.i32, ov.Type.i64):  # Sizes may not fit it.
        indices = ops.convert(indices, np.int64).output(0)
    sizes = ops.convert_like(sizes, indices)
    last = ops.subtract(sizes, ops.convert_like(ops.constant(np.int64(1)), indices))
    # All but ScatterUpdate count a negative index from the end.
    from_end = node.get_type_name() != "ScatterUpdate"
    lowest = ops.negative(sizes) if from_end else ops.subtract(sizes, sizes)
    clamped = ops.minimum(ops.maximum(indices, lowest), last)
    node.input(port).replace_source_output(clamped.output(0))
    return _any(ops.not_equal(clamped, indices))


def _sizes(node: ov.Node) -> ov.Node | None:
    """The sizes of the axes that the indices refer to, if it is known which axes those are."""
    name, shape = node.get_type_name(), ops.shape_of(node.input_value(0))
    if name == "GatherElements":
        axes = np.int64(node.get_attributes()["axis"])
    elif name in ("ScatterElementsUpdate", "ScatterUpdate"):
        axes = ops.reshape(node.input_value(3), np.zeros(0, np.int64), False)
    else:
        depth = node.get_input_partial_shape(1)
        if depth.rank.is_dynamic or (depth := list(depth)[-1]).is_dynamic:
            return None
        axes = np.arange(depth.get_length()) + node.get_attributes().get("batch_dims", 0)
    return ops.gather(shape, axes, np.int64(0))


def _crop_to_data(node: ov.Node) -> list[ov.Node]:
    """Along the other axes, an index's own position is where it writes. So a tensor of indices
    that is larger than the data also writes outside the data."""
    data, indices, _, axis = node.input_values()
    if (rank := data.get_partial_shape().rank).is_dynamic or (count := rank.get_length()) == 1:
        return []
    if data.get_partial_shape().is_static and indices.get_partial_shape().is_static:
        return []
    axes, given = np.arange(count), ops.shape_of(indices)
    is_axis = ops.equal(axes, ops.floor_mod(ops.convert(axis, np.int64), np.int64(count)))
    ends = ops.select(is_axis, given, ops.shape_of(data))
    for port in (1, 2):
        cropped = ops.slice(node.input_value(port), axes * 0, ends, axes * 0 + 1, axes)
        node.input(port).replace_source_output(cropped.output(0))
    return [_any(ops.greater(given, ends))]


def _any(flags: ov.Node) -> ov.Node:
    # The plugin skips an operation whose input is empty, and keeps its previous result.
    flat = ops.concat([ops.reshape(flags, np.array([-1]), False), np.array([False])], 0)
    return ops.reduce_logical_or(flat, np.array([0]))
