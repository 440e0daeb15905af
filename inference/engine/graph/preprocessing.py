"""Adds the steps that precision, color_format, mean and scale ask for to a model's graph."""

from inference.engine.errors import LoadError
from inference.engine.graph.signatures import layout_of, shape_of
from inference.engine.media.image_axes import image_axes
from inference.engine.runtime import ov
from registry.contract import preprocessing
from registry.contract.serving import Settings

SETTINGS = ("precision", "color_format", "mean", "scale")
_PLANES = {"NV12_2": ["Y", "UV"], "I420_3": ["Y", "U", "V"]}  # Each becomes an input, as in x/Y.


def asked_for(settings: Settings) -> list[str]:
    return [name for name in SETTINGS if getattr(settings, name).strip()]


def needs_channels(settings: Settings) -> bool:
    mean, scale = preprocessing.parse_mean(settings.mean), preprocessing.parse_scale(settings.scale)
    return len(mean) > 1 or len(scale) > 1 or "color_format" in asked_for(settings)


def add_steps(
    processor: ov.preprocess.PrePostProcessor, model: ov.Model, settings: Settings, laid_out: bool
) -> None:
    """Colours are converted before the arithmetic, so its lists are in the model's order."""
    if len(model.inputs) != 1:
        raise LoadError(
            f"The setting {asked_for(settings)[0]} needs a model with one input, and this one has "
            f"{len(model.inputs)}. Clear it, and prepare the input in the client or the graph."
        )
    port = processor.input(0)
    if needs_channels(settings) and not laid_out:
        _guess_layout(port, model.input(0))
    if precision := preprocessing.parse_precision(settings.precision):
        sent, taken = (getattr(ov.Type, preprocessing.PRECISIONS[side]) for side in precision)
        port.tensor().set_element_type(sent)
        port.preprocess().convert_element_type(taken)
    if colours := preprocessing.parse_color_format(settings.color_format):
        formats = ov.preprocess.ColorFormat
        sent, taken = (getattr(formats, preprocessing.COLOR_FORMATS[side]) for side in colours)
        port.tensor().set_color_format(sent, _PLANES.get(colours.client, []))
        port.preprocess().convert_color(taken)
    if mean := preprocessing.parse_mean(settings.mean):
        port.preprocess().mean(list(mean) if len(mean) > 1 else mean[0])
    if scale := preprocessing.parse_scale(settings.scale):
        port.preprocess().scale(list(scale) if len(scale) > 1 else scale[0])


def _guess_layout(port: ov.preprocess.InputInfo, given: ov.Output) -> None:
    if "C" in (layout := layout_of(given)):
        return
    shape = shape_of(given) or ()
    axes = image_axes(shape, layout)
    if not axes or not shape[axes.index("C")].fixed:
        raise LoadError(
            "color_format, and a mean or scale for each channel, need to know the axis of the "
            "channels. Set the model's layout, as in NCHW, NHWC:NCHW or NC."
        )
    port.tensor().set_layout(ov.Layout(axes))
    port.model().set_layout(ov.Layout(axes))
