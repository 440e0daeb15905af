"""Shapes a text model for an NPU, which takes only static shapes. Texts are padded to fit."""

from inference.engine.errors import LoadError
from inference.engine.graph.signatures import signature_of
from inference.engine.kind import all_kinds
from inference.engine.runtime import as_load_error, ov
from inference.engine.text.token_inputs import takes_tokens
from registry.contract.devices import types
from registry.contract.specs import Signature, Source


def shape_for_npu(model: ov.Model, source: Source) -> None:
    """Fixes the sizes that the model and its settings leave open: one row, of the length limit.

    AUTO is left alone. It passes over the NPU, so that the shapes do not depend on the machine.
    """
    target = source.settings.target_device
    if "NPU" not in types(target) or target.startswith("AUTO"):
        return
    signature = signature_of(model)
    shapes = [spec.shape for spec in signature.inputs if spec.shape and len(spec.shape) == 2]
    if not takes_tokens(signature) or len(shapes) < len(signature.inputs):
        return
    if all(size.fixed for shape in shapes for size in shape):
        return
    if not (limit := _length_limit(signature, source)):
        return
    rows = max(shape[0].nearest(1) for shape in shapes)
    width = max(shape[1].nearest(limit) for shape in shapes)
    with as_load_error(
        f"An NPU needs static shapes, and the model does not take [{rows}, {width}]. Set its "
        "context_length or its shape. OpenVINO said"
    ):
        model.reshape(dict.fromkeys(range(len(shapes)), ov.PartialShape([rows, width])))


def _length_limit(signature: Signature, source: Source) -> int:
    """0 for a model that will not be given texts, or whose answers padding could change."""
    try:
        lengths = (kind.text_length(signature, source) for kind in all_kinds())
        return next((length for length in lengths if length is not None), 0)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise LoadError(f"The model's length limit cannot be read: {error}.") from None
