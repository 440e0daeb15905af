"""Every refusal is `{"error": text, "code": word}`, as on the inference routes."""

from typing import Any

from django.core.exceptions import BadRequest, SuspiciousOperation
from django.http import Http404, HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions, views
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.access import key_of, visible_names
from registry.api.deletions import if_unused
from registry.contract.names import no_such_model
from registry.errors import BadSetting, Rejected, StorageFailed, WouldBreak

_CODES = {401: "unauthorized", 403: "forbidden"}  # The same codes as on the inference routes.


class NoSuchModel(Http404):
    """Its argument is the name. The reply's text depends on which models the caller may see."""


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, StorageFailed):
        return Response({"error": str(error), "code": "not_ready"}, status=503)
    if isinstance(error, WouldBreak):
        return _would_break(error, context["request"])
    if isinstance(error, BadSetting):
        error = exceptions.ValidationError({error.field: [str(error)]})
    elif isinstance(error, Rejected | BadRequest | SuspiciousOperation):
        error = exceptions.ParseError(str(error), code="rejected")
    elif isinstance(error, RecursionError):
        error = exceptions.ParseError("The request's JSON is nested too deeply.")
    elif isinstance(error, NoSuchModel):
        error = exceptions.NotFound(no_such_model(str(error), visible_names(context["request"])))
    elif isinstance(error, Http404):
        error = exceptions.NotFound(str(error))

    response = views.exception_handler(error, context)
    if response is None:
        return None
    if isinstance(error, exceptions.ValidationError):
        fields = {field: _text(detail) for field, detail in response.data.items()}
        text = " ".join(f"{field}: {message}" for field, message in fields.items())
        response.data = {"error": text, "code": "invalid", "fields": fields}
    else:
        detail = response.data["detail"]
        code = _CODES.get(response.status_code, detail.code)
        response.data = {"error": _text(detail), "code": code}
    return response


def _would_break(error: WouldBreak, request: Request) -> Response:
    """A key that is limited to some models does not learn the names of others."""
    key = key_of(request)
    hidden = "A pipeline that this key does not cover depends on it."
    breaks = [e.text if not key or key.grant.covers(e.model) else hidden for e in error.breaks]
    breaks = list(dict.fromkeys(breaks))
    if not if_unused(request):
        return Response({"error": " ".join(breaks), "code": "rejected"}, status=400)
    text = f"Nothing was deleted, because of what that breaks. {' '.join(breaks)}"
    return Response({"error": text, "code": "in_use", "breaks": breaks}, status=409)


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    text = f"There is no route {request.path}. Routes end with '/'; /api/ lists them."
    return JsonResponse({"error": text, "code": "route_not_found"}, status=404)


def _text(detail: Any) -> str:
    if isinstance(detail, dict | list):
        return " ".join(map(_text, detail.values() if isinstance(detail, dict) else detail))
    # The text may quote a client's lone surrogate, which cannot be encoded.
    return str(detail).encode(errors="replace").decode()
