"""Sends each inference path to its protocol, and any other to a fallback."""

from collections.abc import Awaitable, Callable
from functools import partial

from inference import request_ids
from inference.dataplane.plane import DataPlane
from inference.protocols.http import Application, Receive, Scope, Send
from inference.protocols.kserve.generate import generate
from inference.protocols.kserve.routes import KServeRoutes
from inference.protocols.metrics.route import MetricsRoute
from inference.protocols.openai.routes import OpenAIRoutes
from inference.protocols.tfs.reload import Reloader, ReloadRoute
from inference.protocols.tfs.routes import TfsRoutes


class Router:
    def __init__(
        self,
        plane: DataPlane,
        reload: Reloader,
        *,
        fallback: Application | None = None,
        strict_readiness: bool = False,
        wrap: Callable[[Application], Application] = lambda handler: handler,
    ) -> None:
        """`wrap` is for middleware. The fallback gets none."""
        self.openai = OpenAIRoutes(plane)
        kserve = KServeRoutes(plane, partial(generate, plane), strict_readiness=strict_readiness)
        prefixes: dict[str, Application] = {
            "/v2/": kserve,
            "/v2": kserve,
            "/v1/": TfsRoutes(plane, self.openai),
            "/v3/": self.openai,
        }
        paths: dict[str, Application] = {
            "/metrics": MetricsRoute(
                plane.authorizer, plane.read or (lambda: [plane.metrics.read()])
            ),
            "/v1/config/reload": ReloadRoute(plane, reload),
        }
        self._prefixes = {prefix: wrap(handler) for prefix, handler in prefixes.items()}
        self._paths = {path + end: wrap(each) for path, each in paths.items() for end in ("", "/")}
        self._fallback = fallback or kserve  # It says that there is no such route.

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        path = scope["path"]
        handler = self._paths.get(path) or self._prefixes.get(path[:4], self._fallback)
        return handler(scope, receive, request_ids.stamping(scope, send))
