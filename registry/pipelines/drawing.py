"""Places a pipeline's nodes in rows, for the admin to draw."""

from collections import defaultdict
from typing import NamedTuple

from registry.pipelines.definition import REQUEST, Definition, Link, Node
from registry.pipelines.wiring import Wiring, wire

WIDTH, HEIGHT, ACROSS, DOWN = 200, 56, 230, 120
_RESPONSE = ""  # No node has an empty name.


class Box(NamedTuple):
    x: int
    y: int
    title: str
    detail: str
    kind: str  # end, model or custom
    split: bool  # The node runs once for each slice.


class Arrow(NamedTuple):
    path: str
    label: str
    x: int
    y: int


class Drawing(NamedTuple):
    width: int
    height: int
    boxes: list[Box]
    arrows: list[Arrow]


def draw(definition: Definition) -> Drawing:
    """Raises `Rejected` if the nodes cannot be wired."""
    wiring = wire(definition)
    reads = {step.node.name: step.node.links for step in wiring.steps}
    reads[_RESPONSE] = definition.links
    depth = {REQUEST: 0}
    for name, links in reads.items():
        depth[name] = 1 + max(depth[link.node_name] for link in links.values())

    # An arrow takes up a place in each row that it passes, so that it crosses no box.
    rows: defaultdict[int, list[object]] = defaultdict(list, {0: [REQUEST]})
    routes: dict[tuple[str, str], list[object]] = {}
    for name, links in reads.items():
        for source in dict.fromkeys(link.node_name for link in links.values()):
            passed = range(depth[source] + 1, depth[name])
            routes[source, name] = [source, *((source, row) for row in passed), name]
            for row in passed:
                rows[row] += [] if (source, row) in rows[row] else [(source, row)]
        rows[depth[name]].append(name)
    width = max(map(len, rows.values())) * ACROSS
    at = {
        item: ((width + (2 * place + 1 - len(items)) * ACROSS) // 2, 4 + row * DOWN)
        for row, items in rows.items()
        for place, item in enumerate(items)
    }

    def box(name: str, title: str, detail: str, kind: str, split: bool = False) -> Box:
        return Box(at[name][0] - WIDTH // 2, at[name][1], title, detail, kind, split)

    boxes = [
        box(REQUEST, "Request", ", ".join(definition.inputs) + _split(REQUEST, wiring), "end"),
        *(
            box(node.name, node.name, _detail(node, wiring), node.type.split()[-1], bool(runs))
            for node, _, runs in wiring.steps
        ),
        box(_RESPONSE, "Response", ", ".join(definition.links), "end"),
    ]
    arrows = [
        _arrow([at[item] for item in route], source, reads[name])
        for (source, name), route in routes.items()
    ]
    return Drawing(width, depth[_RESPONSE] * DOWN + HEIGHT + 8, boxes, arrows)


def _detail(node: Node, wiring: Wiring) -> str:
    callee = node.library_name or node.model_name + (f" v{node.version}" if node.version else "")
    return callee + (" · gathers" if node.gather_from_node else "") + _split(node.name, wiring)


def _split(name: str, wiring: Wiring) -> str:
    return f" · splits in {wiring.counts[name] or 'n'}" if name in wiring.counts else ""


def _arrow(points: list[tuple[int, int]], source: str, links: dict[str, Link]) -> Arrow:
    (x, y), gap = points[0], (DOWN - HEIGHT) // 2
    path, middle = f"M{x} {y + HEIGHT}", (0, 0)
    for to_x, to_y in points[1:]:
        path += f"V{y + HEIGHT}C{x} {to_y - gap} {to_x} {to_y - gap} {to_x} {to_y}"
        middle, x, y = ((x + to_x) // 2, to_y - gap), to_x, to_y
    items = dict.fromkeys(link.data_item for link in links.values() if link.node_name == source)
    return Arrow(path, ", ".join(items), *middle)
