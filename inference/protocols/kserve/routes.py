"""The ASGI application behind /v2."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache
from importlib.metadata import version as package_version
from random import random
from typing import NamedTuple

from inference.engine.catalogue import Choice
from inference.engine.errors import BadRequest, ModelNotFound, NotReady, ServingError
from inference.engine.servable import Servable
from inference.engine.validation import select_outputs
from inference.protocols import compression, http, kinds
from inference.protocols.choices import parse_choice
from inference.protocols.desk import Desk
from inference.protocols.http import Request, Response, json_response
from inference.protocols.kserve.requests import decode_request
from inference.protocols.kserve.responses import encode_reply, model_metadata
from registry import names, scopes
from registry.specs import Grant

# Up to these sizes, coding a body takes about a millisecond; larger ones go to a thread.
_INLINE_JSON_BYTES = 1 << 17
_INLINE_OUTPUT_BYTES = 1 << 15

_MODEL_PATH = re.compile(
    rf"/v2/models/({names.PATTERN}|[^/]+)(?:/versions/([^/]+))?"
    r"(?:/(infer|ready|generate|generate_stream))?/?"
)
_GENERATING = ("generate", "generate_stream")
_SERVER_PATHS = {"/v2": "server", "/v2/health/live": "live", "/v2/health/ready": "started"}

# It is handed in, because it needs Channels and so Django, and tensor routes do not.
Generate = Callable[[Request, http.Send, Grant | None, str, Choice, bool], Awaitable[None]]


class _Target(NamedTuple):
    action: str
    name: str = ""
    version: Choice = None


class KServeRoutes:
    def __init__(self, desk: Desk, generate: Generate, *, strict_readiness: bool = False) -> None:
        self._desk, self._pool, self._gate, self._tally = desk, desk.pool, desk.gate, desk.tally
        self._generate = generate
        self._strict = strict_readiness
        self._hang_ups = http.HangUpWatch()
        self._metadata = json_response(
            {
                "name": "vinoteca",
                "version": package_version("vinoteca"),
                "extensions": ["binary_tensor_data", "generate"],
            }
        )

    async def __call__(self, scope: http.Scope, receive: http.Receive, send: http.Send) -> None:
        request = Request(scope, receive)
        try:
            action, name, version = _resolve(request.path)
            if action == "infer" and request.method == "POST":
                response = await self._infer(request, name, version)
            elif action in _GENERATING and request.method == "POST":
                self._desk.admit(grant := self._gate.check(request, scopes.CAN_INFER, name))
                stream = action == "generate_stream"
                await self._generate(request, send, grant, name, version, stream)
                return
            else:
                response = self._describe(request, action, name, version)
        except http.HungUp:
            return
        except Exception as error:
            response = http.failure_response(error, request)
        await response.send(send)

    def _describe(self, request: Request, action: str, name: str, version: Choice) -> Response:
        allowed = "POST" if action in ("infer", *_GENERATING) else "GET, HEAD"
        if refusal := http.check_method(request, allowed):
            return refusal
        if action == "live":
            return json_response({"live": True})
        if action == "started":
            return self._server_ready(request)
        if action == "ready":
            return self._model_ready(request, name, version)
        self._gate.check(request, scopes.CAN_DESCRIBE, name)
        if action == "server":
            return self._metadata
        catalogue = self._pool.catalogue
        return model_metadata(catalogue.describe(name, version), catalogue.versions(name))

    def _server_ready(self, request: Request) -> Response:
        if not self._pool.ready:
            raise NotReady("The server is loading its models.")
        if self._strict and (silent := self._pool.catalogue.silent()):
            named = f": {', '.join(silent[:20])}" if self._may_know(request) else ""
            raise NotReady(f"Not every enabled model is serving{named}.")
        return json_response({"ready": True})

    def _model_ready(self, request: Request, name: str, version: Choice) -> Response:
        try:
            self._pool.catalogue.describe(name, version)
        except ServingError as error:
            if self._may_know(request, name):
                raise
            kind = ModelNotFound if isinstance(error, ModelNotFound) else NotReady
            raise kind("The model is not ready.") from None
        return json_response({"name": name, "ready": True})

    def _may_know(self, request: Request, name: str = "") -> bool:
        """Probes are open to all, but only those with access learn why one fails."""
        try:
            grant = self._gate.check(request, scopes.CAN_DESCRIBE)
        except ServingError:
            return False
        return not grant or grant.covers(name)

    async def _infer(self, request: Request, name: str, version: Choice) -> Response:
        if grant := self._gate.check(request, scopes.CAN_INFER, name):
            self._desk.admit(grant)
        started, served, dice, limit = time.monotonic(), 0, random(), self._desk.max_request_bytes
        try:
            body = await request.body(limit)
            if encoding := request.headers.get(b"content-encoding"):
                body = await asyncio.to_thread(compression.decompress, body, encoding, limit)
            servable = self._pool.at_hand(name, version, dice) or await http.unless_hung_up(
                self._pool.obtain(name, version, dice), request
            )
            served = servable.spec.version
            if not isinstance(servable, Servable):
                raise kinds.wrong_kind(servable)
            response = await self._run(request, body, servable)
        except Exception as error:
            hung_up = isinstance(error, http.HungUp)
            self._tally.failed(("KServe", "ModelInfer", name, served), hung_up=hung_up)
            raise
        self._tally.succeeded(("KServe", "ModelInfer", name, served), started)
        return response

    async def _run(self, request: Request, body: bytes, servable: Servable) -> Response:
        headers, signature = request.headers, servable.signature
        json_length = headers.get(b"inference-header-content-length")
        # Numeric bytes are only viewed, so what costs time is the JSON part, or strings.
        views = json_length and len(json_length) < 6 and not signature.takes_strings
        if views or len(body) <= _INLINE_JSON_BYTES:
            call = decode_request(body, json_length, signature)
        else:
            call = await asyncio.to_thread(decode_request, body, json_length, signature)

        chosen = select_outputs(signature, list(call.outputs)) if call.outputs else None
        future = servable.submit(call.tensors, call.timeout)
        self._hang_ups.add(future, request)
        results = await future
        self._hang_ups.discard(future)

        outputs, size = [], 0
        for position in chosen or range(len(results)):
            output, tensor = signature.outputs[position].name, results[position]
            outputs.append((output, tensor, call.outputs.get(output, call.binary_output)))
            size += tensor.nbytes
            if tensor.dtype.hasobject and size <= _INLINE_OUTPUT_BYTES:
                size += sum(map(len, tensor.flat))
        accept = headers.get(b"accept-encoding")
        encoding = compression.choose_encoding(accept) if accept else None
        if size <= _INLINE_OUTPUT_BYTES:
            return encode_reply(servable.spec, call.id, outputs, encoding)
        return await asyncio.to_thread(encode_reply, servable.spec, call.id, outputs, encoding)


@lru_cache(maxsize=1024)
def _resolve(path: str) -> _Target:
    if action := _SERVER_PATHS.get(path.removesuffix("/")):
        return _Target(action)
    if ".." in path.split("/"):
        raise BadRequest("A path cannot hold '..'.")
    match = _MODEL_PATH.fullmatch(path)
    if not match:
        raise http.RouteNotFound(f"There is no route {path[:300]}.")
    name, version, action = match.groups()
    return _Target(action or "metadata", name, parse_choice(version))
