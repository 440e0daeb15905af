"""The ASGI application behind /v1 and /v3."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from inference.dataplane.plane import DataPlane
from inference.dataplane.reply import Reply
from inference.dataplane.selectors import parse_selector
from inference.engine.errors import ServingError
from inference.engine.lifecycle.catalogue import Loaded, VersionSelector
from inference.kinds.generation.grammar.compiler import GrammarCompiler
from inference.protocols import bodies, http
from inference.protocols.consumer import ReplyConsumer, Stream
from inference.protocols.http import Request, Response, json_response
from inference.protocols.openai import chat, classify, completions, embeddings, rerank, tokenize
from registry.contract import scopes
from registry.contract.specs import Grant, Spec

Handler = Callable[[Loaded, dict[str, Any], Reply], Awaitable[Response | Stream]]

_PATH = re.compile(r"/(?:v3/v1|v3|v1)/(models/(.+?)|[a-z/]+?)/?")
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class OpenAIRoutes:
    def __init__(self, plane: DataPlane) -> None:
        self._plane, self._grammars = plane, GrammarCompiler()
        self._handlers: dict[str, Handler] = {
            "chat/completions": partial(chat.answer, self._grammars),
            "classify": classify.answer,
            "completions": completions.answer,
            "embeddings": embeddings.answer,
            "rerank": rerank.answer,
            "tokenize": tokenize.answer,
        }

    def close(self) -> None:
        self._grammars.close()

    async def __call__(self, scope: http.Scope, receive: http.Receive, send: http.Send) -> None:
        request = Request(scope, receive)
        on_error = partial(http.failure_response, request=request, render=error_response)
        try:
            match = _PATH.fullmatch(request.path)
            route, name = match.groups() if match else ("", None)
            if (handler := self._handlers.get(route)) and request.method == "POST":
                self._plane.admit(grant := self._plane.authorizer.check(request, scopes.CAN_INFER))
                fields = await bodies.read_object(request, self._plane.max_request_bytes)
                consumer = ReplyConsumer(partial(self._work, grant, handler, fields), on_error)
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
        self, grant: Grant | None, handler: Handler, fields: dict[str, Any], reply: Reply
    ) -> Response | Stream:
        called = _name_and_version(_Named.of({"model": fields.pop("model", None)}).model)
        stream = fields.get("stream") is True
        async with self._plane.borrow(grant, "V3", stream, *called, reply) as servable:
            return await handler(servable, fields, reply)

    def _describe(self, request: Request, route: str, name: str | None) -> Response:
        if not (name or route == "models" or route in self._handlers):
            raise http.RouteNotFound(
                f"There is no route {request.path[:300]}. These follow /v1/ or /v3/: "
                f"{', '.join(self._handlers)}, models."
            )
        allowed = "POST" if route in self._handlers else "GET, HEAD"
        if refusal := http.check_method(request, allowed, error_response):
            return refusal
        grant = self._plane.authorizer.check(
            request, scopes.CAN_DESCRIBE, (name or "").partition("@")[0]
        )
        catalogue = self._plane.pool.catalogue
        if name:
            return json_response(_model_object(catalogue.describe(*_name_and_version(name))))
        specs = (spec for spec in catalogue.specs() if not grant or grant.covers(spec.name))
        return json_response({"object": "list", "data": [*map(_model_object, specs)]})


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
    return http.refusal({"error": details}, error, headers)


def _name_and_version(called: str) -> tuple[str, VersionSelector]:
    name, marked, version = called.partition("@")
    return name, parse_selector(version if marked else None)


def model_object(name: str, created: int) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": created, "owned_by": "vinoteca"}


def _model_object(spec: Spec) -> dict[str, Any]:
    return model_object(spec.name, spec.created)
