"""Applies the layout, shape and batch size settings to a model that has been read."""

from typing import TypeVar

from inference.engine.errors import LoadError
from inference.engine.runtime import explain, ov
from inference.engine.signatures import port_names
from registry import shapes
from registry.serving import Settings

T = TypeVar("T")


def apply_settings(model: ov.Model, settings: Settings) -> ov.Model:
    # Layout comes first, so that shapes are written in the client's order of axes.
    try:
        model = _apply_layout(model, settings)
    except RuntimeError as error:
        raise LoadError(f"The layout does not suit this model: {explain(error)}") from None
    try:
        _apply_shapes(model, settings)
    except RuntimeError as error:
        raise LoadError(
            f"The shape or batch size does not suit this model: {explain(error)}"
        ) from None
    return model


def _apply_layout(model: ov.Model, settings: Settings) -> ov.Model:
    layouts = shapes.per_tensor(settings.layout, shapes.parse_layout)
    if not layouts:
        return model
    inputs, outputs = port_names(model.inputs, "in"), port_names(model.outputs, "out")
    processor = ov.preprocess.PrePostProcessor(model)
    for name, layout in _named(layouts, "layout", inputs, outputs).items():
        if name in inputs:
            port = processor.input(inputs.index(name))
        else:
            port = processor.output(outputs.index(name))
        port.tensor().set_layout(ov.Layout(layout.client))
        port.model().set_layout(ov.Layout(layout.model))
    return processor.build()


def _apply_shapes(model: ov.Model, settings: Settings) -> None:
    inputs = port_names(model.inputs, "in")
    given = _named(shapes.per_tensor(settings.shape, shapes.parse_shape), "shape", inputs, [])
    wanted = {}
    for index, (name, port) in enumerate(zip(inputs, model.inputs, strict=True)):
        own = port.get_partial_shape()
        rank = len(own) if own.rank.is_static else 0
        if name in given:
            shape = given[name]
            dimensions = [shapes.ANY] * rank if shape is None else shape
            wanted[index] = ov.PartialShape([_dimension(size) for size in dimensions])
        elif settings.batch_size and rank:
            layout = port.get_node().get_layout()
            axis = layout.get_index_by_name("N") % rank if layout.has_name("N") else 0
            sizes = list(own)
            sizes[axis] = _dimension(shapes.parse_dimension(settings.batch_size))
            wanted[index] = ov.PartialShape(sizes)
    if wanted:
        model.reshape(wanted)


def _dimension(size: shapes.Dimension) -> ov.Dimension:
    return ov.Dimension(size.low, size.high)


def _named(
    values: dict[str | None, T], setting: str, inputs: list[str], outputs: list[str]
) -> dict[str, T]:
    if None in values and len(inputs) != 1:
        raise LoadError(
            f'The {setting} must name its input, as in {{"name": "…"}}, because this model has '
            f"{len(inputs)}: {', '.join(inputs)}."
        )
    named = {inputs[0] if name is None else name: value for name, value in values.items()}
    for name in named:
        if name not in inputs + outputs:
            raise LoadError(
                f"The {setting} names '{name}', but this model has {', '.join(inputs + outputs)}."
            )
    return named
