"""Reads the JSON bodies of the text routes."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import msgspec

from inference.engine.errors import BadRequest
from inference.protocols import compression, json_limits, json_text
from inference.protocols.field_errors import bad_field
from inference.protocols.http import Request
from registry.contract.limits import TEXT_BYTES, TEXTS

_INLINE_BYTES = 1 << 17

Unsupported = Mapping[str, tuple[tuple[object, ...], str]]


class Body(msgspec.Struct, kw_only=True):
    # Fields that are accepted silently, since they do not affect the answer.
    SILENTLY_IGNORED: ClassVar[frozenset[str]] = frozenset({"user"})
    # Fields that are refused, each with the values that have no effect, and advice for the error.
    UNSUPPORTED: ClassVar[Unsupported] = {}
    FROM_TEXT: ClassVar[bool] = False  # A form's numbers and switches come as text.

    @classmethod
    def of(cls, fields: dict[str, Any], ignored: list[str] | None = None) -> Self:
        """A null counts as absent. Unknown fields are added to `ignored`, or without that list they
        are refused."""
        fields = {name: value for name, value in fields.items() if value is not None}
        for name in sorted(fields.keys() - {*cls.__struct_fields__, *cls.SILENTLY_IGNORED}):
            if name in cls.UNSUPPORTED:
                neutral, advice = cls.UNSUPPORTED[name]
                if fields[name] not in neutral:
                    raise BadRequest(f"'{name}' is not supported. {advice}".strip(), name)
            elif ignored is None:
                raise BadRequest(f"There is no parameter '{name[:100]}'.", name[:100])
            else:
                ignored.append(name)
        body: Self = convert(fields, cls, strict=not cls.FROM_TEXT)
        return body


def convert(value: Any, kind: Any, place: str = "", *, strict: bool = True) -> Any:
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise bad_field(error, place) from None


def texts(given: str | list[Any], place: str) -> list[str]:
    if isinstance(given, list) and len(given) > TEXTS.value:
        raise BadRequest(f"'{place}' has {len(given):,} texts; the limit is {TEXTS}.", place)
    return [given] if isinstance(given, str) else list(convert(given, list[str], place))


async def read_object(request: Request, limit: int) -> dict[str, Any]:
    return await decode_object(await read_bytes(request, limit))


async def read_bytes(request: Request, limit: int) -> bytes:
    limit = min(limit, TEXT_BYTES.value)
    body = await request.body(limit)
    if encoding := request.headers.get(b"content-encoding"):
        body = await compression.decompress(body, encoding, limit)
    request.size = len(body)
    return body


async def decode_object(body: bytes) -> dict[str, Any]:
    return _decode(body) if len(body) <= _INLINE_BYTES else await asyncio.to_thread(_decode, body)


def _decode(body: bytes) -> dict[str, Any]:
    json_limits.check(body)
    try:
        fields: dict[str, Any] = json_text.decode(body.removeprefix(BOM_UTF8), dict)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadRequest(f"The body must be a JSON object, in UTF-8: {error}.") from None
    return fields
