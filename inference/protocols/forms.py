"""Reads a multipart body, in memory."""

import asyncio
from typing import Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from inference.engine.errors import BadRequest
from inference.protocols import bodies
from inference.protocols.http import Request

_MAX_PARTS = 100


async def read_form(request: Request, limit: int) -> dict[str, Any]:
    """Files become bytes, and other fields text. A name that ends in [] becomes a list."""
    kind, options = parse_options_header(request.headers.get(b"content-type"))
    if kind != b"multipart/form-data" or not options.get(b"boundary"):
        raise BadRequest("This route takes multipart/form-data, as `curl -F file=@PATH` sends it.")
    body = await bodies.read_bytes(request, limit)
    return await asyncio.to_thread(_parse, body, options[b"boundary"])


def _parse(body: bytes, boundary: bytes) -> dict[str, Any]:
    parts: list[tuple[bytes | None, str | bytes]] = []
    ended = []

    def add(name: bytes | None, value: str | bytes) -> None:
        if len(parts) == _MAX_PARTS:
            raise BadRequest(f"The form has more than {_MAX_PARTS} fields.")
        parts.append((name, value))

    def on_field(field: Field) -> None:
        add(field.field_name, (field.value or b"").decode())

    def on_file(file: File) -> None:
        file.file_object.seek(0)
        add(file.field_name, file.file_object.read())

    config = {"MAX_MEMORY_FILE_SIZE": len(body)}
    try:
        parser = FormParser(
            "multipart/form-data",
            on_field,
            on_file,
            lambda: ended.append(True),
            boundary,
            config=config,
        )
        parser.write(body)
    except (FormParserError, ValueError) as error:
        raise BadRequest(f"The form cannot be read: {error}.") from None
    if not ended:
        raise BadRequest("The form is cut off: its closing boundary is missing.")
    fields: dict[str, Any] = {}
    lists: dict[str, list[str | bytes]] = {}
    for raw_name, value in parts:
        name = (raw_name or b"").decode(errors="replace")
        if name.endswith("[]"):
            lists.setdefault(name.removesuffix("[]"), []).append(value)
        elif value != "":  # A form has no other way to leave a value out.
            fields[name] = value
    return fields | lists
