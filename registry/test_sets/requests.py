"""Turns an example into a request for one version. So a test set outlives a change of signature."""

import base64
import math
from typing import Any

from registry.contract import examples, kinds
from registry.contract.examples import Array, Arrays, Body, File, Input, Row, Tensor
from registry.contract.specs import ModelInfo, TensorSpec
from registry.errors import Rejected
from registry.test_sets.limits import TEXT_NAMES

_INDEX_NAMES = ("id", "idx", "index")


def usual_route(info: ModelInfo) -> str:
    example = kinds.of(info).example(info)
    if not example:
        return examples.INFER
    return (
        examples.TASK if example.route == kinds.TASK_ROUTE else example.route.removeprefix("/v1/")
    )


def to_request(given: Input, info: ModelInfo) -> Body:
    """Raises `Rejected` if the example does not suit the version."""
    route = usual_route(info)
    match given:
        case Body():
            return given if given.route else Body(given.fields, _route_of(given.fields, route))
        case File():
            return _from_file(given.content, route, info)
        case Arrays():
            return _from_arrays(given, info)
        case Row() if route == examples.INFER:
            return _from_features(given, info)
    return _from_texts(given, route, info)


def _route_of(fields: dict[str, Any], usual: str) -> str:
    """A body for another route than the usual one shows which."""
    inputs = fields.get("inputs")
    if isinstance(inputs, list) and inputs and isinstance(inputs[0], dict):
        return examples.INFER
    if inputs is not None:
        return examples.INFER if usual == examples.INFER else examples.TASK
    return examples.COMPLETIONS if usual == examples.CHAT and "prompt" in fields else usual


def _from_file(content: bytes, route: str, info: ModelInfo) -> Body:
    if route == examples.TRANSCRIPTIONS:
        return Body({"file": content}, route)
    if route == examples.TASK:
        return Body({"inputs": content}, route)
    if info.classifier and info.classifier.takes == "images":
        return Body({"images": [base64.b64encode(content).decode()]}, route)
    if route != examples.INFER or len(inputs := info.signature.inputs) != 1:
        raise Rejected("The model takes no image or audio file.")
    return Body({}, route, tensors=[Tensor(inputs[0].name, "BYTES", (1,), [content])])


def _from_arrays(given: Arrays, info: ModelInfo) -> Body:
    inputs, arrays = info.signature.inputs, given.arrays
    if len(inputs) == len(arrays) == 1:
        arrays = {inputs[0].name: next(iter(arrays.values()))}
    tensors = []
    for spec in inputs:
        if not (array := arrays.get(spec.name)):
            raise Rejected(f"The model takes '{spec.name}', and there is no array of that name.")
        values: Array | list[bytes] = array
        if (array.dtype[1] in "US") != (spec.datatype == "BYTES"):
            raise Rejected(f"The model takes {spec.datatype} for '{spec.name}', not {array.dtype}.")
        if spec.datatype == "BYTES":
            values = [
                v if isinstance(v, bytes) else v.encode() for v in array.read().ravel().tolist()
            ]
        has_batch_axis = spec.shape is None or len(spec.shape) > len(array.shape)
        tensors.append(
            Tensor(spec.name, spec.datatype, (1,) * has_batch_axis + array.shape, values)
        )
    return Body({}, examples.INFER, tensors=tensors)


def _from_features(row: Row, info: ModelInfo) -> Body:
    inputs, columns = info.signature.inputs, {name.lower(): name for name in row.cells}
    if all(spec.name.lower() in columns for spec in inputs):
        chosen = [[columns[spec.name.lower()]] for spec in inputs]
    elif len(inputs) == 1:
        chosen = [[name for name in row.cells if name.lower() not in _INDEX_NAMES]]
    else:
        raise Rejected(f"The columns must include {', '.join(spec.name for spec in inputs)}.")
    tensors = []
    for spec, names in zip(inputs, chosen, strict=True):
        cells: dict[str, Any] = row.cells if spec.datatype == "BYTES" else row.numbers
        if others := [name for name in names if name not in cells]:
            raise Rejected(f"The column '{others[0][:50]}' holds no number.")
        shape = [size.nearest(1) for size in spec.shape or ()] or [1]
        if math.prod(shape) != len(names) and spec.shape and spec.shape[-1].fixed:
            raise Rejected(f"It has {len(names)} features, and the model takes {spec.shape_text}.")
        if math.prod(shape) != len(names):
            shape[-1] = len(names)
        tensors.append(_tensor(spec, shape, [cells[name] for name in names]))
    return Body({"inputs": tensors}, examples.INFER)


def _tensor(spec: TensorSpec, shape: list[int], values: list[Any]) -> dict[str, Any]:
    return {"name": spec.name, "datatype": spec.datatype, "shape": shape, "data": values}


def _from_texts(row: Row, route: str, info: ModelInfo) -> Body:
    cells = {name.lower(): cell for name, cell in row.cells.items()}
    texts = {name: cell for name, cell in cells.items() if name not in _INDEX_NAMES}
    if route == examples.RERANK:
        if (query := texts.pop("query", None)) is None:
            raise Rejected("A reranker needs a column 'query', and one for each document.")
        return Body({"query": query, "documents": [*filter(None, texts.values())]}, route)
    if route == examples.TASK and texts.keys() >= {"question", "context"}:
        return Body({"inputs": {name: texts[name] for name in ("question", "context")}}, route)
    named = [name for name in TEXT_NAMES if name in texts] or [*texts] * (len(texts) == 1)
    if not named:
        raise Rejected("It has several columns. Name the one with the text 'text'.")
    text = texts[named[0]]
    bodies: dict[str, dict[str, Any]] = {
        examples.CHAT: {"messages": [{"role": "user", "content": text}]},
        examples.COMPLETIONS: {"prompt": text},
        examples.CLASSIFY: {"texts": [text], "truncate": True},
        examples.EMBEDDINGS: {"input": [text], "truncate": True},
        examples.TASK: {"inputs": text},
    }
    if route not in bodies or (info.classifier and info.classifier.takes != "texts"):
        raise Rejected("The model takes no row of a table. Upload files, or JSON Lines.")
    return Body(bodies[route], route)
