"""Guards for inputs that OpenVINO's CPU plugin neither handles nor refuses."""

from inference.engine.graph.safety.dataflow import consumers, downstream
from inference.engine.graph.safety.index_guards import own_outputs
from inference.engine.runtime import ops, ov

# These give a defined answer for an empty input, as when a key-value cache starts out.
_TAKE_EMPTY = frozenset({"Concat", "ShapeOf", "ReduceSum"})


def copy_into_states(model: ov.Model) -> None:
    """A state that is assigned an input as it is shares its buffer with that input, and the graph
    then reads the previous request's values. Operations between the two may be optimised away, so
    we add one that is not. States made from states, such as key-value caches, are safe."""
    if not (assigns := [sink for sink in model.get_sinks() if sink.get_type_name() == "Assign"]):
        return
    from_states = downstream([n for n in model.get_ops() if n.get_type_name() == "ReadValue"])
    for assign in assigns:
        if (value := assign.input_value(0)).get_node().get_name() not in from_states:
            same = ops.logical_or if value.get_element_type() == ov.Type.boolean else ops.maximum
            assign.input(0).replace_source_output(same(value, value).output(0))


def survives_cache(model: ov.Model) -> bool:
    """Loaded from the compile cache, OpenVINO Tokenizers' CaseFold forgets which ASCII letters to
    change, and returns its text as it came."""
    folds = (node for node in model.get_ops() if node.get_type_name() == "CaseFold")
    return all(node.get_attributes().get("encoding") for node in folds)


def stale_when_empty(model: ov.Model) -> tuple[tuple[int, ...], ...]:
    """For each input, the outputs that cannot be trusted when it is empty and they are not.

    The plugin skips an operation whose input is empty, which leaves the previous request's
    values in its result.
    """
    results = [output.get_node().get_name() for output in own_outputs(model)]
    found = []
    for parameter in model.get_parameters():
        first = [n for n in consumers(parameter) if n.get_type_name() not in _TAKE_EMPTY]
        reached = downstream(first)
        found.append(tuple(index for index, name in enumerate(results) if name in reached))
    return tuple(found)
