"""Reads the body of a predict request. Types come from the model, and shapes from the nesting."""

import base64
from typing import Any

import msgspec

from inference.dataplane.tensors import InferRequest
from inference.engine.datatypes import Tensor, strings
from inference.engine.errors import BadRequest, InvalidInput
from inference.engine.execution.steps import SPECIAL_INPUTS
from inference.engine.execution.validation import resolve_aliases, with_hidden_axes, wrong_names
from inference.engine.media.encoded import takes_bytes
from inference.protocols import json_limits
from inference.protocols.http_exchange import parse_leniently
from inference.protocols.kserve import json_tensors
from inference.protocols.kserve.inputs import check_elements
from registry.contract.shapes import MAX_RANK
from registry.contract.specs import Signature, TensorSpec

_FORMS = 'Send {"instances": [item, …]} or {"inputs": tensor}, with names where there are several.'
_SPECIAL = {name: TensorSpec(name, datatype, None) for name, datatype in SPECIAL_INPUTS.items()}


class PredictRequest(InferRequest):
    by_row: bool = False


def decode_request(body: bytes, signature: Signature) -> PredictRequest:
    fields = _parse(body)
    if type(fields) is not dict or ("instances" in fields) == ("inputs" in fields):
        raise BadRequest(f"The body must have either 'instances' or 'inputs'. {_FORMS}")
    specs = {spec.name: spec for spec in signature.inputs}
    if by_row := "instances" in fields:
        columns = _columns_of(fields["instances"], specs)
    else:
        given = fields["inputs"]
        columns = given if _is_named(given, specs) else {_only_input(specs): given}
    tensors = {}
    for name, data in columns.items():
        if not (spec := specs.get(name) or signature.input(name) or _SPECIAL.get(name)):
            passed = {*_SPECIAL, *(each.name for each in signature.optional_inputs)} - specs.keys()
            own = [each for each in resolve_aliases(signature, columns) if each not in passed]
            raise wrong_names(signature.inputs, own)
        tensors[name] = with_hidden_axes(spec, _tensor(spec, data))
        if by_row:
            _require_whole_instances(spec, tensors[name])
    return PredictRequest(tensors, by_row=by_row)


def _parse(body: bytes) -> Any:
    json_limits.check(body)
    try:
        try:
            return msgspec.json.decode(body)
        except msgspec.DecodeError:
            return parse_leniently(body)
    except ValueError as error:
        raise BadRequest(f"The request is not valid JSON: {error}.") from None


def _columns_of(instances: Any, specs: dict[str, TensorSpec]) -> dict[str, Any]:
    if type(instances) is not list or not instances:
        raise BadRequest(f"'instances' must be a list of at least one item. {_FORMS}")
    if not _is_named(first := instances[0], specs):
        return {_only_input(specs): instances}
    for place, instance in enumerate(instances):
        if type(instance) is not dict or instance.keys() != first.keys():
            raise InvalidInput(f"Instance {place} does not name the same inputs as instance 0.")
    return {name: [instance[name] for instance in instances] for name in first}


def _is_named(value: Any, specs: dict[str, TensorSpec]) -> bool:
    return type(value) is dict and ("b64" in specs or value.keys() != {"b64"})


def _only_input(specs: dict[str, TensorSpec]) -> str:
    if len(specs) != 1:
        names = ", ".join(f"'{name}'" for name in specs) or "none"
        raise InvalidInput(
            f'The inputs must be named, as in {{"inputs": {{"name": tensor}}}}, because this model '
            f"has {len(specs)}: {names}."
        )
    return next(iter(specs))


def _require_whole_instances(spec: TensorSpec, rows: Tensor) -> None:
    """Instances that lack an axis look like one item sent without its batch axis. If an item may
    have any length, that would silently give one prediction for several instances."""
    shape = spec.shape or ()
    one_short = len(shape) == rows.ndim + 1 and not rows.dtype.hasobject
    if one_short and len(rows) > 1 and not shape[1].fixed:
        raise InvalidInput(
            f"Input '{spec.name}' is {spec.shape_text}, but its {len(rows)} instances make the "
            f"shape {list(rows.shape)}. Wrap each in a list, or all in one if they are one item."
        )


def _tensor(spec: TensorSpec, data: Any) -> Tensor:
    shape, first = [], data
    while type(first) is list:
        shape.append(len(first))
        first = first[0] if first else None
    if len(shape) > MAX_RANK:
        raise InvalidInput(f"Input '{spec.name}' is nested more than {MAX_RANK} levels deep.")
    check_elements(spec.name, shape)
    values = json_tensors.flatten(spec.name, shape, data) if len(shape) > 1 else data
    if type(first) in (str, dict) and (takes_bytes(spec) or spec is _SPECIAL.get(spec.name)):
        items = values if shape else [values]
        return strings([_bytes(spec.name, item) for item in items]).reshape(shape)
    return json_tensors.decode(spec.name, spec.datatype, shape, values)


def _bytes(name: str, item: Any) -> bytes:
    if type(item) is str:
        return item.encode()
    if type(item) is not dict or item.keys() != {"b64"} or type(item["b64"]) is not str:
        raise InvalidInput(f'Each item of input \'{name}\' must be a string or {{"b64": "…"}}.')
    # Tools differ in wrapping lines, in padding, and in two letters of the alphabet.
    letters = item["b64"].encode().translate(None, b" \t\r\n").rstrip(b"=")
    try:
        return base64.b64decode(letters + b"=" * (-len(letters) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise InvalidInput(f"A 'b64' of input '{name}' is not base64.") from None
