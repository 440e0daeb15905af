"""A task's request, whose `inputs` are texts or files, and its reply."""

import asyncio
import io
from typing import Any, TypeVar

import msgspec
import numpy as np

from inference.dataplane.context import RequestContext
from inference.engine import quotas
from inference.engine.errors import BadRequest, ServingError, TooLarge
from inference.engine.tasks import Images
from inference.protocols import bodies
from inference.protocols.http import Response
from registry.contract.limits import JSON_VALUES

B = TypeVar("B", bound=bodies.Body)

MAX_IMAGES = 64
_BYTES_PER_NUMBER = 20


class Payload:
    def __init__(self, fields: dict[str, Any], context: RequestContext) -> None:
        self.context, self.inputs = context, fields.get("inputs")
        if self.inputs in (None, []):
            raise BadRequest("'inputs' is missing or empty.", "inputs")
        # Text Embeddings Inference takes its parameters beside the inputs.
        beside = {k: v for k, v in fields.items() if k not in ("inputs", "parameters", "options")}
        self.parameters = beside | bodies.convert(
            fields.get("parameters") or {}, dict, "parameters"
        )

    def read(self, kind: type[B]) -> B:
        return kind.of(self.parameters, self.context.unknown_fields)

    def json_inputs(self, kind: Any, example: str) -> Any:
        try:
            return msgspec.convert(self.inputs, kind)
        except msgspec.ValidationError:
            raise BadRequest(
                f'This model takes JSON such as {{"inputs": {example}}}.', "inputs"
            ) from None

    def texts(self) -> list[str]:
        return bodies.texts(self.json_inputs(str | list[str], '"A text."'), "inputs")

    def images(self) -> Images:
        if isinstance(self.inputs, bytes):
            return [self.inputs]
        given = self.json_inputs(str | list[str], '"the base64 of an image"')
        if isinstance(given, list) and len(given) > MAX_IMAGES:
            raise BadRequest(
                f"'inputs' has {len(given):,} images; the limit is {MAX_IMAGES}.", "inputs"
            )
        return [given] if isinstance(given, str) else given

    def like_inputs(self, results: list[Any]) -> Any:
        """A list of inputs gets a list of results, and a single input gets its result."""
        return results if isinstance(self.inputs, list) else results[0]


def check_size(numbers: int) -> None:
    if numbers > JSON_VALUES.value:
        raise TooLarge(f"The reply would have {numbers:,} values, and the limit is {JSON_VALUES}.")
    quotas.count(numbers * _BYTES_PER_NUMBER)


async def reply(content: object) -> Response:
    file = io.BytesIO()
    await asyncio.to_thread(_write, content, file)
    return Response(file.getvalue())


def _write(content: object, file: io.BytesIO) -> None:
    """Encodes item by item, so that the GIL is released in between."""
    if isinstance(content, np.ndarray) and content.ndim == 1:
        if not np.isfinite(content).all():
            raise ServingError("The model's output is not a number.")
        file.write(msgspec.json.encode(content.astype(np.float64).tolist()))
    elif isinstance(content, list | np.ndarray):
        file.write(b"[")
        for index, item in enumerate(content):
            file.write(b"," * bool(index))
            _write(item, file)
        file.write(b"]")
    else:
        file.write(msgspec.json.encode(content))
