"""Brings a decoded image to the size that a model takes."""

import math

import numpy as np
from PIL import Image

from inference.engine.media.resizing import letterbox_place, resize_into
from registry.contract.classifier_metadata import ImageRecipe

MAX_RESIZED_PIXELS = 4_000_000
_LEAST_EDGE = 32  # A network's strides would leave nothing of a thinner image.
_LETTERBOX_GREY = 114


def fitted(image: Image.Image, recipe: ImageRecipe) -> Image.Image:
    if recipe.letterbox:
        return _letterboxed(image, recipe)
    if recipe.longest_edge:
        return image.resize(_within_edges(image.size, recipe), recipe.resample)
    return _cropped(image, recipe)


def _letterboxed(image: Image.Image, recipe: ImageRecipe) -> Image.Image:
    """As Ultralytics does it, with OpenCV's filter."""
    scale, left, top = letterbox_place(image.size, recipe.size)
    width, height = (max(1, round(edge * scale)) for edge in image.size)
    canvas = np.full((*recipe.size, 3), _LETTERBOX_GREY, np.uint8)
    resize_into(canvas[top : top + height, left : left + width], np.asarray(image))
    return Image.fromarray(canvas)


def _within_edges(size: tuple[int, int], recipe: ImageRecipe) -> tuple[int, int]:
    """Rounds as transformers does for DETR."""
    short, long = sorted(size)
    exact = min(recipe.shortest_edge, recipe.longest_edge * short / long)
    edges = (short, long) if short == round(exact) else (round(exact), int(exact * long / short))
    short, long = (max(edge, _LEAST_EDGE) for edge in edges)
    return (short, long) if size[0] < size[1] else (long, short)


def _cropped(image: Image.Image, recipe: ImageRecipe) -> Image.Image:
    """Rounds as transformers does, since one pixel's offset shows in the probabilities."""
    height, width = recipe.stretch_to or (image.height, image.width)
    if edge := recipe.shortest_edge:
        height, width = (int(edge * side / min(image.size)) for side in (height, width))
    rows, columns = recipe.size
    whole = round if recipe.round_crop else math.floor
    top, left = whole((height - rows) / 2), whole((width - columns) / 2)
    box = (left, top, left + columns, top + rows)
    if edge and height * width > MAX_RESIZED_PIXELS:
        # A thin image would grow huge, so only the part that is kept is resized.
        x, y = max(left, 0), max(top, 0)
        right, bottom = min(box[2], width), min(box[3], height)
        across, down = image.size
        part = (
            x * across / width,
            y * down / height,
            right * across / width,
            bottom * down / height,
        )
        image = image.resize((right - x, bottom - y), recipe.resample, part)
        return image.crop((left - x, top - y, box[2] - x, box[3] - y))
    if image.size != (width, height):
        image = image.resize((width, height), recipe.resample)
    return image.crop(box)  # What lies outside is black.
