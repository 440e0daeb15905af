"""Works out the order in which a pipeline's nodes run, and how often, from the definition alone."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from registry.errors import Rejected
from registry.pipelines.definition import MAX_SLICES, REQUEST, Definition, Link, Node

Levels = tuple[str, ...]  # The demultiplexers that have split some data, outermost first.


class Step(NamedTuple):
    node: Node
    given: Levels  # The levels of the node's inputs, before it gathers.
    runs: Levels  # The node runs once for each slice of these levels.


class Wiring(NamedTuple):
    steps: list[Step]  # Each step comes after the steps that it reads from.
    levels: dict[str, Levels]  # The levels of each node's outputs.
    counts: dict[str, int]  # Each demultiplexer's slices, or 0 where the data decides.
    last: Levels  # The levels that the response gathers.


def wire(definition: Definition) -> Wiring:
    _check_links(definition)
    asked = {node.name: node.demultiply_count for node in definition.nodes}
    asked[REQUEST] = definition.demultiply_count
    counts = {name: max(count, 0) for name, count in asked.items() if count is not None}
    if 0 in counts.values() and len(counts) > 1:
        raise Rejected(
            "A demultiply_count of -1 must be the pipeline's only one, but there are "
            f"{len(counts)}: {', '.join(counts)}."
        )
    steps: list[Step] = []
    levels: dict[str, Levels] = {REQUEST: (REQUEST,) if REQUEST in counts else ()}
    for node in _in_order(definition):
        runs = given = _deepest(f"Node '{node.name}'", node.links.values(), levels)
        if node.gather_from_node:
            if given[-1:] != (node.gather_from_node,):
                raise Rejected(
                    f"Node '{node.name}' gathers from '{node.gather_from_node}', but "
                    + (f"'{given[-1]}' split its data last." if given else "its data is not split.")
                )
            runs = given[:-1]
        levels[node.name] = (*runs, node.name) if node.name in counts else runs
        if math.prod(counts[name] for name in levels[node.name]) > MAX_SLICES:
            raise Rejected(f"Node '{node.name}' would make more than {MAX_SLICES:,} slices in all.")
        steps.append(Step(node, given, runs))
    last = _deepest("The response", definition.links.values(), levels)
    return Wiring(steps, levels, counts, last)


def _in_order(definition: Definition) -> list[Node]:
    nodes = {node.name: node for node in definition.nodes}
    sources = {name: [link.node_name for link in n.links.values()] for name, n in nodes.items()}
    try:
        return [nodes[name] for name in TopologicalSorter(sources).static_order() if name in nodes]
    except CycleError as error:
        raise Rejected(f"The nodes form a cycle: {' → '.join(error.args[1])}.") from None


def _deepest(reader: str, links: Iterable[Link], levels: Mapping[str, Levels]) -> Levels:
    """Data that is split less often is repeated for each slice of the rest."""
    found = [levels[link.node_name] for link in links]
    deepest = max(found, key=len)
    for each in found:
        if each != deepest[: len(each)]:
            raise Rejected(
                f"{reader} joins the slices of '{each[-1]}' with those of '{deepest[-1]}'. Gather "
                "one of them first, with gather_from_node."
            )
    return deepest


def _check_links(definition: Definition) -> None:
    _refuse_duplicates(
        "The pipeline has two nodes named", [REQUEST, *(node.name for node in definition.nodes)]
    )
    _refuse_duplicates("The pipeline has two inputs named", definition.inputs)
    offered = {REQUEST: definition.inputs}
    readers = {"The response": definition.outputs}
    for node in definition.nodes:
        offered[node.name] = [output.alias for output in node.outputs]
        readers[f"Node '{node.name}'"] = node.inputs
        _refuse_duplicates(f"Node '{node.name}' has two outputs with the alias", offered[node.name])
        custom = node.type == "custom"
        if bool(node.library_name) != custom or bool(node.model_name) == custom:
            key = "library_name" if custom else "model_name"
            raise Rejected(f"Node '{node.name}' is of type {node.type}, and takes {key} alone.")
    read = set()
    for reader, items in readers.items():
        _refuse_duplicates(
            f"{reader} has two tensors named", [name for item in items for name in item]
        )
        if not any(items):
            raise Rejected(f"{reader} reads nothing.")
        for link in (link for item in items for link in item.values()):
            if link.node_name not in offered:
                raise Rejected(f"{reader} reads from '{link.node_name}', which is no node.")
            if link.data_item not in offered[link.node_name]:
                raise Rejected(
                    f"{reader} reads '{link.data_item}' from '{link.node_name}', which gives "
                    f"{', '.join(offered[link.node_name]) or 'nothing'}."
                )
            read.add(link.node_name)
    if unread := [name for name in offered if name not in read]:
        raise Rejected(f"Nothing reads from '{unread[0]}'. Connect it, or remove it.")


def _refuse_duplicates(fault: str, names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise Rejected(f"{fault} '{twice[0]}'.")
