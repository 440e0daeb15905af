"""The one ASGI application: inference routes first, and Django for all the rest."""

from collections.abc import Awaitable
from functools import partial
from typing import Any

from channels.routing import ProtocolTypeRouter
from django.conf import settings

from inference.engine.pool import Pool
from inference.protocols.access import Access
from inference.protocols.http import Application, Receive, Scope, Send
from inference.protocols.kserve.generate import generate
from inference.protocols.kserve.routes import KServeRoutes
from inference.protocols.openai.routes import OpenAIRoutes
from vinoteca.django_handler import GuardedHandler


def build_application(pool: Pool, bind_address: str | None) -> Application:
    """Where the bind address is not known, it is taken to be a public one."""
    access = Access.of(
        bind_address, allow_anonymous=settings.ALLOW_ANONYMOUS, require_key=settings.REQUIRE_KEY
    )
    settings.KEY_REQUIRED = access is Access.KEY
    limit = settings.MAX_REQUEST_BYTES
    kserve = KServeRoutes(pool, access, limit, partial(generate, pool, limit))
    openai = OpenAIRoutes(pool, access, limit)
    by_prefix: dict[str, Application] = {
        "/v2/": kserve,
        "/v2": kserve,
        "/v1/": openai,
        "/v3/": openai,
    }
    django: Any = GuardedHandler()

    def route(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        return by_prefix.get(scope["path"][:4], django)(scope, receive, send)

    application: Application = ProtocolTypeRouter({"http": route, "websocket": _refuse})
    return application


async def _refuse(scope: Scope, receive: Receive, send: Send) -> None:
    await send({"type": "websocket.close"})
