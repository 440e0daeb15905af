"""Describes a model's inputs and outputs in the registry's terms."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from inference.engine.datatypes import FROM_OPENVINO
from inference.engine.errors import LoadError, Unsupported
from inference.engine.graph.safety.index_guards import own_outputs
from inference.engine.runtime import ov
from registry.contract.shapes import Dimension, Shape
from registry.contract.specs import Signature, TensorSpec

PUBLIC_NAME = "vinoteca_name"  # In a node's runtime info, where a mapping has renamed its tensor.
# OpenVINO's default name for an unnamed tensor changes with every export.
_DEFAULT_NAME = re.compile(r"Result_\d+")
_CORRECTIONS = "vinoteca_corrections"  # In a model's runtime info.


class Corrections(msgspec.Struct, frozen=True):
    """How the inputs that a file declares differ from those that OpenVINO read."""

    # OpenVINO's name for each renamed input, which clients may use too.
    former_names: dict[str, str] = {}
    dropped: tuple[TensorSpec, ...] = ()

    def attach(self, model: ov.Model) -> None:
        # An uploaded graph may carry such an entry of its own, which must not count.
        if self != Corrections() or model.has_rt_info(_CORRECTIONS):
            model.set_rt_info(msgspec.json.encode(self).decode(), _CORRECTIONS)

    @classmethod
    def of(cls, model: ov.Model) -> "Corrections":
        if not model.has_rt_info(_CORRECTIONS):
            return cls()
        return msgspec.json.decode(model.get_rt_info(_CORRECTIONS).astype(str), type=cls)

    def names(self, port: ov.Output) -> set[str]:
        """All of an input's own names."""
        own: set[str] = port.get_names()
        return own | {self.former_names[name] for name in own if name in self.former_names}


def signature_of(model: ov.Model) -> Signature:
    has_info = model.has_rt_info("model_info")
    results = own_outputs(model)
    inputs, outputs = _tensor_specs(model.inputs, "in"), _tensor_specs(results, "out")
    corrections = Corrections.of(model)
    taken = {spec.name for spec in inputs}
    return Signature(
        inputs=inputs,
        outputs=outputs,
        input_aliases=_aliases(inputs, [corrections.names(port) for port in model.inputs]),
        output_aliases=_aliases(outputs, [port.get_names() for port in results]),
        optional_inputs=tuple(spec for spec in corrections.dropped if spec.name not in taken),
        model_info=_as_text(model.get_rt_info("model_info").value) if has_info else {},
    )


def port_names(ports: Sequence[ov.Output], prefix: str) -> list[str]:
    """A distinct name for each port. A tensor may have several names or none, or feed two
    outputs."""
    marks = [port.get_node().get_rt_info() for port in ports]
    if all(PUBLIC_NAME in mark for mark in marks):
        return [mark[PUBLIC_NAME].astype(str) for mark in marks]
    taken = {name for port in ports for name in port.get_names()}
    names: list[str] = []
    for index, port in enumerate(ports):
        own = [port.get_any_name(), *sorted(port.get_names())] if port.get_names() else []
        own = [name for name in own if not _DEFAULT_NAME.fullmatch(name)]
        invented = f"{prefix}_{index}"
        while invented in taken:
            invented += "_"
        names.append(next((name for name in own if name not in names), invented))
    return names


def _aliases(specs: tuple[TensorSpec, ...], names: list[set[str]]) -> dict[str, str]:
    """Maps each tensor's other names to its listed name. A tensor that a mapping has renamed
    answers only to its new name."""
    taken = {spec.name for spec in specs}
    return {
        alias: spec.name
        for spec, own in zip(specs, names, strict=True)
        if spec.name in own
        for alias in sorted(own - taken)
        if not _DEFAULT_NAME.fullmatch(alias)
    }


def _tensor_specs(ports: Sequence[ov.Output], prefix: str) -> tuple[TensorSpec, ...]:
    specs = []
    for name, port in zip(port_names(ports, prefix), ports, strict=True):
        element_type = port.get_element_type().get_type_name()
        if element_type == "dynamic":
            raise Unsupported(
                f"OpenVINO cannot tell the type of tensor '{name}'. Export the model with a Cast "
                "before that tensor, or without the operation that gives it."
            )
        if element_type not in FROM_OPENVINO:
            raise LoadError(
                f"Tensor '{name}' has the type {element_type}, which KServe cannot carry. Export "
                "the model with inputs and outputs of 8 bits or more."
            )
        specs.append(TensorSpec(name, FROM_OPENVINO[element_type], shape_of(port), layout_of(port)))
    return tuple(specs)


def layout_of(port: ov.Output) -> str:
    """OpenVINO writes [N,C,H,W]. It also allows longer axis names, which become "?"."""
    axes = port.get_node().get_layout().to_string().strip("[]").split(",")
    layout = "".join(axis if axis in ("...", *"NCHWD") else "?" for axis in axes)
    return layout if layout.strip(".?") else ""


def shape_of(port: ov.Output) -> Shape | None:
    shape = port.get_partial_shape()
    if shape.rank.is_dynamic:
        return None
    return tuple(Dimension(max(size.min_length, 0), size.max_length) for size in shape)


def _as_text(info: Any) -> dict[str, Any]:
    if not isinstance(info, dict):
        return {}
    values = {key: getattr(value, "value", value) for key, value in info.items()}
    return {
        key: _as_text(value) if isinstance(value, dict) else str(value)
        for key, value in values.items()
    }
