"""The ASGI application behind /v1 and /v3."""

import re
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from inference.engine.catalogue import Loaded
from inference.engine.errors import ModelNotFound, ServingError
from inference.engine.grammar.compiler import GrammarCompiler
from inference.engine.pool import Pool
from inference.protocols import bodies, http
from inference.protocols.access import Access
from inference.protocols.consumer import ReplyConsumer, Stream
from inference.protocols.http import Request, Response, json_response
from inference.protocols.metrics.calls import counted
from inference.protocols.metrics.tally import Tally
from inference.protocols.openai import chat, classify, completions, embeddings, rerank, tokenize
from registry import scopes
from registry.specs import Spec

Handler = Callable[[Loaded, dict[str, Any], ExitStack], Awaitable[Response | Stream]]

_PATH = re.compile(r"/(?:v3/v1|v3|v1)/(models/(.+?)|[a-z/]+?)/?")
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class OpenAIRoutes:
    def __init__(self, pool: Pool, access: Access, tally: Tally, max_request_bytes: int) -> None:
        self._tally = tally
        self._pool = pool
        self._access = access
        self._max_bytes = max_request_bytes
        self._handlers: dict[str, Handler] = {
            "chat/completions": partial(chat.answer, GrammarCompiler()),
            "classify": classify.answer,
            "completions": completions.answer,
            "embeddings": embeddings.answer,
            "rerank": rerank.answer,
            "tokenize": tokenize.answer,
        }

    async def __call__(self, scope: http.Scope, receive: http.Receive, send: http.Send) -> None:
        request = Request(scope, receive)
        on_error = partial(http.failure_response, request=request, render=error_response)
        try:
            match = _PATH.fullmatch(request.path)
            route, name = match.groups() if match else ("", None)
            if (handler := self._handlers.get(route)) and request.method == "POST":
                self._access.check(request.headers, scopes.CAN_INFER, self._pool.snapshot)
                fields = await bodies.read_object(request, self._max_bytes)
                consumer = ReplyConsumer(partial(self._work, handler, fields), on_error)
            else:
                await self._describe(request, route, name).send(send)
                return
        except http.HungUp:
            return
        except Exception as error:
            await on_error(error).send(send)
            return
        await consumer(scope, receive, send)

    async def _work(
        self, handler: Handler, fields: dict[str, Any], cleanup: ExitStack
    ) -> Response | Stream:
        called = _name_and_version(_Named.of({"model": fields.pop("model", None)}).model)
        stream = fields.get("stream") is True
        async with counted(self._pool, self._tally, "V3", stream, called, cleanup) as servable:
            return await handler(servable, fields, cleanup)

    def _describe(self, request: Request, route: str, name: str | None) -> Response:
        if not (name or route == "models" or route in self._handlers):
            raise http.RouteNotFound(
                f"There is no route {request.path[:300]}. These follow /v1/ or /v3/: "
                f"{', '.join(self._handlers)}, models."
            )
        allowed = "POST" if route in self._handlers else "GET, HEAD"
        if refusal := http.check_method(request, allowed, error_response):
            return refusal
        self._access.check(request.headers, scopes.CAN_DESCRIBE, self._pool.snapshot)
        catalogue = self._pool.catalogue
        if name:
            return json_response(_model_object(catalogue.describe(*_name_and_version(name))))
        return json_response({"object": "list", "data": [*map(_model_object, catalogue.specs())]})


class _Named(bodies.Body):
    model: str


def error_response(error: ServingError, headers: http.Headers = ()) -> Response:
    usual = "invalid_request_error" if error.status < 500 else "server_error"
    details = {
        "message": str(error),
        "type": _ERROR_TYPES.get(error.status, usual),
        "param": getattr(error, "param", None),
        "code": error.code,
    }
    return http.refusal({"error": details}, error.status, headers)


def _name_and_version(called: str) -> tuple[str, int | None]:
    name, marked, version = called.partition("@")
    if marked and not re.fullmatch(r"[0-9]{1,18}", version):
        raise ModelNotFound(f"'{version[:100]}' is not a version number.")
    return name, int(version or 0) or None


def _model_object(spec: Spec) -> dict[str, Any]:
    return {"id": spec.name, "object": "model", "created": spec.created, "owned_by": "vinoteca"}
