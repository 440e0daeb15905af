"""The WebSocket behind the admin's live pages. It polls the database, and sends what changed."""

import asyncio
import io
import json
import logging
import re
import time
from contextlib import suppress
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.core.handlers.asgi import ASGIRequest
from django.db import Error
from django.urls import set_script_prefix

from registry.admin.boards import BOARDS
from registry.reports import traffic

logger = logging.getLogger(__name__)

# live.js shows a message for each of these codes.
_CLOSE_CODES = {PermissionDenied: 4403, ObjectDoesNotExist: 4404, Error: 4503}
_MAX_CPU_SHARE = 0.05  # For each open page. Rendering holds the GIL, which inference needs.
_PATH = re.compile(rf"/admin/live/({'|'.join(BOARDS)})/([0-9]{{1,18}})/")


class LiveConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = None
    _polling: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        self._request = ASGIRequest({**self.scope, "method": "GET"}, io.BytesIO())
        self._sent: dict[tuple[str, str], object] = {}
        self._step = 0
        if not (match := _PATH.fullmatch(self._request.path_info)) or not self._is_same_origin():
            await self.close()
            return
        self._board, self._pk = BOARDS[match[1]], int(match[2])
        await self.accept()
        self._polling = asyncio.create_task(self._poll())

    async def disconnect(self, code: int) -> None:
        if self._polling:
            self._polling.cancel()

    def _is_same_origin(self) -> bool:
        """Any site's page can open a WebSocket with our cookies, but cannot hide its origin."""
        origin, host = (self._request.headers.get(name, "") for name in ("Origin", "Host"))
        only_https = settings.SESSION_COOKIE_SECURE and not self.scope.get("plain_localhost")
        schemes = ("https",) if only_https else ("https", "http")
        ours = [f"{scheme}://{host}" for scheme in schemes if host]
        return origin in (*ours, *settings.CSRF_TRUSTED_ORIGINS)

    async def _poll(self) -> None:
        # Sending fails if the user has left the page. uvicorn and daphne raise different errors.
        with suppress(Exception):
            while True:
                try:
                    message, pause = await database_sync_to_async(self._next_message)()
                except Exception as error:
                    await self.close(_close_code(error))
                    return
                # Sent even with no changes, so the page can tell an idle server from a frozen one.
                await self.send(message)
                await asyncio.sleep(pause)

    def _next_message(self) -> tuple[str, float]:
        """The message, and the seconds to wait before the next."""
        started = time.thread_time()  # CPU time only: waiting does not hold the GIL.
        changes = self._changes()
        pause = max(self._board.poll_seconds, (time.thread_time() - started) / _MAX_CPU_SHARE)
        return json.dumps(changes | {"next_in": pause}), pause

    def _changes(self) -> dict[str, Any]:
        """The user is looked up each time, so that a logout or a lost permission ends the feed."""
        request = self._request
        request.session = SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
        user = auth.get_user(request)
        if not (user.is_staff and user.has_perm(self._board.permission)):
            raise PermissionDenied
        token = request.COOKIES.get(settings.CSRF_COOKIE_NAME, "")
        set_script_prefix(settings.PUBLIC_PATH)  # For links. Django does this only for HTTP.
        board = self._board(user, request.headers["Origin"] + settings.PUBLIC_PATH, token, self._pk)
        parts: dict[str, dict[str, Any]] = {"html": board.html(), "data": board.data()}
        if self._step != (step := traffic.last_step()):
            self._step, parts["data"] = step, parts["data"] | board.slow_data()
        changes: dict[str, dict[str, Any]] = {}
        for kind, values in parts.items():
            for name, value in values.items():
                if self._sent.get((kind, name)) != value:
                    changes.setdefault(kind, {})[name] = self._sent[kind, name] = value
        return changes


def _close_code(error: Exception) -> int | None:
    for kind, code in _CLOSE_CODES.items():
        if isinstance(error, kind):
            return code
    logger.exception("A live page failed")
    return None
