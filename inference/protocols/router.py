"""Sends each request to the route that a protocol declared for its path, or else to a fallback."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from inference import request_ids
from inference.dataplane.records import HungUp
from inference.engine.errors import ServingError
from inference.protocols import cohere, http
from inference.protocols.anthropic import routes as anthropic
from inference.protocols.http import Application, Receive, Request, Response, Scope, Send
from inference.protocols.huggingface import routes as huggingface
from inference.protocols.kserve import generate
from inference.protocols.kserve import routes as kserve
from inference.protocols.metrics import routes as metrics
from inference.protocols.ollama import routes as ollama
from inference.protocols.openai import routes as openai
from inference.protocols.routing import Prefix, Route, Routes, Sendable, Services
from inference.protocols.tfs import routes as tfs

PROTOCOLS = (
    generate.routes,
    kserve.routes,
    tfs.routes,
    huggingface.routes,
    openai.routes,
    anthropic.routes,
    ollama.routes,
    cohere.routes,
    metrics.routes,
)

# Clients choose the paths, so the cache has bounds.
_CACHED_PATHS = 4096
_CACHED_PATH_LENGTH = 512


class MethodNotAllowed(ServingError):
    status = 405
    code = "method_not_allowed"


class Router:
    def __init__(
        self,
        services: Services,
        protocols: Sequence[Callable[[Services], Routes]] = PROTOCOLS,
        *,
        fallback: Application | None = None,
        wrap: Callable[[Application], Application] = lambda endpoint: endpoint,
    ) -> None:
        """`wrap` adds middleware to the protocols' routes, but not to the fallback."""
        declared = [each for routes in protocols for each in routes(services)]
        self._routes = [
            (re.compile(f"(?:{each.pattern})/?"), each)
            for each in declared
            if isinstance(each, Route)
        ]
        prefixes = [each for each in declared if isinstance(each, Prefix)]
        prefixes.sort(key=lambda prefix: -len(prefix.start))
        self._prefixes = [(each.start, wrap(_not_found(each))) for each in prefixes]
        self._fallback, self._wrap = fallback or _not_found(Prefix("")), wrap
        self._cache: dict[str, Application] = {}

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        path = scope["path"]
        if (application := self._cache.get(path)) is None:
            application = self._resolve(path)
            if len(self._cache) >= _CACHED_PATHS:
                self._cache.clear()
            if len(path) <= _CACHED_PATH_LENGTH:
                self._cache[path] = application
        return application(scope, receive, request_ids.with_request_id(scope, send))

    def match(self, path: str) -> tuple[Route, tuple[Any, ...]] | None:
        """The first route that matches, and its handler's arguments."""
        for pattern, route in self._routes:
            if match := pattern.fullmatch(path):
                return route, route.arguments(*match.groups())
        return None

    def _resolve(self, path: str) -> Application:
        try:
            if match := self.match(path):
                return self._wrap(_endpoint(*match))
        except ServingError as error:  # An argument is not valid.
            response = http.error_response(error)
            return self._wrap(lambda scope, receive, send: response.send(send))
        not_found = (each for start, each in self._prefixes if path.startswith(start))
        return next(not_found, self._fallback)


def _endpoint(route: Route, arguments: tuple[Any, ...]) -> Application:
    methods, handler = route.methods, route.handler

    async def endpoint(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        response: Sendable
        try:
            if request.method in methods:
                response = await handler(request, *arguments)
            else:
                response = _other_method(route, request.method)
        except HungUp:
            return
        except Exception as error:
            response = http.failure_response(error, request, route.render)
        await response.send(send)

    return endpoint


def _other_method(route: Route, method: str) -> Response:
    allowed = ", ".join(route.methods)
    allow = [(b"allow", f"{allowed}, OPTIONS".encode())]
    if method == "OPTIONS":
        return Response(headers=allow)
    return route.render(MethodNotAllowed(f"This route takes {allowed}, not {method}."), allow)


def _not_found(prefix: Prefix) -> Application:
    return lambda scope, receive, send: prefix.render(prefix.error(scope["path"]), ()).send(send)
