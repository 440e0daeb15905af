"""OpenVINO Model Server's conventions for BYTES, where the model itself has numbers.

An image input takes encoded images, a 2-D UINT8 input takes texts, and a 2-D UINT8 output whose
name ends in `_string` gives texts.
"""

import asyncio
from collections.abc import Mapping

import numpy as np

from inference.engine import quotas
from inference.engine.datatypes import Tensor, strings
from inference.engine.errors import InvalidInput, TooLarge
from inference.engine.execution.validation import MAX_PADDED_STRING_BYTES, resolve_aliases
from inference.engine.media.image_axes import image_axes
from registry.contract.specs import Signature, TensorSpec

TEXT_SUFFIX = "_string"


def takes_bytes(spec: TensorSpec) -> bool:
    return spec.datatype == "BYTES" or _takes_texts(spec) or _takes_images(spec)


def needs_adapting(signature: Signature, tensors: Mapping[str, Tensor]) -> bool:
    if signature.input_aliases:
        tensors = resolve_aliases(signature, tensors)
    return any(_is_encoded(spec, tensors.get(spec.name)) for spec in signature.inputs)


async def adapt(signature: Signature, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Turns images and texts into numbers, on threads. `conform` validates the result."""
    adapted = resolve_aliases(signature, tensors)
    for spec in signature.inputs:
        if not _is_encoded(spec, adapted.get(spec.name)):
            continue
        if _takes_texts(spec):
            adapted[spec.name] = await asyncio.to_thread(_padded, spec, adapted[spec.name])
        else:
            from inference.engine.media.image_inputs import decode_images  # It loads Pillow.

            adapted[spec.name] = await decode_images(spec, adapted[spec.name])
    return adapted


def decode_text_output(name: str, tensor: Tensor) -> Tensor:
    """Turns a padded text output into strings. Not for use between the nodes of a pipeline."""
    if name.endswith(TEXT_SUFFIX) and tensor.ndim == 2 and tensor.dtype == np.uint8:
        return strings([row.tobytes().partition(b"\0")[0] for row in tensor])
    return tensor


def _is_encoded(spec: TensorSpec, tensor: Tensor | None) -> bool:
    if tensor is None or not tensor.dtype.hasobject:
        return False
    return _takes_texts(spec) or _takes_images(spec)


def _takes_texts(spec: TensorSpec) -> bool:
    return spec.datatype == "UINT8" and len(spec.shape or ()) == 2


def _takes_images(spec: TensorSpec) -> bool:
    return spec.datatype not in ("BYTES", "BOOL") and bool(image_axes(spec.shape, spec.layout))


def _padded(spec: TensorSpec, texts: Tensor) -> Tensor:
    """A row for each text, with at least one zero after it."""
    assert spec.shape
    if texts.ndim > 1 and texts.size != len(texts):
        raise InvalidInput(
            f"Input '{spec.name}' has strings in the shape {list(texts.shape)}. Send a flat list, "
            "with one for each row."
        )
    longest = max(map(len, texts.flat), default=0)
    width = spec.shape[1].nearest(longest + 1)
    if width <= longest:
        raise InvalidInput(
            f"Input '{spec.name}' has a string of {longest:,} bytes. It is {spec.shape_text}, "
            f"which leaves room for {width - 1:,} and a closing zero."
        )
    if width * texts.size > MAX_PADDED_STRING_BYTES:
        raise TooLarge(
            f"Input '{spec.name}' has {texts.size:,} strings, padded to {width:,} bytes; their "
            f"product may be {MAX_PADDED_STRING_BYTES:,} at most. Send the long ones separately."
        )
    quotas.count(width * texts.size)
    return texts.ravel().astype(f"S{width}").view(np.uint8).reshape(texts.size, width)
