"""The one ASGI application: inference routes first, and Django for all the rest."""

import atexit
from pathlib import Path
from typing import Any, cast

from channels.routing import ProtocolTypeRouter
from django.conf import settings

from inference import tracing
from inference.dataplane.authorizer import Authorizer
from inference.dataplane.plane import DataPlane
from inference.protocols.http import Application
from inference.protocols.metrics.shared import SharedMetrics
from inference.protocols.router import Router
from inference.protocols.routing import Services
from inference.protocols.tfs.reload import Reloader
from inference.replica.follower import Follower
from registry.admin.live import LiveConsumer
from vinoteca.server.ports import configure_access
from vinoteca.server.reloading import apply_config_file
from vinoteca.server.switching import switch_model
from vinoteca.web.django_handler import GuardedHandler
from vinoteca.web.proxying import at_public_url, without_public_path


def build_plane(
    follower: Follower, bind_address: str | None, metrics_path: Path | None = None
) -> DataPlane:
    """An unknown bind address is treated as public.

    `metrics_path` is for a replica that shares its port; see `SharedMetrics`.
    """
    authorizer = Authorizer(configure_access(bind_address), follower.pool)
    metrics = follower.metrics
    limit, text_needs_key = settings.MAX_REQUEST_BYTES, bool(settings.FILE_KEY_DIGEST)
    read = SharedMetrics(metrics_path, metrics).read if metrics_path else None
    if tracer := tracing.start():
        atexit.register(tracer.close)
    return DataPlane(
        follower.pool,
        authorizer,
        metrics,
        limit,
        text_needs_key,
        read_shared_metrics=read,
        set_enabled=switch_model,
        observers=[follower.observer.finished],
        tracer=tracer,
    )


def build_application(plane: DataPlane) -> Application:
    django: Any = GuardedHandler()
    services = Services(plane, Reloader(plane.pool, apply_config_file), settings.STRICT_READINESS)
    router = Router(services, fallback=at_public_url(django), wrap=_with_cors)
    application: Application = ProtocolTypeRouter(
        {"http": router, "websocket": at_public_url(LiveConsumer.as_asgi())}
    )
    return without_public_path(application)


def _with_cors(handler: Application) -> Application:
    """For inference routes only. The admin and its API use cookies, so they never get CORS."""
    if not settings.CORS["origins"]:
        return handler
    from starlette.middleware.cors import CORSMiddleware

    middleware = CORSMiddleware(
        cast(Any, handler),
        allow_origins=settings.CORS["origins"],
        allow_methods=settings.CORS["methods"],
        allow_headers=settings.CORS["headers"],
        allow_credentials=settings.ALLOW_CREDENTIALS,
        expose_headers=[
            "Inference-Header-Content-Length",
            "Retry-After",
            "X-Request-Id",
            "X-Ignored-Parameters",
        ],
    )
    return cast(Application, middleware)
