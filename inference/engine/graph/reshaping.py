"""Applies the settings that change the graph to a model that has been read."""

from collections.abc import Iterator
from itertools import product
from typing import TypeVar

from inference.engine.errors import LoadError
from inference.engine.graph import preprocessing
from inference.engine.graph.mapping import NameMapping, Port, find_port
from inference.engine.runtime import as_load_error, ov, passes
from registry.contract import shapes
from registry.contract.serving import Settings

T = TypeVar("T")


def apply_settings(model: ov.Model, settings: Settings, mapping: NameMapping) -> ov.Model:
    # Layout comes first, so that shapes are written in the client's order of axes.
    given = ["layout"] * bool(settings.layout) + preprocessing.asked_for(settings)
    with as_load_error(f"The {' or '.join(given)} does not suit this model"):
        model = _apply_conversions(model, settings, mapping)
    with as_load_error("The shape or batch size does not suit this model"):
        _apply_shapes(model, settings, mapping.ports(model)[0])
    if settings.low_latency_transformation:
        manager = passes.Manager()
        manager.register_pass(passes.LowLatency2())
        with as_load_error("low_latency_transformation does not suit this model"):
            manager.run_passes(model)
    mapping.apply(model)
    return model


def _apply_conversions(model: ov.Model, settings: Settings, mapping: NameMapping) -> ov.Model:
    layouts = shapes.per_tensor(settings.layout, shapes.parse_layout)
    if not (layouts or preprocessing.asked_for(settings)):
        return model
    inputs, outputs = _placed(layouts, "layout", *mapping.ports(model))
    processor = ov.preprocess.PrePostProcessor(model)
    for port_at, placed in ((processor.input, inputs), (processor.output, outputs)):
        for index, layout in placed.items():
            port_at(index).tensor().set_layout(ov.Layout(layout.client))
            port_at(index).model().set_layout(ov.Layout(layout.model))
    if preprocessing.asked_for(settings):
        preprocessing.add_steps(processor, model, settings, laid_out=bool(inputs))
    return processor.build()


def _apply_shapes(model: ov.Model, settings: Settings, inputs: list[Port]) -> None:
    parsed = shapes.per_tensor(settings.shape, shapes.parse_shape)
    if parsed == {None: None}:  # A bare `auto` is for every input.
        parsed = {port.name: None for port in inputs}
    given = _placed(parsed, "shape", inputs, [])[0]
    wanted: dict[int, list[ov.Dimension]] = {}
    originals: dict[int, list[ov.Dimension]] = {}  # The sizes of inputs whose shape is `auto`.
    for index, port in enumerate(model.inputs):
        own, layout = port.get_partial_shape(), port.get_node().get_layout()
        sizes = (
            [ov.Dimension(s.min_length, s.max_length) for s in own] if own.rank.is_static else []
        )
        if (shape := given.get(index)) is not None:
            wanted[index] = [ov.Dimension(*size) for size in shape]
        elif index in given and sizes:
            originals[index], wanted[index] = sizes, [ov.Dimension(-1)] * len(sizes)
            if layout.has_name("C") and preprocessing.needs_channels(settings):
                axis = layout.get_index_by_name("C")
                wanted[index][axis] = sizes[axis]
        elif settings.batch_size and sizes:
            axis = layout.get_index_by_name("N") if layout.has_name("N") else 0
            sizes[axis] = ov.Dimension(*shapes.parse_dimension(settings.batch_size))
            wanted[index] = sizes
    if wanted:
        _reshape(model, wanted)
    if originals:
        _pin_channels(model, wanted, originals)


def _pin_channels(
    model: ov.Model, wanted: dict[int, list[ov.Dimension]], originals: dict[int, list[ov.Dimension]]
) -> None:
    """A convolution's weights fix its channels, and it cannot be compiled while they are open. So
    the axes that they come from get their sizes back."""
    loose = sum(_open_channels(model))
    for index, axis in product(originals, range(max(map(len, originals.values())))):
        if not loose or axis >= len(originals[index]):
            continue
        trial = [*wanted[index][:axis], originals[index][axis], *wanted[index][axis + 1 :]]
        _reshape(model, {index: trial})
        if (fewer := sum(_open_channels(model))) < loose:
            wanted[index], loose = trial, fewer
        else:
            _reshape(model, wanted)


def _open_channels(model: ov.Model) -> Iterator[bool]:
    for operation in model.get_ops():
        if "Convolution" in operation.get_type_name():
            shape = operation.get_input_partial_shape(0)
            yield shape.rank.is_dynamic or shape[1].is_dynamic


def _reshape(model: ov.Model, wanted: dict[int, list[ov.Dimension]]) -> None:
    model.reshape({index: ov.PartialShape(sizes) for index, sizes in wanted.items()})


def _placed(
    values: dict[str | None, T], setting: str, inputs: list[Port], outputs: list[Port]
) -> tuple[dict[int, T], dict[int, T]]:
    """The values for the inputs and for the outputs, by position."""
    known = ", ".join(port.name for port in inputs + outputs)
    if None in values:
        if len(inputs) != 1:
            raise LoadError(
                f'The {setting} must name its input, as in {{"name": "…"}}, because this model has '
                f"{len(inputs)}: {', '.join(port.name for port in inputs)}."
            )
        return {0: values[None]}, {}
    placed: tuple[dict[int, T], dict[int, T]] = {}, {}
    for name, value in values.items():
        places = [find_port(ports, name or "") for ports in (inputs, outputs)]
        if places == [None, None]:
            raise LoadError(f"The {setting} names '{name}', but this model has {known}.")
        for side, place in zip(placed, places, strict=True):
            if place is not None:
                side[place] = value
    return placed
