"""The WebSocket behind the admin's live pages. It follows the database, and sends what changed."""

import asyncio
import io
import json
import logging
import re
import time
from collections.abc import Awaitable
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

_ENDINGS = {PermissionDenied: 4403, ObjectDoesNotExist: 4404, Error: 4503}  # live.js explains each.
_MOST_OF_THE_TIME = 0.05  # Rendering holds the GIL, which inference needs.
_PATH = re.compile(rf"/admin/live/({'|'.join(BOARDS)})/([0-9]{{1,18}})/")


class LiveConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = None
    _following: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        self._request = ASGIRequest({**self.scope, "method": "GET"}, io.BytesIO())
        self._sent: dict[tuple[str, str], object] = {}
        self._step = 0
        if not (match := _PATH.fullmatch(self._request.path_info)) or not self._is_our_page():
            await self.close()
            return
        self._board, self._pk = BOARDS[match[1]], int(match[2])
        await self.accept()
        self._following = asyncio.create_task(self._follow())

    async def disconnect(self, code: int) -> None:
        if self._following:
            self._following.cancel()

    def _is_our_page(self) -> bool:
        """Any site's page can open a WebSocket with our cookies, but cannot hide its origin."""
        origin, host = (self._request.headers.get(name, "") for name in ("Origin", "Host"))
        only_https = settings.SESSION_COOKIE_SECURE and not self.scope.get("plain_localhost")
        schemes = ("https",) if only_https else ("https", "http")
        ours = [f"{scheme}://{host}" for scheme in schemes if host]
        return origin in (*ours, *settings.CSRF_TRUSTED_ORIGINS)

    async def _follow(self) -> None:
        while True:
            try:
                news, cost = await database_sync_to_async(self._timed_news)()
            except Exception as error:
                code = next((c for kind, c in _ENDINGS.items() if isinstance(error, kind)), None)
                if not code:
                    logger.exception("A live page failed")
                await self._reaches_page(self.close(code))
                return
            rest = max(self._board.poll_seconds, cost / _MOST_OF_THE_TIME)
            # Sent even with no news, so that the page can tell a quiet server from a frozen one.
            if not await self._reaches_page(self.send(json.dumps(news | {"next_in": rest}))):
                return
            await asyncio.sleep(rest)

    async def _reaches_page(self, sending: Awaitable[None]) -> bool:
        """A page may be left during a round. uvicorn and daphne each raise their own error then."""
        try:
            await sending
        except Exception:
            return False
        return True

    def _timed_news(self) -> tuple[dict[str, Any], float]:
        started = time.thread_time()  # Waiting for the database, or for a core, costs nobody.
        return self._news(), time.thread_time() - started

    def _news(self) -> dict[str, Any]:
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
        news: dict[str, dict[str, Any]] = {}
        for kind, values in parts.items():
            for name, value in values.items():
                if self._sent.get((kind, name)) != value:
                    news.setdefault(kind, {})[name] = self._sent[kind, name] = value
        return news
