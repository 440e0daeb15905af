"""Serving behind a proxy, at `--public_url`. A server without that flag runs none of this.

A proxy may pass the URL's path on or strip it, and probes and `kubectl port-forward` do not come
through the proxy at all. So the path is removed from every request that has it, and added to every
request for Django. Django's links and redirects then always include the path.
"""

from collections.abc import Callable

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpResponse, HttpResponsePermanentRedirect

from inference.dataplane.access import is_local
from inference.protocols.http import Application, Receive, Scope, Send

Handler = Callable[[ASGIRequest], HttpResponse]


def without_public_path(application: Application) -> Application:
    if not (prefix := settings.PUBLIC_PATH):
        return application

    async def stripped(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if path == prefix or path.startswith(f"{prefix}/"):
            scope = {**scope, "path": path.removeprefix(prefix) or "/"}
        await application(scope, receive, send)

    return stripped


def at_public_url(application: Application) -> Application:
    """For Django and the admin's WebSocket. Also marks local requests that skip the proxy."""
    if not settings.PUBLIC_URL:
        return application

    async def restored(scope: Scope, receive: Receive, send: Send) -> None:
        headers = [(k, _own_cookies_last(v) if k == b"cookie" else v) for k, v in scope["headers"]]
        plain_localhost = scope.get("scheme") not in ("https", "wss") and is_local(dict(headers))
        path = settings.PUBLIC_PATH + scope["path"]
        scope = {**scope, "path": path, "headers": headers, "plain_localhost": plain_localhost}
        await application(scope, receive, send)

    return restored


def _own_cookies_last(header: bytes) -> bytes:
    """A site at the host's root, such as an earlier Vinoteca, may use our cookies' names.

    Of cookies with one name, a browser sends first the one with the longest path, which is ours.
    Django keeps the last.
    """
    return b";".join(reversed(header.split(b";"))) if settings.PUBLIC_PATH else header


def public_address(get_response: Handler) -> Handler:
    """Redirects plain HTTP to an https public URL, and scopes cookies to that URL's path.

    Django's own redirect, and its secure cookies, cannot make an exception for localhost.
    """

    def middleware(request: ASGIRequest) -> HttpResponse:
        plain_localhost = request.scope.get("plain_localhost", False)
        is_api = request.path_info.startswith("/api/")  # Programs call it from behind the proxy.
        may_stay = request.is_secure() or plain_localhost or is_api
        if settings.PUBLIC_ORIGIN.startswith("https:") and not may_stay:
            return HttpResponsePermanentRedirect(settings.PUBLIC_ORIGIN + request.get_full_path())
        response = get_response(request)
        for cookie in response.cookies.values():
            cookie["path"] = settings.PUBLIC_PATH or "/"
            if plain_localhost:  # Safari, for one, keeps no secure cookie from http://localhost.
                cookie["secure"] = False
        return response

    return middleware
