"""Django's refusals and failures: a page in the admin's theme for people, JSON for programs."""

import re
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import (
    HttpRequest,
    HttpResponse,
    HttpResponseBadRequest,
    HttpResponseNotAllowed,
    JsonResponse,
)
from django.middleware import csrf
from django.shortcuts import render

from inference import request_ids
from registry.admin.refusals import why_forbidden

Handler = Callable[[HttpRequest], HttpResponse]

_TITLES = {
    400: "This request cannot be used",
    403: "Not allowed",
    404: "Not found",
    405: "Nothing was done",
    500: "Something went wrong",
    503: "The database is not available",
    507: "The disk is full",
}


def error_response(request: HttpRequest, status: int, code: str, reason: str) -> HttpResponse:
    if not _wants_page(request):
        return JsonResponse({"error": reason, "code": code}, status=status)
    if status >= 500 or not hasattr(request, "user"):
        request.user = AnonymousUser()  # Looking the user up needs the database, which may be down.
    context = admin.site.each_context(request)
    context |= {"title": _TITLES[status], "status": status, "reason": reason}
    template = "admin/error.html" if context["has_permission"] else "admin/error_alone.html"
    return render(request, template, context, status=status)


def _wants_page(request: HttpRequest) -> bool:
    if request.path_info.startswith(("/admin/", "/api/")):
        return request.path_info.startswith("/admin/")
    return "text/html" in request.headers.get("Accept", "")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    reason = str(exception) or "The request is malformed."
    if isinstance(exception, RequestDataTooBig | TooManyFieldsSent | TooManyFilesSent):
        reason = "The request has more fields or data than the server takes at once."
    return error_response(request, 400, "rejected", reason)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(request, 403, "forbidden", str(exception) or why_forbidden(request))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    given: Any = exception.args[0] if exception.args else None
    if not isinstance(given, str):  # The URL resolver gives the patterns that it tried.
        reason = f"There is nothing at {request.path}. It may be mistyped, or have been deleted."
    elif looked_up := re.fullmatch(r"No (\w+) matches the given query\.", given):
        reason = f"There is no such {looked_up[1].lower()}. It may have been deleted."
    else:
        reason = given
    return error_response(request, 404, "route_not_found", reason)


def server_error(request: HttpRequest) -> HttpResponse:
    reason = "The server failed on this request. Its log has the cause"
    if request_id := request_ids.current.get().decode():
        reason += f", under the request id {request_id}"
    return error_response(request, 500, "internal_error", f"{reason}.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if reason.startswith(("Origin checking", "Referer checking")):
        sender = request.headers.get("Origin", "an unknown address")
        address = settings.PUBLIC_ORIGIN or request.build_absolute_uri("/").rstrip("/")
        cause = (
            f"The form came from {sender}, but this server takes its own address to be {address}. "
            "Behind a proxy, start it with --public_url set to the address in the browser."
        )
    elif reason == csrf.REASON_NO_CSRF_COOKIE:
        cause = "The browser sent no cookie. Allow cookies for this site, and reload the form."
    else:
        cause = "The form is out of date, as after a new login. Reload it, and send it again."
    return error_response(request, 403, "forbidden", f"Nothing was changed. {cause}")


def bare_refusals(get_response: Handler) -> Handler:
    """Turns the blank or plain-text 400 and 405 replies of some views into our error pages."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if isinstance(response, HttpResponseBadRequest):
            return error_response(request, 400, "rejected", response.text or "The form is broken.")
        if isinstance(response, HttpResponseNotAllowed):
            reason = f"This address does not take {request.method} requests."
            if request.method == "GET":  # A login redirect turns a button's POST into a GET.
                reason = "This address belongs to a button. Go to its page, and press it there."
            allowed = response["Allow"]
            response = error_response(request, 405, "method_not_allowed", reason)
            response["Allow"] = allowed
        return response

    return middleware
