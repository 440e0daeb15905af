"""Which nodes of a graph depend on a request."""

from collections.abc import Callable, Iterable, Iterator

from inference.engine.runtime import ov

_SOURCES = ("Parameter", "ReadValue")


def from_values(model: ov.Model) -> set[str]:
    """The names of the nodes that are computed from a request's values."""
    return downstream(_sources(model), lambda node: node.get_type_name() != "ShapeOf")


def from_request(model: ov.Model) -> set[str]:
    """The names of the nodes that are computed from a request's values or sizes."""

    def varies(node: ov.Node) -> bool:
        return node.get_type_name() != "ShapeOf" or bool(node.get_input_partial_shape(0).is_dynamic)

    return downstream(_sources(model), varies)


def ports_from(node: ov.Node, names: set[str]) -> set[int]:
    """The node's input ports that are fed by one of the named nodes."""
    feeders = enumerate(value.get_node().get_name() for value in node.input_values())
    return {port for port, name in feeders if name in names and reads(node, port)}


def downstream(
    nodes: Iterable[ov.Node], passes: Callable[[ov.Node], bool] = lambda node: True
) -> set[str]:
    """The names of these nodes, and of every node that is computed from them."""
    reached, waiting = set(), list(nodes)
    while waiting:
        node = waiting.pop()
        if node.get_name() not in reached and passes(node):
            reached.add(node.get_name())
            waiting += consumers(node)
    return reached


def consumers(node: ov.Node) -> list[ov.Node]:
    ports = [port for output in node.outputs() for port in output.get_target_inputs()]
    return [port.get_node() for port in ports if reads(port.get_node(), port.get_index())]


def reads(node: ov.Node, port: int) -> bool:
    """ConvertLike uses only the type of its second input."""
    return not (port == 1 and node.get_type_name() == "ConvertLike")


def with_bodies(model: ov.Model) -> Iterator[ov.Model]:
    """The graph, and then the bodies of its loops and branches, at any depth."""
    yield model
    for node in model.get_ops():
        if node.get_type_name() in ("Loop", "TensorIterator"):
            yield from with_bodies(node.get_function())
        elif node.get_type_name() == "If":
            yield from with_bodies(node.get_then_body())
            yield from with_bodies(node.get_else_body())


def _sources(model: ov.Model) -> list[ov.Node]:
    return [node for node in model.get_ops() if node.get_type_name() in _SOURCES]
