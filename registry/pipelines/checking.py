"""Checks that a pipeline's nodes fit each other, and works out its inputs and outputs."""

from collections.abc import Mapping

from msgspec.structs import replace

from registry.contract.serving import Settings
from registry.contract.shapes import ANY, Dimension
from registry.contract.specs import ModelInfo, Signature, TensorSpec
from registry.errors import Rejected
from registry.pipelines.definition import REQUEST, Blueprint, Link, Node
from registry.pipelines.libraries import declared_signature
from registry.pipelines.wiring import Levels, Step, Wiring, wire

Members = Mapping[tuple[str, int], Signature]  # For each of `Definition.members`.


def signature_of(blueprint: Blueprint, members: Members) -> Signature:
    """Raises `Rejected`, naming the node and the tensors that do not fit."""
    definition = blueprint.definition
    checker = _ShapeChecker(wire(definition))
    for step in checker.wiring.steps:
        node = step.node
        if node.type == "custom":
            checker.add(step, declared_signature(blueprint.libraries[node.library_name]))
        else:
            checker.add(step, members[node.model_name, node.version])
    if unread := [name for name in definition.inputs if name not in checker.inputs]:
        raise Rejected(f"No node reads the input '{unread[0]}'. Connect it, or remove it.")
    outputs = (checker.output(name, link) for name, link in definition.links.items())
    return Signature(tuple(checker.inputs[name] for name in definition.inputs), tuple(outputs))


def member_signature(name: str, info: ModelInfo, settings: Settings) -> Signature:
    if info.pipeline:
        raise Rejected(f"It calls '{name}', which is a pipeline too. Use its nodes instead.")
    if info.generation or settings.stateful:
        trait = "generates text" if info.generation else "is stateful"
        raise Rejected(f"It calls '{name}', which {trait}. A node cannot do that.")
    return info.signature


class _ShapeChecker:
    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.inputs: dict[str, TensorSpec] = {}  # As a client sends them, before any split.
        self._given: dict[Link, TensorSpec] = {}  # One slice of each node's outputs.

    def add(self, step: Step, signature: Signature) -> None:
        node, links = step.node, step.node.links
        takes = {name: spec for name in links if (spec := signature.input(name))}
        needed = [spec.name for spec in signature.inputs]
        fed = [spec.name for spec in takes.values() if spec not in signature.optional_inputs]
        if len(takes) < len(links) or sorted(fed) != sorted(needed):
            raise Rejected(
                f"Node '{node.name}' is given {', '.join(links)}, but {_callee(node)} takes "
                f"{', '.join(needed)}."
            )
        for name, link in links.items():
            if link.node_name == REQUEST:
                self._require_input(step, link.data_item, takes[name])
            elif not _intersection(given := self._gathered(link, step.runs), takes[name]):
                raise Rejected(
                    f"Node '{node.name}' takes '{name}' as {_text(takes[name])}, but "
                    f"'{link.node_name}' gives '{link.data_item}' as {_text(given)}."
                )
        gives = [spec.name for spec in signature.outputs]
        for output in node.outputs:
            if not (spec := signature.output(output.data_item)):
                raise Rejected(
                    f"Node '{node.name}' names the output '{output.data_item}', but "
                    f"{_callee(node)} gives {', '.join(gives)}."
                )
            split = node.name in self.wiring.counts
            self._given[Link(node.name, output.alias)] = self._sliced(node, spec) if split else spec

    def output(self, name: str, link: Link) -> TensorSpec:
        passed_on = link.node_name == REQUEST
        spec = self.inputs[link.data_item] if passed_on else self._gathered(link, ())
        return replace(spec, name=name)

    def _require_input(self, step: Step, name: str, spec: TensorSpec) -> None:
        """An input must suit every node that reads it."""
        wanted = self._stacked(spec, (REQUEST,) if REQUEST in step.runs else ())
        if not (both := _intersection(self.inputs.get(name, wanted), wanted)):
            raise Rejected(
                f"Node '{step.node.name}' takes the input '{name}' as {_text(wanted)}, but "
                f"another node takes it as {_text(self.inputs[name])}."
            )
        self.inputs[name] = replace(both, name=name)

    def _gathered(self, link: Link, runs: Levels) -> TensorSpec:
        levels = self.wiring.levels[link.node_name]
        return self._stacked(self._given[link], levels[len(runs) :])

    def _stacked(self, spec: TensorSpec, levels: Levels) -> TensorSpec:
        if spec.shape is None or not levels:
            return spec
        counts = (self.wiring.counts[name] for name in levels)
        axes = (Dimension(count, count) if count else ANY for count in counts)
        layout = spec.layout and "?" * len(levels) + spec.layout
        return replace(spec, shape=(*axes, *spec.shape), layout=layout)

    def _sliced(self, node: Node, spec: TensorSpec) -> TensorSpec:
        count = self.wiring.counts[node.name]
        if spec.shape is None:
            return spec
        if not spec.shape or (count and not spec.shape[0].allows(count)):
            raise Rejected(
                f"Node '{node.name}' splits its outputs along axis 0 into {count or 'some'} "
                f"slices, but '{spec.name}' is {spec.shape_text}."
            )
        return replace(spec, shape=spec.shape[1:], layout="")


def _intersection(one: TensorSpec, other: TensorSpec) -> TensorSpec | None:
    """The tensors that match both specs, or None if no tensor does."""
    if one.datatype != other.datatype:
        return None
    if one.shape is None or other.shape is None:
        return other if one.shape is None else one
    if len(one.shape) != len(other.shape):
        return None
    shape = tuple(
        Dimension(max(a.low, b.low), min((d.high for d in (a, b) if d.high >= 0), default=-1))
        for a, b in zip(one.shape, other.shape, strict=True)
    )
    fits = all(size.allows(size.low) for size in shape)
    return replace(one, shape=shape, layout=one.layout or other.layout) if fits else None


def _callee(node: Node) -> str:
    return f"the library '{node.library_name}'" if node.library_name else f"'{node.model_name}'"


def _text(spec: TensorSpec) -> str:
    return f"{spec.datatype} {spec.shape_text}"
