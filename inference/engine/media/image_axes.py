"""Which axes of an input are an image's height, width and channels."""

from registry.contract.shapes import Shape

CHANNEL_COUNTS = (3, 1, 4)  # Colour, grey, and colour with alpha; the likeliest first.


def image_axes(shape: Shape | None, layout: str) -> str:
    """A letter for each axis, with ? for a batch axis beside N. Empty if it is no image.

    What the layout leaves open is as in OpenVINO Model Server, N...HWC, unless only NCHW fits.
    """
    if shape is None or len(shape) not in (4, 5):
        return ""
    rank = len(shape)
    layout = layout or "..."
    axes = list(layout.replace("...", "?" * (rank - len(layout) + 3)).replace("D", "?"))
    if len(axes) != rank:
        return ""
    last, third_last = (
        size.fixed and size.low in CHANNEL_COUNTS for size in (shape[-1], shape[-3])
    )
    if "C" not in axes and axes[-3] == "?" and third_last and not last:
        axes[-3] = "C"
    if "N" not in axes and "?" in axes:
        axes[axes.index("?")] = "N"
    for letter in "CWH":
        if letter not in axes and "?" in axes:
            axes["".join(axes).rindex("?")] = letter
    return "".join(axes) if set("NHWC") <= set(axes) else ""
