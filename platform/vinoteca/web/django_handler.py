"""Limits request bodies, which Django would spool whole before any view could refuse them."""

import asyncio
import io
import tempfile
from contextlib import suppress
from typing import IO, Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler, ASGIRequest
from django.db import OperationalError, close_old_connections
from django.utils.http import parse_header_parameters
from rest_framework.exceptions import APIException, PermissionDenied

from inference.engine.errors import Forbidden, NotReady, ServingError, TooLarge, Unauthorized
from inference.protocols.http import Receive, Scope, content_length, error_response
from registry.api.access import require_uploader
from registry.api.parsers import readable_parts
from registry.test_sets import limits as test_set_limits
from vinoteca.web import outages

SMALL_BODY_BYTES = 2 << 20


class _CannotStore(ServingError):
    status = 507
    code = "disk_full"


class _UnknownCharset(ServingError):
    status = 415
    code = "unsupported_media_type"


class _Request(ASGIRequest):
    def parse_file_upload(self, *args: Any) -> Any:
        with readable_parts():
            return super().parse_file_upload(*args)


class GuardedHandler(ASGIHandler):
    """A large body must be an upload, from someone who may upload, and within the limit."""

    request_class = _Request

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            _check_charset(scope)
            await super().handle(scope, _size_limited(scope, receive), send)
        except ServingError as error:
            await error_response(error).send(send)

    async def read_body(self, receive: Any) -> IO[bytes]:
        # Django's version writes on the event loop, where a slow disk would stall inference.
        folder = str(settings.FILE_UPLOAD_TEMP_DIR)
        body = tempfile.SpooledTemporaryFile(SMALL_BODY_BYTES, dir=folder)  # noqa: SIM115
        try:
            while True:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise RequestAborted
                if chunk := message.get("body"):
                    await asyncio.to_thread(body.write, chunk)
                if not message.get("more_body"):
                    body.seek(0)
                    return body
        except BaseException as error:
            with suppress(OSError):  # Closing tries again to write what did not fit.
                await asyncio.to_thread(body.close)
            if isinstance(error, OSError):
                raise _CannotStore(f"The server cannot store this: {error.strerror}.") from None
            raise


def _check_charset(scope: Scope) -> None:
    """Django decodes with any codec that a request names, and crashes on a non-text codec."""
    header = b",".join(value for name, value in scope["headers"] if name == b"content-type")
    try:
        parameters = parse_header_parameters(header.decode("latin-1"))[1]
        b"a".decode(parameters.get("charset") or "utf-8", "replace")
    except (LookupError, TypeError, ValueError):
        raise _UnknownCharset("The charset in Content-Type is not known. Send UTF-8.") from None


def _size_limited(scope: Scope, receive: Receive) -> Any:
    declared = content_length(dict(scope["headers"]))
    received, limit = 0, SMALL_BODY_BYTES
    path = scope["path"].removeprefix(settings.PUBLIC_PATH)
    is_upload = path.startswith("/api/models/") and path.endswith("/versions/")
    most = settings.MAX_UPLOAD_BYTES
    if path == "/api/test-sets/" or (path.startswith("/admin/") and path.endswith("/quality/")):
        is_upload, most = True, min(most, test_set_limits.MAX_BYTES)

    async def check() -> None:
        nonlocal limit, is_upload
        size = max(declared, received)
        if size > limit and is_upload:
            await sync_to_async(_require_uploader)(scope)
            limit, is_upload = most + SMALL_BODY_BYTES, False
        if size > limit:
            stated = limit - SMALL_BODY_BYTES or limit  # The excess is for multipart's framing.
            raise TooLarge(f"The request body is larger than the limit of {stated:,} bytes.")

    async def limited() -> dict[str, Any]:
        nonlocal received
        await check()
        message = await receive()
        received += len(message.get("body", b""))
        await check()
        return message

    return limited


def _require_uploader(scope: Scope) -> None:
    request = ASGIRequest(scope, io.BytesIO())
    request.session = SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    try:
        require_uploader(request, auth.get_user(request))
    except APIException as error:
        refusal = Forbidden if isinstance(error, PermissionDenied) else Unauthorized
        raise refusal(str(error.detail)) from None
    except OperationalError:
        raise NotReady(outages.UNAVAILABLE) from None
    finally:
        close_old_connections()
